"""Reading the picture out of a request, without holding more than the limit."""

from collections.abc import AsyncGenerator

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from wastelens.client.limits import MAX_IMAGE_BYTES, TOO_MANY_BYTES

_FORM_OVERHEAD_BYTES = 64 * 1024
# Ignoring one of these in a form would count a trial, or a retry twice.
_OPTIONS = frozenset(
    {"profile", "request_id", "captured_at", "record", "device_id", "site_id", "min_confidence"}
)
_BINARY = {"type": "string", "format": "binary"}
IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "description": "JPEG, PNG, WebP, HEIC, BMP or TIFF, up to 32 MB and 100 megapixels",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"image": _BINARY}}},
        },
    }
}


async def read_image(request: Request) -> bytes:
    """The body itself, or the one file of a multipart form under any field name."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return b"".join([chunk async for chunk in _limited(request, MAX_IMAGE_BYTES)])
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


async def _limited(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, TOO_MANY_BYTES)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit:
            raise HTTPException(413, TOO_MANY_BYTES)
        yield chunk
