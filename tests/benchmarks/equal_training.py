"""The peer and our network, each trained on materials/train for the same CPU time.

python -m tests.benchmarks.equal_training [FOLDER]

It goes on from what FOLDER holds. `make bench` serves the peer's weights from there.
"""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from tests.benchmarks.peer import running
from tests.support.data import DATA
from wastelens.learning.datasets.reading import read_folder
from wastelens.learning.scores import Boxes, mean_ap50
from wastelens.training.designs import Mobile
from wastelens.training.detector_bundle import export_detector
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos, as_categories
from wastelens.training.processes import train
from wastelens.training.validation import map50, truth_of
from wastelens.vision.bundles import SHIPPED_DETECTOR, DetectorRecord, load_bundle
from wastelens.vision.decoding import decode
from wastelens.vision.detector import Detector
from wastelens.vision.openvino_network import OpenVinoNetwork

RESULTS = Path(__file__).parent / "results" / "equal-training.json"
MINUTES = 10


def peer_row(folder, test):
    if not (folder / "peer.json").exists():
        # A copy, since it writes beside the photos.
        data = shutil.copytree(DATA / "materials", folder / "materials", dirs_exist_ok=True)
        photos = [photo.path.resolve() for photo in test]
        assert running.start("train.py", folder, data / "data.yaml", MINUTES, *photos).wait() == 0
    summary = json.loads((folder / "peer.json").read_text())
    found = [
        Boxes(
            np.array([list(one["box"].values()) for one in some]).reshape(-1, 4),
            [one["name"] for one in some],
            np.array([one["confidence"] for one in some]),
        )
        for some in summary.pop("found")
    ]
    truth = [truth_of(photo, decode(photo.path.read_bytes())) for photo in test]
    return summary | {"map50": mean_ap50(truth, found)}


def own_row(folder, dataset, test, minutes):
    """Scored at its last step, like the peer, and on as many pixels as the shipped one."""
    photos = replace(Photos.of("materials", *map(dataset.photos_in, ("train", "valid"))), valid=())
    plan = plan_for(photos, Mobile(), folder / "own", minutes=minutes, clock="cpu")
    progress = train(plan, 1)
    bundle = export_detector(plan.checkpoint, folder / "own" / "detector", ())
    side = {"fast_long_side": load_bundle(SHIPPED_DETECTOR, DetectorRecord).record.fast_side}
    bundle = replace(bundle, record=bundle.record.model_copy(update=side))
    score = map50(Detector(bundle, load_fast=OpenVinoNetwork), test)
    return {"cpu_minutes": progress.seconds / 60, "steps": progress.step, "map50": score}


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    dataset = read_folder(DATA / "materials")
    test = as_categories(dataset.photos_in("test"))
    peer = peer_row(folder, test)
    rows = {"peer": peer, "wastelens": own_row(folder, dataset, test, peer["cpu_minutes"])}
    rows = {name: {key: round(v, 1) for key, v in row.items()} for name, row in rows.items()}
    RESULTS.write_text(json.dumps(rows, indent=2) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/peer").resolve())
