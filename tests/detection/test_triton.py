import subprocess

import httpx
import numpy as np
import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from infra.local.servers import Triton
from tests.support.bundles import blind_detector
from tests.support.data import DATA
from tests.support.pictures import bare_floor, battery_on_floor, encoded, token
from tests.support.servers import WASTELENS, Server, eventually, installed, outcome
from wastelens.v1.detection_pb2 import DetectRequest
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub


def export(folder, *options):
    command = [
        WASTELENS,
        "model",
        "export-triton",
        folder / "models",
        "--data-dir",
        folder,
        *options,
    ]
    rows = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    return {network: name for _, network, name in map(str.split, rows[1:])}


def statistics(triton):
    url = f"http://127.0.0.1:{triton.http_port}/v2/models/stats"
    models = httpx.get(url, trust_env=False).json()["model_stats"]
    return {model["name"]: model["inference_count"] for model in models}


def test_an_exported_repository_gives_the_embedded_runtimes_items(tmp_path):
    names = export(tmp_path)
    photos = [encoded(battery_on_floor()), encoded(bare_floor(300, 700)), token((200, 0, 0), 1)]
    photos += sorted(DATA.glob("materials/valid/images/*"))[::80]
    with (
        installed(),
        Triton(tmp_path, tmp_path / "models") as triton,
        Server(tmp_path / "data", triton_address=triton.address) as remote,
        Server(tmp_path / "embedded", fast_runtime="onnxruntime") as server,
    ):
        for photo in photos:
            for profile in ("fast", "accurate"):
                ours, theirs = (
                    one.client.detect(photo, profile=profile, record=False)
                    for one in (server, remote)
                )
                assert (theirs.decision, theirs.degraded) == (ours.decision, False)
                for here, there in zip(ours.items, theirs.items, strict=True):
                    assert (there.category, there.grade) == (here.category, here.grade)
                    assert there.confidence == pytest.approx(here.confidence, abs=1e-3)
                    np.testing.assert_allclose(
                        *([*vars(i.box).values()] for i in (here, there)), atol=0.2
                    )
        assert {name for name, count in statistics(triton).items() if count} == set(names.values())


def test_promotion_and_a_restart_of_triton_both_load_the_model(tmp_path, battery):
    with (
        installed(),
        Triton(tmp_path) as triton,
        Server(tmp_path, only="detection,storage", triton_address=triton.address) as server,
    ):
        client = server.client
        assert client.detect(battery, profile="fast").items
        client.promote(client.add_model(blind_detector(tmp_path / "new")).version, force=True)
        assert client.detect(battery, profile="fast").model_version == "detector.1"
        assert len(statistics(triton)) == 2

        triton.kill()
        request = DetectRequest(image=battery)
        assert outcome(server.stub(DetectionServiceStub).Detect, request) == "UNAVAILABLE"
        eventually(lambda: not server.is_serving("wastelens.v1.DetectionService"))
        assert server.is_serving("liveness")
        triton.start()
        assert client.detect(battery, profile="fast").model_version == "detector.1"
        eventually(server.is_serving)


def test_the_gpu_configuration(tmp_path):
    configs = {
        network: text_format.Parse(
            (tmp_path / "models" / name / "config.pbtxt").read_text(),
            model_config_pb2.ModelConfig(),
        )
        for network, name in export(tmp_path, "--gpu").items()
    }
    detector = configs["detector"]
    (accelerator,) = detector.optimization.execution_accelerators.gpu_execution_accelerator
    assert (accelerator.name, accelerator.parameters["precision_mode"]) == ("tensorrt", "FP16")
    assert detector.instance_group[0].kind == model_config_pb2.ModelInstanceGroup.KIND_GPU
    assert (detector.input[0].data_type, detector.input[0].dims) == (
        model_config_pb2.TYPE_UINT8,
        [-1, -1, 3],
    )
    batched = {
        network for network, config in configs.items() if config.HasField("dynamic_batching")
    }
    assert batched == {"detector", "efficientnet-b0"}
