"""A long-running server: the chosen services until SIGINT or SIGTERM."""

import signal
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack

import structlog
import uvicorn

from wastelens.gateway.app import create_app
from wastelens.gateway.origins import is_loopback
from wastelens.host.services import GRPC_SERVICES, Services
from wastelens.runtime.server import host_and_port, reachable
from wastelens.runtime.settings import Settings

_DRAIN_SECONDS = 10


def serve(settings: Settings, names: Collection[str], announce: Callable[[str], None]) -> None:
    stopping = threading.Event()
    # uvicorn takes these signals while it runs, and raises them again once it has drained.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stopping.set())
    if not is_loopback(settings.host):
        structlog.get_logger().warning(
            "anyone who can reach this host can use it", host=settings.host
        )

    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings)) if "gateway" in names else None
        grpc_address = host_and_port(reachable(settings.host), settings.grpc_port)
        if set(names) & set(GRPC_SERVICES):
            grpc_address = stack.enter_context(Services(settings, names)).server.address
            announce(f"gRPC       {grpc_address}")
            announce(f"Data       {settings.data_dir}")
        if listener is None:
            stopping.wait()
        elif not stopping.is_set():
            config = uvicorn.Config(
                create_app(settings, grpc_address),
                log_level="warning",
                access_log=False,
                proxy_headers=False,
                timeout_graceful_shutdown=_DRAIN_SECONDS,
            )
            port = listener.getsockname()[1]
            announce(f"Dashboard  http://{host_and_port(reachable(settings.host), port)}/")
            uvicorn.Server(config).run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        address = host_and_port(settings.host, settings.http_port)
        raise OSError(f"cannot listen for HTTP on {address}: {error.strerror}") from None
