"""Made-up labels and a results file for them, scored by us and by pycocotools."""

import contextlib
import io
import json
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from wastelens.evaluation.cases import Case
from wastelens.evaluation.ledger import Ledger
from wastelens.evaluation.results_files import read_results
from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.scores import Boxes
from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.rules import load_rule_set

RULES = load_rule_set("four-stream")


def made_up(photo_count, guess_count, class_count, seed=0, jitter=0.1):
    """COCO labels with empty photos and crowds, and results that are near them or nowhere near."""
    rng, guessing = np.random.default_rng(seed), np.random.default_rng(seed + 1)
    annotations, results = [], []
    for image_id in range(1, photo_count + 1):
        count = rng.integers(0, 10)
        xywh = np.hstack([rng.uniform(0, 400, (12, 2)), np.exp(rng.uniform(2.5, 5.5, (12, 2)))])
        xywh, kinds = xywh.round(), rng.integers(1, class_count + 1, 12)
        annotations += [
            {"image_id": image_id, "category_id": kind, "bbox": box, "area": box[2] * box[3]}
            | {"iscrowd": int(rng.random() < 0.05)}
            for box, kind in zip(xywh[:count].tolist(), kinds.tolist(), strict=False)
        ]
        rows = guessing.integers(0, count + 2, guessing.integers(0, 2 * guess_count + 1))
        shifts = guessing.normal(0, jitter, (len(rows), 4)) * np.tile(xywh[rows, 2:], 2)
        said = np.where(guessing.random(len(rows)) < 0.8, kinds[rows], kinds[-1])
        results += [
            {"image_id": image_id, "category_id": kind, "bbox": box}
            | {"score": round(guessing.random(), 2)}
            for box, kind in zip(
                abs(xywh[rows] + shifts).round().tolist(), said.tolist(), strict=True
            )
        ]
    names = DEFAULT_CATEGORIES[:class_count]
    labels = {
        "info": {},
        "images": [{"id": number} for number in range(1, photo_count + 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
        "annotations": [entry | {"id": number} for number, entry in enumerate(annotations, 1)],
    }
    return labels, json.dumps(results).encode()


def our_ledger(labels, results):
    names = {category["id"]: category["name"] for category in labels["categories"]}
    entries = {image["id"]: ([], []) for image in labels["images"]}
    for entry in labels["annotations"]:
        entries[entry["image_id"]][entry["iscrowd"]].append(entry)

    def as_boxes(rows):
        xyxy = np.array([row["bbox"] for row in rows], float).reshape(-1, 4)
        xyxy[:, 2:] += xyxy[:, :2]
        return Boxes(xyxy, [names[row["category_id"]] for row in rows], np.ones(len(rows)))

    cases = [Case(n, "", Path(), 640, 640, *map(as_boxes, both)) for n, both in entries.items()]
    photos = [LabelledPhoto(Path(), name=f"photo-{n}.jpg", coco_id=n) for n in entries]
    return Ledger(cases, read_results(results, photos, names, RULES, 0.25), has_boxes=True)


def reference_evaluation(labels, results):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = labels
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(json.loads(results)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation
