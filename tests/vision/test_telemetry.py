import os
import subprocess
import sys

import pytest

# Stops before the runtime loads, so that a failure sends nothing either.
SCRIPT = """
import os, sys

def report(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] in ("onnxruntime", "openvino"):
        print(*map(os.environ.get, sys.argv[2:]), flush=True)
        os._exit(0)

sys.addaudithook(report)
__import__(sys.argv[1])
"""
SWITCHES = ("ORT_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT")


@pytest.mark.parametrize(
    "module", ["vision.backends", "evaluation.cost", "learning.export", "training.quantising"]
)
def test_telemetry_is_off_before_a_runtime_loads(module):
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    command = [sys.executable, "-c", SCRIPT, f"wastelens.{module}", *SWITCHES]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["1", "1"]
