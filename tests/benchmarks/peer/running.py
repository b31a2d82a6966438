"""Starting the peer's scripts in its own venv, with its telemetry and downloads off."""

import os
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from infra.local.programs import free_port
from tests.benchmarks import load
from tests.support.data import ROOT

_OFFLINE = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}


class Setup(NamedTuple):
    weights: str
    size: str = "256x320"  # the smallest input that holds a 640x480 picture at 320 px
    workers: int = 1
    queue: str = "manager"


def start(script, folder, *arguments):
    command = [ROOT / ".venv-peer/bin/python", Path(__file__).with_name(script), *arguments]
    environment = os.environ | _OFFLINE | {"YOLO_CONFIG_DIR": str(folder)}
    return subprocess.Popen(
        list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.DEVNULL
    )


@contextmanager
def serving(folder, setup):
    """Gives its process id and a maker of callers, before it can answer."""
    port = free_port()
    with start("server.py", folder, port, *setup) as process:
        try:
            yield process.pid, partial(load.http_caller, port, "/predict", "request")
        finally:
            for member in load.family(process.pid):
                member.kill()
