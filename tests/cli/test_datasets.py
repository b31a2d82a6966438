import json
import signal
import subprocess
import sys

import pytest
from PIL import Image

from tests.support.datasets import coco, scene, write_files
from tests.support.pictures import encoded
from tests.support.servers import WASTELENS, eventually
from tests.support.stored import image, stored_objects, unique
from wastelens.learning.datasets.reading import open_dataset
from wastelens.v1.datasets_pb2 import Dataset


def cans(root, count):
    names = [f"{number}-é.jpg" for number in range(count)]
    return write_files(root, dict.fromkeys(names) | {"labels.json": coco(*names)})


def test_check_reports_by_file_and_line(cli, tmp_path):
    files = {"data.yaml": "names: [can]", "train/images/a.jpg": None, "valid/images/b.jpg": None}
    write_files(tmp_path / "set", files | {"train/labels/a.txt": "0 .5 .5 .2 .2\n3 .5 .5 .2 .2"})
    (tmp_path / "set/valid/images/c.jpg").hardlink_to(tmp_path / "set/train/images/a.jpg")
    result = cli("dataset", "check", "set", "--json")
    (report,) = map(json.loads, result.stdout.splitlines())
    assert (report["image_count"], report["box_count"], result.returncode) == (3, 1, 1)
    assert report["duplicates_across_splits"] == [["train/images/a.jpg", "valid/images/c.jpg"]]
    printed = cli("dataset", "check", "set", "--sheet", "sheet.png").stdout
    assert "train/labels/a.txt:2: there is no class 3" in printed
    assert Image.open(tmp_path / "sheet.png").width > 1000
    assert "train/labels/a.txt:2" in cli("dataset", "import", "set").stderr
    assert "no data sets" in cli("dataset", "list").stdout


def test_import_grow_revise_export_and_score(cli, server, tmp_path):
    def run(*arguments):
        result = cli(*arguments, "--server", server.address)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def splits(version):
        return {(i.file_name, i.split) for i in server.client.read_dataset(version)}

    assert "my-cans@1" in run("dataset", "import", cans(tmp_path / "My Cans", 10))
    first = splits("my-cans@1")
    run("dataset", "import", cans(tmp_path / "My Cans", 20))
    run("dataset", "revise", "my-cans", "--rename", "can=metal")
    assert splits("my-cans@1") == first < splits("my-cans@3")
    assert server.client.dataset("my-cans").image_counts == {"train": 14, "valid": 4, "test": 2}

    run("dataset", "export", "my-cans", "out.zip", "--format", "coco")
    with open_dataset(tmp_path / "out.zip") as exported:
        assert (exported.category_ids, exported.box_count) == ({7: "metal"}, 20)
        ids = [photo.coco_id for photo in exported.photos_in("valid")]
    rows = [{"image_id": n, "category_id": 7, "bbox": [20, 10, 40, 20], "score": 1} for n in ids]
    assert all(number % 10 == 0 for number in ids)
    (tmp_path / "found.json").write_text(json.dumps(rows[:3]))
    (scores,) = json.loads(run("evaluate", "found.json", "--dataset", "my-cans", "--json"))[
        "scores"
    ]
    assert (scores["precision"], scores["recall"]) == (1, 0.75)
    assert "mAP50" in run("evaluate", "found.json", "--dataset", "my-cans")
    assert (tmp_path / "evaluation-found.json-my-cans@3-valid.html").exists()
    for number in (1, 2, 3):
        run("dataset", "delete", f"my-cans@{number}")


def test_an_upload_that_fails_halfway_leaves_nothing(server):
    def images():
        yield from (image(unique() * 200_000) for _ in range(2))
        eventually(lambda: stored_objects(server.data_dir, {}) - before)
        raise OSError("the disk was pulled out")

    before = stored_objects(server.data_dir, {})
    with pytest.raises(OSError, match="pulled out"):
        server.client.create_dataset(Dataset(name="broken", classes=["can"]), images())
    assert stored_objects(server.data_dir, {}) == before
    assert "broken" not in {one.name for one in server.client.datasets()}


def test_ctrl_c_during_an_import_leaves_nothing(tmp_path):
    photos = {f"set/{n}.jpg": encoded(scene(n)) + bytes(50_000) for n in range(1500)}
    command = [WASTELENS, "dataset", "import", "set", "--data-dir", "data"]
    with subprocess.Popen(
        command,
        cwd=write_files(tmp_path, photos),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # a CI runner may ignore it
    ) as process:
        eventually(lambda: len(stored_objects(tmp_path / "data", {})) > 200, pause=0.005)
        process.send_signal(signal.SIGINT)
        assert process.stderr.read().strip() == b"Aborted!"
    assert stored_objects(tmp_path / "data", {}) == set()


def test_data_sets_and_evaluation_need_no_train_extra_and_serving_loads_neither():
    def loaded(*modules):
        code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    own = [f"wastelens.learning.datasets.{name}" for name in ("reading", "writing", "sheet")]
    assert not loaded("wastelens.evaluation.runs", *own) & {"cv2", "onnx", "torch"}
    assert not loaded("wastelens.host.stand") & {"hotcoco", "jinja2", "lxml", "wastelens.learning"}
