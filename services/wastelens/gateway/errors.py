"""Every failure as {"error": message}, with the HTTP status that fits."""

from dataclasses import dataclass

import grpc
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from wastelens.client import WastelensError
from wastelens.client.errors import describe, is_unreached
from wastelens.client.limits import TOO_LARGE
from wastelens.runtime.metrics import HTTP_REFUSALS

_STATUS = {
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
    grpc.StatusCode.FAILED_PRECONDITION: 409,
    grpc.StatusCode.ABORTED: 409,
    grpc.StatusCode.RESOURCE_EXHAUSTED: 429,
    grpc.StatusCode.UNAVAILABLE: 503,
    grpc.StatusCode.UNIMPLEMENTED: 503,
    grpc.StatusCode.CANCELLED: 503,
    grpc.StatusCode.DEADLINE_EXCEEDED: 504,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


@dataclass(frozen=True)
class Failure:
    error: str


def failure(status: int, message: str) -> JSONResponse:
    HTTP_REFUSALS.labels(status).inc()
    return JSONResponse({"error": message}, status, _HEADERS.get(status))


def refusal(code: grpc.StatusCode, message: str) -> JSONResponse:
    too_large = message.startswith(TOO_LARGE)
    return failure(413 if too_large else _STATUS.get(code, 500), message)


def _plain(problem: dict[str, str]) -> str:
    if problem["type"] == "extra_forbidden":
        return "no such option: see /openapi.json"
    return problem["msg"].removeprefix("Value error, ")


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(grpc.aio.AioRpcError)
    async def from_service(request: Request, error: grpc.aio.AioRpcError) -> JSONResponse:
        if error.code() == grpc.StatusCode.UNAVAILABLE and is_unreached(describe(error)):
            # gRPC's own text names addresses inside the cluster.
            return failure(503, f"the service behind {request.url.path} cannot be reached")
        return refusal(error.code(), describe(error))

    @app.exception_handler(WastelensError)
    async def from_contract(_: Request, error: WastelensError) -> JSONResponse:
        return refusal(error.code, error.message)

    @app.exception_handler(HTTPException)
    async def from_gateway(_: Request, error: HTTPException) -> JSONResponse:
        return failure(error.status_code, error.detail)

    @app.exception_handler(RequestValidationError)
    async def from_parameters(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = (f"{problem['loc'][-1]}: {_plain(problem)}" for problem in error.errors())
        return failure(400, "; ".join(problems))

    @app.exception_handler(ClientDisconnect)
    async def from_lost_connection(_: Request, error: ClientDisconnect) -> JSONResponse:
        return failure(400, "the upload broke off")
