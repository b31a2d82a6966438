"""Other bundles, made from the shipped ones."""

import json
import shutil

from wastelens.vision.bundles import SHIPPED_DETECTOR


def changed_bundle(folder, source=SHIPPED_DETECTOR, **changes):
    shutil.copytree(source, folder)
    record = json.loads((folder / "record.json").read_text())
    (folder / "record.json").write_text(json.dumps(record | changes))
    return folder


def blind_detector(folder):
    """Other network bytes, and thresholds that no item passes."""
    never = {"item": 2.0, "hazard": 2.0}
    changed_bundle(folder, fast=never, accurate=never)
    with (folder / "detector.onnx").open("ab") as network:
        network.write(b"\x32\x05blind")  # ModelProto's doc_string
    return folder
