"""The public photo sets, which are not part of the project."""

import json
import os
import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("WASTELENS_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()


def copy_sample(target, per_folder=12):
    """A few photos of each training and tuning split, with their labels."""
    for folder, _, names in os.walk(DATA):
        place = target / Path(folder).relative_to(DATA)
        if "test" in place.relative_to(target).parts:
            continue
        place.mkdir(parents=True, exist_ok=True)
        many = sorted(name for name in names if name.endswith((".jpg", ".txt")))
        kept = many[:: max(1, len(many) // per_folder)][:per_folder]
        for name in kept + [name for name in names if name.endswith(".yaml")]:
            shutil.copyfile(Path(folder, name), place / name)
        for name in (name for name in names if name.endswith(".json")):
            coco = json.loads(Path(folder, name).read_text())
            coco["images"] = [image for image in coco["images"] if image["file_name"] in kept]
            ids = {image["id"] for image in coco["images"]}
            coco["annotations"] = [a for a in coco["annotations"] if a["image_id"] in ids]
            (place / name).write_text(json.dumps(coco))
    return target
