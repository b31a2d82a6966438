"""The real `wastelens` command, in a process of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import grpc
import httpx
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from infra.local.programs import NotInstalled
from wastelens.client import Client, WastelensError
from wastelens.client.channels import BASE_OPTIONS, bearer, open_channel

WASTELENS = Path(sys.executable).with_name("wastelens")
SERVICE_KEY = "the-tests-own-service-key-0123456789"


def eventually(condition, seconds=30, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(pause)
    return result


@contextmanager
def installed():
    """A server that is missing skips the test, but fails it in CI."""
    try:
        yield
    except NotInstalled as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


def chromium():
    with installed():
        if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
            raise NotInstalled("Chromium is not installed")
    return path


def outcome(call, *arguments, **options):
    """The name of the status with which a call ends."""
    try:
        call(*arguments, **options)
    except WastelensError as error:
        return error.code.name
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def environment_of(settings):
    return {f"WASTELENS_{name.upper()}": str(value) for name, value in settings.items()}


class Server:
    """`client` and `http` show the service key, unless the server may do without keys."""

    def __init__(self, data_dir, only=None, grpc_port=0, keyless=None, **settings):
        command = [WASTELENS, "serve", "--data-dir", data_dir, "--http-port", "0"]
        command += ["--grpc-port", str(grpc_port), *(["--only", only] if only else [])]
        environment = environment_of({"service_key": SERVICE_KEY} | settings)
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 - closed on exit
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env=os.environ | environment,
        )
        self.key = None if (not only if keyless is None else keyless) else SERVICE_KEY
        self.data_dir, self.client, self._channels = data_dir, None, []
        if only != "gateway":
            self.address = self._announced("gRPC")
            self.client = Client(self.address, key=self.key)
        self.url = self._announced(("Dashboard", "Metrics")).removesuffix("metrics")
        headers = dict(bearer(self.key)) if self.key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)

    def _announced(self, title):
        lines = (line.split()[1] for line in self.process.stdout if line.startswith(title))
        return next(lines, None) or pytest.fail(f"the server ended: {self.log()}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for connection in filter(None, (self.client, self.http, *self._channels)):
            connection.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        print(self.log(), file=sys.stderr)
        self._log.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        return Path(self._log.name).read_text()

    def client_with(self, key):
        self._channels.append(Client(self.address, key=key))
        return self._channels[-1]

    def stub(self, kind, key=SERVICE_KEY):
        """Unlike the SDK, it never retries."""
        self._channels.append(open_channel(self.address, BASE_OPTIONS, key))
        return kind(self._channels[-1])

    def is_serving(self, name=""):
        question = health_pb2.HealthCheckRequest(service=name)
        with grpc.insecure_channel(self.address, BASE_OPTIONS) as channel:
            status = health_pb2_grpc.HealthStub(channel).Check(question).status
        return status == health_pb2.HealthCheckResponse.SERVING

    def metric(self, name, **labels):
        samples = (
            sample
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
        )
        return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)
