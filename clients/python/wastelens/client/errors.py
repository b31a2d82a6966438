"""The one exception that the SDK raises for a failed call."""

from collections.abc import Iterator
from contextlib import contextmanager

import grpc


class WastelensError(Exception):
    """A refused or failed call, with its canonical status code."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def invalid(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.INVALID_ARGUMENT, message)


def not_found(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.NOT_FOUND, message)


def unavailable(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.UNAVAILABLE, message)


def exhausted(message: str) -> WastelensError:
    return WastelensError(grpc.StatusCode.RESOURCE_EXHAUSTED, message)


def describe(error: grpc.RpcError) -> str:
    if error.code() == grpc.StatusCode.UNIMPLEMENTED:
        return "the service for this call does not run there: see `wastelens serve --only`"
    return error.details() or error.code().name


def is_unreached(message: str) -> bool:
    return "connect" in message and "backends" in message


@contextmanager
def translated(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        message = describe(error)
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            message = f"no answer from a gRPC server at {address}: {message}"
            if is_unreached(message):
                message += " (check that it runs, its gRPC port, and the TLS options of both sides)"
        raise WastelensError(error.code(), message) from None
