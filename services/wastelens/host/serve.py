"""A long-running server: the chosen services until SIGINT or SIGTERM."""

import gc
import signal
import socket
import ssl
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack
from functools import partial

import grpc

from wastelens.client.channels import is_loopback
from wastelens.host.process import Process
from wastelens.host.services import running
from wastelens.runtime.server import DRAIN_SECONDS, check_tls_files, host_and_port, reachable
from wastelens.runtime.settings import Settings
from wastelens.runtime.tracing import tracing

# Longer than the minute for which most proxies keep an idle connection for reuse.
_KEEP_ALIVE_SECONDS = 75


def serve(
    settings: Settings,
    names: Collection[str],
    announce: Callable[[str], None],
    before_stopping: Callable[[], None] = lambda: None,
) -> None:
    stopping = threading.Event()
    # uvicorn takes these signals while it runs, and raises them again once it has drained.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stopping.set())
    _check_transport(settings)
    is_gateway = "gateway" in names
    wants_http = is_gateway or "http_port" in settings.model_fields_set

    with ExitStack() as stack:
        stack.enter_context(
            tracing(f"wastelens-{next(iter(names))}" if len(names) == 1 else "wastelens")
        )
        listener = stack.enter_context(_listen(settings)) if wants_http else None
        process = stack.enter_context(running(settings, names))
        stack.callback(before_stopping)
        if process.names:
            announce(f"gRPC       {process.server.address}")
            announce(f"Data       {settings.data_dir}")
        if process.gate.keys and process.gate.keys.has_none() and not process.gate.is_keyless():
            announce("Keys       are needed, and there are none: see `wastelens device add --help`")
        if listener is None:
            _spare_the_collector()
            stopping.wait()
        elif not stopping.is_set():
            _serve_http(process, listener, is_gateway, announce, stopping)


def _spare_the_collector() -> None:
    """Going through all that was imported would stall every call for a tenth of a second."""
    gc.freeze()


def _check_transport(settings: Settings) -> None:
    check_tls_files(settings)
    protected = settings.tls_cert or settings.behind_proxy or settings.private_network
    if not (protected or is_loopback(settings.host)):
        raise ValueError(
            f"on {settings.host}, keys would cross the network unprotected: give --tls-cert and"
            " --tls-key, or declare --behind-proxy or --private-network"
        )


def _serve_http(
    process: Process,
    listener: socket.socket,
    is_gateway: bool,
    announce: Callable[[str], None],
    stopping: threading.Event,
) -> None:
    import uvicorn

    from wastelens.gateway.app import create_gateway, create_metrics_app

    settings = process.settings
    # The gateway passes on each caller's own key.
    channel_to = partial(process.open_channel, key=None, flavour=grpc.aio)
    config = uvicorn.Config(
        create_gateway(settings, process.gate, channel_to, process.detect)
        if is_gateway
        else create_metrics_app(settings, process.gate),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        ssl_ca_certs=settings.tls_client_ca and str(settings.tls_client_ca),
        ssl_cert_reqs=ssl.CERT_REQUIRED if settings.tls_client_ca else ssl.CERT_NONE,
    )
    address = host_and_port(reachable(settings.host), listener.getsockname()[1])
    url = f"{'https' if settings.tls_cert else 'http'}://{address}/"
    server = uvicorn.Server(config)

    def stop_in_time() -> None:
        """A signal may come before uvicorn has put in its own handlers."""
        stopping.wait()
        server.should_exit = True

    threading.Thread(target=stop_in_time, daemon=True).start()
    announce(f"Dashboard  {url}" if is_gateway else f"Metrics    {url}metrics")
    _spare_the_collector()
    server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.http_port), family=family)
    except OSError as error:
        address = host_and_port(settings.host, settings.http_port)
        raise OSError(f"cannot listen for HTTP on {address}: {error.strerror}") from None
