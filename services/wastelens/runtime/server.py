"""A gRPC server with keys, TLS, health and reflection."""

import ssl
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from wastelens.client.channels import KEEPALIVE_MS
from wastelens.client.limits import MAX_MESSAGE_BYTES
from wastelens.runtime.logs import Outage
from wastelens.runtime.metrics import READY
from wastelens.runtime.rpc import Guard
from wastelens.runtime.settings import Settings
from wastelens.runtime.shortcut import Shortcut

DRAIN_SECONDS = 10
# The health check's name for "do not restart me". The empty name asks if all services are ready.
LIVENESS = "liveness"
# A check raises, with the cause, while its service cannot answer.
Check = Callable[[], object]
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # By default a second server would share the port unnoticed.
    ("grpc.so_reuseport", 0),
    # A server hangs up on clients that ping more often than it allows.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    ("grpc.keepalive_time_ms", 2 * KEEPALIVE_MS),
    # Clients look for new replicas only when they reconnect. Calls in progress go on.
    ("grpc.max_connection_age_ms", 300_000),
]


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def reachable(host: str) -> str:
    """An address at which this machine reaches a server that listens on `host`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def contract_name(service: str) -> str:
    return f"wastelens.v1.{service.title()}Service"


def check_tls_files(settings: Settings) -> None:
    """gRPC would report a bad file as a port that is in use."""
    if settings.tls_cert:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
            for authority in filter(None, (settings.tls_ca, settings.tls_client_ca)):
                context.load_verify_locations(authority)
        except ssl.SSLError as error:
            raise ValueError(
                f"expected TLS certificates and their key as PEM files with no password: {error}"
            ) from None


class GrpcServer:
    def __init__(self, settings: Settings, max_calls: int, guard: Guard) -> None:
        self._guard, self._threads = guard, ThreadPoolExecutor(max_calls, "rpc")
        self.grpc = grpc.server(
            self._threads,
            interceptors=[guard],
            options=_OPTIONS,
            maximum_concurrent_rpcs=max_calls,
        )
        self._leftovers = ExitStack()
        port = self._listen(settings)
        self.address = host_and_port(reachable(settings.host), port)
        # Where this process calls itself, without TLS: its certificate is for other names.
        self.own_address = self.address
        if settings.tls_cert:
            folder = self._leftovers.enter_context(tempfile.TemporaryDirectory())
            self.own_address = f"unix:{folder}/grpc"
            self.grpc.add_insecure_port(self.own_address)
        self._health = health.HealthServicer()
        self._checks: dict[str, tuple[Check, Outage]] = {}

    def _listen(self, settings: Settings) -> int:
        address = host_and_port(settings.host, settings.grpc_port)
        try:
            if not (settings.tls_cert and settings.tls_key):
                return self.grpc.add_insecure_port(address)
            callers = settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None
            identity = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            credentials = grpc.ssl_server_credentials([identity], callers, bool(callers))
            return self.grpc.add_secure_port(address, credentials)
        except RuntimeError:
            raise OSError(f"cannot listen for gRPC on {address}: is it in use?") from None

    def shortcut(self, handler: Callable[..., object]) -> Shortcut:
        return Shortcut(handler, self._guard, self._threads)

    def start(self, checks: Mapping[str, Check], liveness: Check) -> None:
        """`checks` go by service. None counts as ready before the first `check_health`."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self.grpc)
        names = [contract_name(service) for service in checks]
        listed = [*names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(listed, self.grpc)
        self._checks = {name: (check, Outage(f"own {name}")) for name, check in checks.items()}
        self._liveness = liveness, Outage("own threads")
        for name in ("", *names):
            self._publish(name, False)
        self._publish(LIVENESS, True)
        self.grpc.start()

    def check_health(self) -> None:
        ready = {service: _passes(*check) for service, check in self._checks.items()}
        for service, passed in ready.items():
            READY.labels(service).set(passed)
            self._publish(contract_name(service), passed)
        self._publish("", all(ready.values()))
        self._publish(LIVENESS, _passes(*self._liveness))

    def _publish(self, name: str, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        self._health.set(name, statuses.SERVING if serving else statuses.NOT_SERVING)

    def stop_taking_work(self) -> None:
        self._health.enter_graceful_shutdown()

    def stop(self) -> None:
        self.grpc.stop(DRAIN_SECONDS).wait()
        self._leftovers.close()


def _passes(check: Check, outage: Outage) -> bool:
    try:
        check()
    except Exception as error:
        outage.failed(error)
        return False
    outage.worked()
    return True
