"""What users install, in a new venv and run outside the checkout."""

import filecmp
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.data import ROOT
from tests.support.pictures import token


def run(*command, cwd=None, **options):
    return subprocess.run(command, cwd=cwd, text=True, capture_output=True, **options)


def installed(folder, requirement):
    run(sys.executable, "-m", "venv", folder, check=True)
    result = run(
        folder / "bin/pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", requirement
    )
    assert result.returncode == 0, result.stderr
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.soak)])
def test_the_package_works_without_torch(tmp_path, battery, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, check=True)
        (requirement,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    wastelens = installed(tmp_path / "venv", requirement) / "wastelens"
    (tmp_path / "a.jpg").write_bytes(battery)
    answer = json.loads(run(wastelens, "detect", "a.jpg", "--json", cwd=tmp_path).stdout)
    assert (answer["items"][0]["category"], answer["degraded"]) == ("battery", False)

    (tmp_path / "lesson/token").mkdir(parents=True)
    for seed in range(2):
        (tmp_path / f"lesson/token/{seed}.jpg").write_bytes(token((200, 0, 0), seed))
    assert "now in service" in run(wastelens, "teach", "lesson", cwd=tmp_path).stdout
    run(wastelens, "dataset", "import", "lesson", "--split", "0/100", cwd=tmp_path, check=True)
    run(wastelens, "evaluate", "classifier", "--report", "a.html", cwd=tmp_path, check=True)
    assert "token" in (tmp_path / "a.html").read_text("utf-8")
    assert (
        "[train]"
        in run(wastelens, "train", ".", "--recipe", "incepx", "--out", "x", cwd=tmp_path).stderr
    )
    assert list(
        (tmp_path / "venv").glob("lib/*/site-packages/wastelens/dashboard/pages/index.html")
    )


def test_the_sdk_installs_alone(tmp_path, server, battery):
    programs = installed(
        tmp_path / "venv", shutil.copytree(ROOT / "clients/python", tmp_path / "sdk")
    )
    packages = {
        p["name"] for p in json.loads(run(programs / "pip", "list", "--format=json").stdout)
    }
    assert packages - {"pip", "setuptools", "typing_extensions"} == {
        "wastelens-client",
        "grpcio",
        "protobuf",
    }
    (tmp_path / "a.jpg").write_bytes(battery)
    call = f"Client('{server.address}').detect('a.jpg')"
    code = f"from wastelens.client import Client; print({call}.width)"
    assert run(programs / "python", "-c", code, cwd=tmp_path).stdout == "640\n"


def test_the_generated_code_is_current(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    run(ROOT / "protos/generate.sh", tmp_path, env=os.environ | {"PATH": path}, check=True)
    found = filecmp.dircmp(tmp_path / "wastelens/v1", ROOT / "clients/python/wastelens/v1")
    assert found.left_only + found.right_only + found.diff_files == [], "run `make protos`"
