"""What surrounds every handler: the key, the role, canonical errors and metrics."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import grpc
import structlog

from wastelens.client import WastelensError
from wastelens.client.errors import describe, invalid
from wastelens.runtime import metrics
from wastelens.runtime.callers import ANYONE, SERVICES, Caller, Role, current_caller
from wastelens.runtime.cores import TOO_BUSY
from wastelens.runtime.gate import Gate, bearer_key

Handler = TypeVar("Handler", bound=Callable[..., object])
# Probes carry no key, and learn only whether a service is up.
_OPEN_METHOD = "/grpc.health.v1.Health/Check"
_NOT_THE_CALLERS_FAULT = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED)


def rpc(roles: Role, is_busy: Callable[[Any], bool] | None = None) -> Callable[[Handler], Handler]:
    """Names who may call a handler. An unmarked one is for services alone.

    While `is_busy` says so of its service, calls are refused unread: in an overload, reading them
    would take the time that answers need.

    A handler fails by raising WastelensError, or by passing on another service's error.
    """

    def marked(handler: Handler) -> Handler:
        handler.roles, handler.is_busy = roles, is_busy  # type: ignore[attr-defined]
        return handler

    return marked


def check_still_wanted(context: grpc.ServicerContext) -> None:
    if not context.is_active():
        raise WastelensError(grpc.StatusCode.CANCELLED, "the caller gave up")


def _as_refusal(error: Exception, method: str) -> WastelensError:
    if isinstance(error, WastelensError):
        return error
    if isinstance(error, grpc.RpcError):
        if not isinstance(error, grpc.Call):
            return WastelensError(grpc.StatusCode.CANCELLED, "the caller gave up")
        if error.code() in _NOT_THE_CALLERS_FAULT:
            message = "a service refused this one: their WASTELENS_SERVICE_KEY must be the same"
            return WastelensError(grpc.StatusCode.UNAVAILABLE, message)
        return WastelensError(error.code(), describe(error))
    structlog.get_logger().error("a call failed", method=method, exc_info=error)
    if isinstance(error, OSError):
        message = f"the server cannot use its disk: {error.strerror}"
        return WastelensError(grpc.StatusCode.UNAVAILABLE, message)
    return WastelensError(grpc.StatusCode.INTERNAL, "the server failed: its log has the cause")


def _refusing(method: str) -> Any:
    def refuse(_: object, context: grpc.ServicerContext) -> None:
        metrics.CALLS.labels(method, grpc.StatusCode.RESOURCE_EXHAUSTED.name).inc()
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, TOO_BUSY)

    return grpc.stream_unary_rpc_method_handler(refuse)


class Guard(grpc.ServerInterceptor):
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._handlers: dict[str, Callable[[], Any]] = {}

    def intercept_service(
        self, continuation: Callable[..., Any], handler_call_details: grpc.HandlerCallDetails
    ) -> Any:
        path = handler_call_details.method
        if path not in self._handlers:
            handler = continuation(handler_call_details)
            if handler is None or path == _OPEN_METHOD:
                return handler
            self._handlers[path] = self.guarded(path, handler)
        return self._handlers[path]()

    def guarded(self, path: str, handler: Any) -> Callable[[], Any]:
        """What gives the handler for the next call.

        That takes each request as a stream, so that a refused one is never read into memory.
        """
        behave = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )
        roles = getattr(behave, "roles", ANYONE if path.startswith("/grpc.") else SERVICES)
        method = path.rsplit("/", 1)[-1]

        def respond(requests: Iterator[object], context: grpc.ServicerContext) -> Any:
            if handler.request_streaming:
                return behave(self._while_key_is_valid(requests, context), context)
            if (request := next(requests, None)) is None:
                raise invalid("expected a request")
            return behave(request, context)

        def answer(requests: Iterator[object], context: grpc.ServicerContext) -> Any:
            with self._serving(method, roles, context):
                return respond(requests, context)

        def stream(requests: Iterator[object], context: grpc.ServicerContext) -> Iterator[Any]:
            with self._serving(method, roles, context):
                yield from respond(requests, context)

        codecs = handler.request_deserializer, handler.response_serializer
        if handler.response_streaming:
            guarded = grpc.stream_stream_rpc_method_handler(stream, *codecs)
        else:
            guarded = grpc.stream_unary_rpc_method_handler(answer, *codecs)
        is_busy, refusing = getattr(behave, "is_busy", None), _refusing(method)
        return lambda: refusing if is_busy and is_busy(behave.__self__) else guarded

    def _identify(self, context: grpc.ServicerContext) -> Caller:
        headers = dict(context.invocation_metadata())
        return self._gate.identify(bearer_key(str(headers.get("authorization", ""))), headers)

    def _while_key_is_valid(
        self, requests: Iterator[object], context: grpc.ServicerContext
    ) -> Iterator[object]:
        """A camera's stream may outlast its key by months."""
        for request in requests:
            self._identify(context)
            yield request

    @contextmanager
    def _serving(self, method: str, roles: Role, context: grpc.ServicerContext) -> Iterator[None]:
        started = time.perf_counter()
        try:
            caller = self._identify(context)
            # gRPC runs each call in a context of its own.
            current_caller.set(caller)
            with self._gate.admitted(caller, roles):
                yield
        except Exception as error:
            refusal = _as_refusal(error, method)
            metrics.CALLS.labels(method, refusal.code.name).inc()
            context.abort(refusal.code, refusal.message)
        metrics.CALLS.labels(method, "OK").inc()
        metrics.CALL_SECONDS.labels(method).observe(time.perf_counter() - started)
