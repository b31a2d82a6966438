"""A server as a child process on loopback, which can be killed and started again."""

import os
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
Command = list[str | Path]
_START_SECONDS, _STOP_SECONDS = 90, 40
_given_ports: set[int] = set()


class NotInstalled(Exception):
    pass


def tool(path: str) -> Path:
    if not (TOOLS / path).exists():
        raise NotInstalled(f"{Path(path).name} is not installed: run `make servers`")
    return TOOLS / path


def free_port() -> int:
    """Below the range for outgoing connections, which could take it while its server is down."""
    for port in range(20_000 + os.getpid() % 100 * 100, 32_000):
        if port not in _given_ports:
            _given_ports.add(port)
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                return port
    raise OSError("no free port")


class Program:
    def __init__(
        self,
        command: Sequence[str | Path],
        port: int,
        log: Path,
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> None:
        self._command, self._user = command, user
        self._environment = {**os.environ, **(environment or {})}
        self.port, self.address, self.log = port, f"127.0.0.1:{port}", log

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self, wait: bool = True) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                stdout=log,
                stderr=log,
                env=self._environment,
                user=self._user,
                cwd="/",
                # Ctrl-C must reach only the parent, which stops the servers in order.
                start_new_session=True,
            )
        if wait:
            self.wait_until_up()

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.is_up():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{self.log.stem} did not start: {self.log.read_text()[-2000:]}")
            time.sleep(0.05)

    def is_up(self) -> bool:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True
        return False

    def family(self) -> list[psutil.Process]:
        if self.process.poll() is not None:
            return []
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def kill(self) -> None:
        """SIGKILL, for its children too."""
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_STOP_SECONDS)
        self.kill()
