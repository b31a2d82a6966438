"""PostgreSQL, MinIO, Triton and nginx, each on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping
from pathlib import Path

import httpx
import psycopg

from infra.local.programs import ROOT, Command, NotInstalled, Program, free_port, tool


def _answers(url: str) -> bool:
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


class Postgresql(Program):
    """Its data lasts until the `with` block ends."""

    def __init__(self, logs: Path) -> None:
        found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
        if not found[0]:
            raise NotInstalled("PostgreSQL is not installed: on Debian, apt install postgresql")
        programs, port = Path(found[0]).parent, free_port()
        # It refuses to run as root, and another user may not reach the log's folder.
        user = "postgres" if os.geteuid() == 0 else None
        self._folder, self._password = Path(tempfile.mkdtemp()), secrets.token_hex(16)
        (self._folder / "password").write_text(self._password)
        if user:
            shutil.chown(self._folder, user)
        options = [
            "--username=wastelens",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "-E",
            "UTF8",
        ]
        subprocess.run(
            [programs / "initdb", "--no-sync", *options, "data"],
            cwd=self._folder,
            user=user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        command: Command = [
            programs / "postgres",
            "-D",
            self._folder / "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
        ]
        super().__init__([*command, "-p", str(port)], port, logs / "postgresql.log", user=user)

    def __exit__(self, *_: object) -> None:
        self.process.send_signal(signal.SIGINT)  # SIGTERM would wait for its clients
        self.stop()
        shutil.rmtree(self._folder)

    def is_up(self) -> bool:
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def fresh_settings(self) -> dict[str, str]:
        name = f"wastelens_{secrets.token_hex(4)}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return {"database_url": self._url(name)}

    def _url(self, database: str) -> str:
        return f"postgresql://wastelens:{self._password}@{self.address}/{database}"


class Minio(Program):
    def __init__(self, folder: Path) -> None:
        port, self._password = free_port(), secrets.token_hex(16)
        command: Command = [tool("programs/bin/minio"), "server", folder / "minio", "--quiet"]
        environment = {
            "MINIO_ROOT_USER": "wastelens",
            "MINIO_ROOT_PASSWORD": self._password,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        command += ["--address", f"127.0.0.1:{port}", "--certs-dir", folder / "minio-certs"]
        super().__init__(command, port, folder / "minio.log", environment)

    def is_up(self) -> bool:
        return _answers(f"http://{self.address}/minio/health/cluster")

    def fresh_settings(self) -> dict[str, str]:
        return {
            "s3_url": f"http://{self.address}",
            "s3_bucket": f"wastelens-{secrets.token_hex(4)}",
            "s3_access_key": "wastelens",
            "s3_secret_key": self._password,
        }


class Triton(Program):
    """With no `repository` it starts empty, and loads what the services send it."""

    def __init__(self, folder: Path, repository: Path | None = None) -> None:
        home, port, self.http_port = tool("tritonserver").resolve(), free_port(), free_port()
        self._shared_memory = f"wastelens-triton-{port}-"
        options = {
            "model-repository": repository or folder / "triton-models",
            "model-control-mode": "none" if repository else "explicit",
            "backend-directory": home / "backends",
            "backend-config": f"python,shm-region-prefix-name={self._shared_memory}",
            "grpc-address": "127.0.0.1",
            "grpc-port": port,
            "http-address": "127.0.0.1",
            "http-port": self.http_port,
            "allow-metrics": "false",
            "exit-timeout-secs": 5,
        }
        (folder / "triton-models").mkdir(exist_ok=True)
        environment = {
            "ORT_DISABLE_TELEMETRY": "1",
            "PATH": f"{tool('triton/bin')}{os.pathsep}{os.environ['PATH']}",
            "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
            "PYTHONPATH": "",
            "TMPDIR": str(folder),
        }
        command = [f"{home}/bin/tritonserver", *(f"--{name}={v}" for name, v in options.items())]
        super().__init__(command, port, folder / "triton.log", environment)

    def is_up(self) -> bool:
        return _answers(f"http://127.0.0.1:{self.http_port}/v2/health/ready")

    def kill(self) -> None:
        super().kill()
        for region in Path("/dev/shm").glob(f"{self._shared_memory}*"):
            region.unlink()


_NGINX = """
daemon off;
master_process off;
# Its default group does not exist on Debian. With one process, it changes to no user anyway.
user root;
pid {folder}/nginx.pid;
events {{ worker_connections 4096; }}
http {{
    {temporary_folders}
    {upstreams}
    server {{ listen 127.0.0.1:{port}; include {routes}; }}
}}
"""


class Balancer(Program):
    def __init__(self, folder: Path, port: int, replicas: Mapping[str, list[str]]) -> None:
        servers = {
            name: " ".join(f"server {one} fail_timeout=1s max_conns=96;" for one in addresses)
            for name, addresses in replicas.items()
        }
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (folder / "nginx.conf").write_text(
            _NGINX.format(
                folder=folder,
                port=port,
                routes=f'"{ROOT}/infra/nginx/balancer.conf"',
                temporary_folders=" ".join(f"{kind}_temp_path {folder}/nginx;" for kind in kinds),
                upstreams=" ".join(
                    f"upstream {name} {{ least_conn; keepalive 256; {lines} }}"
                    for name, lines in servers.items()
                ),
            )
        )
        command: Command = [tool("programs/bin/nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
        super().__init__(command, port, folder / "nginx.log")
