"""Training as its users meet it: the commands, and jobs on real servers."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.support.pictures import token
from tests.support.servers import WASTELENS, Server, eventually, outcome
from tests.support.training import write_yolo
from wastelens.training.saved import Saved
from wastelens.v1 import jobs_pb2
from wastelens.v1.training_pb2 import OptimiseRequest, TrainRequest

SMALL = ("--side", "64", "--batch-size", "4")


def succeeded(result):
    assert result.returncode == 0, result.stderr
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_survives_sigkill_and_its_model_serves(tmp_path, cli):
    folder, data = write_yolo(tmp_path / "blocks"), tmp_path / "data"
    with Server(data, job_lease_seconds=2, cores=1) as first:
        remote = ("--server", first.address)
        succeeded(cli("dataset", "import", folder, "--keep-splits", *remote))
        command = ("train", "blocks", "--steps", "80", "--patience", "0", *SMALL, *remote)
        job_id = succeeded(cli(*command, "--detach")).stdout.strip()
        before = eventually(lambda: first.client.job(job_id).progress.curve, 90)[0]
        children = psutil.Process(first.process.pid).children(recursive=True)
        first.kill()
        assert children
        eventually(lambda: all(map(is_gone, children)))

    with Server(data, job_lease_seconds=2, cores=1) as second:
        client = second.client
        watched = succeeded(cli("job", "watch", job_id, "--server", second.address))
        job, model = client.job(job_id), client.model(watched.stdout.strip())
        assert job.interruption_count == 1
        assert job.progress.curve[0] == before
        assert [point.step for point in job.progress.curve] == list(range(4, 81, 4))
        assert model.dataset_version == "blocks@1"
        assert "takes pet_bottle" in watched.stderr
        assert "The photos show no plastic" in watched.stderr
        eventually(lambda: not list(data.glob("jobs/training/*")))
        assert outcome(client.cancel_job, job_id) == "FAILED_PRECONDITION"

        client.promote(model.version, force=True)
        for profile in ("fast", "accurate"):
            answers = (
                client.detect(folder / f"valid/images/{n}.png", profile=profile) for n in "01"
            )
            assert [answer.items[0].category for answer in answers] == ["pet_bottle", "glass"]

        endless = client.train(TrainRequest(dataset_version="blocks", parent_version=model.version))
        server = psutil.Process(second.process.pid)
        children = eventually(server.children)
        assert client.cancel_job(endless.job_id).state == jobs_pb2.JOB_STATE_CANCELLED
        eventually(lambda: all(map(is_gone, children)) and not list(data.glob("jobs/training/*")))
        assert not any("torch" in part.path for part in server.memory_maps())
        check_refusals(second, endless.job_id)


def check_refusals(server, job_id):
    client = server.client
    for fields in (
        {"schedule": {"minutes": float("nan")}},
        {"schedule": {"minutes": 0}},
        {"schedule": {"input_side": 100}},
        {"mrs_yolo": {"block": "c9"}},
        {"classifier_recipe": "incepx"},
    ):
        request = TrainRequest(dataset_version="blocks", **fields)
        assert outcome(client.train, request) == "INVALID_ARGUMENT", fields
    assert outcome(client.optimise, OptimiseRequest(dataset_version="blocks")) == "INVALID_ARGUMENT"
    assert outcome(client.train, "no-such-set") == outcome(client.job, "none") == "NOT_FOUND"
    client.update_site("elsewhere")
    outsider = server.client_with(client.add_device("outsider", "admin", ["elsewhere"]))
    assert outcome(outsider.train, "blocks") == outcome(outsider.job, job_id) == "NOT_FOUND"
    assert outsider.jobs() == []


def test_torchrun_spreads_a_training_over_two_processes(tmp_path):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--no-python",
    ]
    command += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command += [WASTELENS, "train", write_yolo(tmp_path / "blocks"), "--steps", "3", *SMALL]
    result = subprocess.run(
        [*command, "--out", tmp_path / "run"],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert succeeded(result).stdout.count("Serve the detector") == 1
    assert Saved.read(tmp_path / "run/last.safetensors").progress.step == 3
    assert len((tmp_path / "run/curve.csv").read_text().splitlines()) == 4
    assert (tmp_path / "run/detector/calibration-accurate.binpb").exists()


@pytest.mark.soak
def test_each_kind_of_job_with_no_server(tmp_path, cli):
    for number in range(20):
        name, colour = (("red", (220, 40, 40)), ("blue", (40, 40, 220)))[number % 2]
        place = tmp_path / "tokens" / ("valid" if number < 6 else "train") / name
        place.mkdir(parents=True, exist_ok=True)
        (place / f"{number}.jpg").write_bytes(token(colour, number))
    for folder in (write_yolo(tmp_path / "blocks"), "tokens"):
        succeeded(cli("dataset", "import", folder, "--keep-splits"))

    def made(*command):
        return succeeded(cli(*command)).stdout.strip()

    assert made("train", "tokens") == "classifier.1"
    parent = made("train", "blocks", "--steps", "100", "--side", "64")
    pruned = made("optimise", parent, "--prune", "0.3", "--steps", "100")
    small = made("optimise", pruned, "--int8")
    assert f"{small}  {pruned}" in " ".join(made("model", "list").split()).replace(" ", "  ")
    assert made("train", "./blocks", "--from", pruned, "--steps", "2") == "detector.4"
    for network in (("yolo-ec",), ("mrs-yolo", "--switch", "repvit=off")):
        version = made("train", "blocks", "--network", *network, "--steps", "100", "--side", "64")
        made("model", "promote", version, "--force")
        answer = json.loads(made("detect", "blocks/valid/images/0.png", "--json"))
        assert answer["model_version"].startswith(version)
        assert answer["items"][0]["category"] == "pet_bottle"


@pytest.mark.soak
def test_an_ablation_keeps_its_finished_rows(tmp_path, cli):
    command = ("ablate", "mrs-yolo", write_yolo(tmp_path / "blocks"), "--side", "64")
    first = succeeded(cli(*command, "--cpu-minutes", "0.02"))
    assert len(first.stdout.splitlines()) == 6
    again = succeeded(cli(*command, "--cpu-minutes", "0.02"))
    assert (again.stdout, "row " in again.stderr) == (first.stdout, False)
    assert "other conditions" in cli(*command, "--cpu-minutes", "1").stderr
