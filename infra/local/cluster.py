"""The topology of infra/compose.yaml as processes on this machine: `make cluster`."""

import secrets
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from infra.local.programs import Command, NotInstalled, Program, free_port
from infra.local.servers import Balancer, Minio, Postgresql, Triton
from wastelens.client import Client
from wastelens.client.channels import BASE_OPTIONS

REPLICAS = {
    "storage": 1,
    "analytics": 1,
    "evaluation": 1,
    "training": 1,
    "augmentation": 1,
    "classification": 1,
    "detection": 2,
}


class Service(Program):
    def __init__(self, name: str, folder: Path, port: int, settings: dict[str, str]) -> None:
        only = name.partition("-")[0]
        self._is_gateway = only == "gateway"
        self.http_port = port if self._is_gateway else free_port()
        command: Command = [Path(sys.executable).with_name("wastelens"), "serve", "--only", only]
        command += ["--data-dir", folder / name, "--http-port", str(self.http_port)]
        command += [] if self._is_gateway else ["--grpc-port", str(port)]
        environment = {f"WASTELENS_{key.upper()}": value for key, value in settings.items()}
        super().__init__(command, port, folder / f"{name}.log", environment)

    def is_up(self) -> bool:
        if self._is_gateway:
            return super().is_up()
        with grpc.insecure_channel(self.address, BASE_OPTIONS) as channel:
            health: Any = health_pb2_grpc.HealthStub(channel)
            try:
                answer = health.Check(health_pb2.HealthCheckRequest(), 2)
            except grpc.RpcError:
                return False
        return bool(answer.status == health_pb2.HealthCheckResponse.SERVING)


class Cluster:
    """Each service has a data folder of its own, and only some have the database."""

    def __init__(self, folder: Path, **settings: str) -> None:
        self._folder, self._settings = folder, settings
        self.service_key = secrets.token_hex(32)

    def __enter__(self) -> Self:
        folder = self._folder
        with ExitStack() as stack:
            postgresql = stack.enter_context(Postgresql(folder))
            minio, triton = stack.enter_context(Minio(folder)), stack.enter_context(Triton(folder))
            ports = {name: [free_port() for _ in range(count)] for name, count in REPLICAS.items()}
            replicas = {name: [f"127.0.0.1:{port}" for port in ports[name]] for name in ports}
            balancer = stack.enter_context(Balancer(folder, free_port(), replicas))
            shared = self._settings | {"service_key": self.service_key}
            shared |= {f"{name}_address": addresses[0] for name, addresses in replicas.items()}
            shared |= {"detection_address": f"ipv4:{','.join(replicas['detection'])}"}
            database = postgresql.fresh_settings()
            self.database_url = database["database_url"]
            self.stores = database | minio.fresh_settings()
            own = {"storage": self.stores, "analytics": database}
            own["training"] = own["augmentation"] = database
            own["detection"] = own["classification"] = {"triton_address": triton.address}
            self.services = {
                name: Service(name, folder, port, shared | own.get(service, {}))
                for service, listed in (ports | {"gateway": [free_port()]}).items()
                for number, port in enumerate(listed, 1)
                for name in [f"{service}-{number}" if len(listed) > 1 else service]
            }
            for service in self.services.values():
                service.start(wait=False)
                stack.callback(service.stop)
            for service in self.services.values():
                service.wait_until_up()
            self._stack = stack.pop_all()
        others = {"postgresql": postgresql, "minio": minio, "triton": triton, "nginx": balancer}
        self.programs: dict[str, Program] = {**self.services, **others}
        self.address, self.url = balancer.address, f"http://{self.services['gateway'].address}"
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


def main() -> None:
    stopping = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, lambda *_: stopping.set())
    with (
        tempfile.TemporaryDirectory(prefix="wastelens-") as folder,
        Cluster(Path(folder)) as cluster,
    ):
        with Client(cluster.address, key=cluster.service_key) as client:
            key = client.add_device("admin", "admin")
        for name, program in cluster.programs.items():
            service = cluster.services.get(name)
            metrics = f"http://127.0.0.1:{service.http_port}/metrics" if service else ""
            print(f"{name:16}{program.address:18}pid {program.process.pid:<9}{metrics}")
        stores = (f"WASTELENS_{name.upper()}='{value}'" for name, value in cluster.stores.items())
        print("\nFor backups and SQL:\n\n   ", *stores)
        print(f"\ngRPC       {cluster.address}\nDashboard  {cluster.url}/\nLogs       {folder}")
        print(f"\n    export WASTELENS_KEY={key}\n")
        print("Ctrl-C stops the cluster and deletes its data.", flush=True)
        stopping.wait()


if __name__ == "__main__":
    try:
        main()
    except NotInstalled as error:
        sys.exit(str(error))
