"""Reading a request's body, without holding more than the limit."""

from collections.abc import AsyncGenerator
from typing import TypeVar

from fastapi import HTTPException, Request
from google.protobuf.message import DecodeError, Message
from pydantic_core import from_json
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from wastelens.client.limits import MAX_IMAGE_BYTES, TOO_MANY_BYTES
from wastelens.client.plain import from_plain
from wastelens.client.requests import DetectOptions

M = TypeVar("M", bound=Message)
PROTOBUF = "application/x-protobuf"
_FORM_OVERHEAD_BYTES = 64 * 1024
_MAX_FILE_BYTES, _MAX_JSON_BYTES = 16 * 2**20, 2**20
# Ignoring one of these in a form would count a trial, or a retry twice.
_OPTIONS = frozenset(DetectOptions.__annotations__)
_NO_BODY = "expected no body: give options in the URL, as in ?fill_percent=80"
_BINARY = {"type": "string", "format": "binary"}
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "description": "JPEG, PNG, WebP, HEIC, AVIF, BMP or TIFF, up to 32 MB and 100 megapixels",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _BINARY}}},
        },
    }
}


async def read_image(request: Request) -> bytes:
    """The body itself, or the one file of a multipart form under any field name."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return await _whole(request, MAX_IMAGE_BYTES)
    body = _limited(request, MAX_IMAGE_BYTES + _FORM_OVERHEAD_BYTES)
    try:
        form = await MultiPartParser(request.headers, body, max_files=1, max_fields=16).parse()
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"expected a form with one file: {error}") from None
    try:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not files:
            raise HTTPException(400, "expected a form with one file, got none")
        if misplaced := _OPTIONS.intersection(n for n in form if isinstance(form[n], str)):
            raise HTTPException(400, f"{', '.join(sorted(misplaced))}: give options in the URL")
        if (files[0].size or 0) > MAX_IMAGE_BYTES:
            raise HTTPException(413, TOO_MANY_BYTES)
        return await files[0].read()
    finally:
        await form.close()


async def read_message(request: Request, kind: type[M]) -> M | None:
    """The body as the gRPC request itself, if its content type says so."""
    if not request.headers.get("content-type", "").lower().startswith(PROTOBUF):
        return None
    if request.query_params:
        raise HTTPException(400, "with a protobuf body, give the options in it and not in the URL")
    body = await _whole(request, MAX_IMAGE_BYTES + _FORM_OVERHEAD_BYTES)
    try:
        return kind.FromString(body)
    except DecodeError:
        raise HTTPException(400, f"the body is not a wastelens.v1.{kind.__name__}") from None


async def check_no_body(request: Request) -> None:
    """A bin whose readings were ignored would look healthy, and never be full."""
    if (await _whole(request, _MAX_JSON_BYTES, _NO_BODY)).strip() not in (b"", b"{}"):
        raise HTTPException(400, _NO_BODY)


async def read_body(request: Request) -> bytes:
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(400, "expected the file itself as the body, as from --data-binary")
    refusal = f"the limit for this body is {_MAX_FILE_BYTES // 2**20} MB"
    return await _whole(request, _MAX_FILE_BYTES, refusal)


async def read_json(request: Request, kind: type[M]) -> M:
    refusal = f"the limit for JSON is {_MAX_JSON_BYTES // 2**20} MB"
    body = await _whole(request, _MAX_JSON_BYTES, refusal)
    try:
        fields = from_json(body)
    except ValueError as error:
        raise HTTPException(400, f"the body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise HTTPException(400, f"expected a wastelens.v1.{kind.__name__} as a JSON object")
    return from_plain(kind, fields)


async def _whole(request: Request, limit: int, refusal: str = TOO_MANY_BYTES) -> bytes:
    return b"".join([chunk async for chunk in _limited(request, limit, refusal)])


async def _limited(
    request: Request, limit: int, refusal: str = TOO_MANY_BYTES
) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, refusal)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise HTTPException(413, refusal)
        yield chunk
