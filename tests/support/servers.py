"""The real `wastelens` command, in a process of its own."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from wastelens.client import Client

WASTELENS = Path(sys.executable).with_name("wastelens")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=30, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return result


class Server:
    def __init__(self, data_dir, only=None, grpc_port=0, **settings):
        command = [WASTELENS, "serve", "--data-dir", data_dir, "--http-port", "0"]
        command += ["--grpc-port", str(grpc_port), *(["--only", only] if only else [])]
        environment = {f"WASTELENS_{name.upper()}": str(v) for name, v in settings.items()}
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )
        self.data_dir, self.client, self.http = data_dir, None, None
        if only != "gateway":
            self.address = self._announced("gRPC")
            self.client = Client(self.address)
        if not only or "gateway" in only:
            self.url = self._announced("Dashboard")
            self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def _announced(self, title):
        return next(line.split()[1] for line in self.process.stdout if line.startswith(title))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in filter(None, (self.client, self.http)):
            connection.close()
        self.process.terminate()
        self.process.communicate(timeout=30)

    def kill(self):
        self.process.kill()
        self.process.wait()
