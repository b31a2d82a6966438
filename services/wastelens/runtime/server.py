"""A gRPC server with health, reflection and canonical errors."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wastelens.client import WastelensError
from wastelens.client.errors import describe
from wastelens.client.limits import MAX_MESSAGE_BYTES

Service = TypeVar("Service")
Request = TypeVar("Request")
Response = TypeVar("Response")
Handler = Callable[[Service, Request, grpc.ServicerContext], Response]

_DRAIN_SECONDS = 10


def rpc(handler: Handler[Service, Request, Response]) -> Handler[Service, Request, Response]:
    """Lets a handler fail by raising WastelensError, or by passing on another service's error."""

    @functools.wraps(handler)
    def guarded(service: Service, request: Request, context: grpc.ServicerContext) -> Response:
        try:
            return handler(service, request, context)
        except WastelensError as error:
            context.abort(error.code, error.message)
        except grpc.RpcError as error:
            if not isinstance(error, grpc.Call):  # our own caller has gone
                raise
            context.abort(error.code(), describe(error))

    return guarded


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reachable(host: str) -> str:
    """An address at which this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


class GrpcServer:
    def __init__(self, host: str, port: int, max_calls: int) -> None:
        self.grpc = grpc.server(
            ThreadPoolExecutor(max_calls, "rpc"),
            options=[
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                # By default a second server would share the port unnoticed.
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=max_calls,
        )
        try:
            port = self.grpc.add_insecure_port(host_and_port(host, port))
        except RuntimeError:
            raise OSError(
                f"cannot listen for gRPC on {host_and_port(host, port)}: is it in use?"
            ) from None
        self.address = host_and_port(reachable(host), port)
        self._health = health.HealthServicer()

    def start(self, service_names: list[str]) -> None:
        """Call this once the services can answer."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)
        listed = [*service_names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self.grpc)
        for name in service_names:
            self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        self.grpc.start()

    def stop_taking_work(self) -> None:
        self._health.enter_graceful_shutdown()

    def stop(self) -> None:
        self.grpc.stop(_DRAIN_SECONDS).wait()
