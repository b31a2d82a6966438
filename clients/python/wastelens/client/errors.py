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


@contextmanager
def translated(address: str) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        message = error.details() or error.code().name
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            message = f"no answer from {address}: {message}"
        raise WastelensError(error.code(), message) from None
