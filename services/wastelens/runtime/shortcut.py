"""Calling a service of this very process from asyncio, under the same guard but without gRPC."""

import asyncio
import contextvars
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc
from opentelemetry import trace

from wastelens.client import WastelensError
from wastelens.runtime.rpc import Guard

Metadata = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class _Context:
    """What handlers use of gRPC's context."""

    metadata: Metadata
    deadline: float

    def invocation_metadata(self) -> Metadata:
        return self.metadata

    def time_remaining(self) -> float:
        return self.deadline - time.monotonic()

    def is_active(self) -> bool:
        return self.time_remaining() > 0

    def abort(self, code: grpc.StatusCode, message: str) -> NoReturn:
        raise WastelensError(code, message)


class Shortcut:
    """Stands in for one unary method of an asyncio stub."""

    def __init__(self, handler: Callable[..., Any], guard: Guard, threads: Executor) -> None:
        unary: Any = grpc.unary_unary_rpc_method_handler(handler)
        self._name, self._tracer = handler.__name__, trace.get_tracer(__name__)
        self._guarded, self._threads = guard.guarded(self._name, unary), threads

    async def __call__(self, request: object, timeout: float, metadata: Metadata) -> Any:
        answer, loop = self._guarded().stream_unary, asyncio.get_running_loop()
        arguments = iter([request]), _Context(metadata, time.monotonic() + timeout)
        try:
            with self._tracer.start_as_current_span(self._name):
                async with asyncio.timeout(timeout):
                    run = contextvars.copy_context().run
                    return await loop.run_in_executor(self._threads, run, answer, *arguments)
        except TimeoutError:
            raise WastelensError(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded") from None
