"""A benchmark's figures on disk, with what they were measured on."""

import json
import os
import re
from pathlib import Path

_FLAGS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16")


def save(name, command, figures):
    cpu = Path("/proc/cpuinfo").read_text()
    hardware = {
        "cpu": re.findall(r"model name\s*: (.*)", cpu)[:1],
        "features": [flag for flag in _FLAGS if flag in cpu.split()],
        "cores": len(os.sched_getaffinity(0)),
    }
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 2))
    text = json.dumps({"command": command, "hardware": hardware} | rounded, indent=2)
    (Path(__file__).parent / "results" / f"{name}.json").write_text(text + "\n")
    print(text)
