"""Readers for labelled photo sets: YOLO, COCO and class folders."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.files import image_files


@dataclass(frozen=True)
class Annotation:
    """One labelled item. Coordinates are shares of the image's width and height."""

    name: str
    xyxy: Floats | None  # None where the set has class labels only
    outline_xy: Floats | None = None


@dataclass(frozen=True)
class LabelledPhoto:
    path: Path
    annotations: tuple[Annotation, ...] = ()


def read_yolo(root: Path, split: str) -> list[LabelledPhoto]:
    names = yaml.safe_load((root / "data.yaml").read_bytes())["names"]
    photos = []
    for path in image_files(root / split / "images"):
        text = (root / split / "labels" / f"{path.stem}.txt").read_text("utf-8-sig")
        rows = filter(None, map(str.split, text.splitlines()))
        annotations = (_yolo_annotation(names[int(row[0])], row[1:]) for row in rows)
        photos.append(LabelledPhoto(path, tuple(annotations)))
    return photos


def _yolo_annotation(name: str, fields: list[str]) -> Annotation:
    points = np.array(fields, np.float32).reshape(-1, 2)
    if len(points) > 2:
        return Annotation(name, boxes.around(points).clip(0, 1), points.clip(0, 1))
    centre, size = points
    return Annotation(name, np.concatenate([centre - size / 2, centre + size / 2]).clip(0, 1))


def read_coco(root: Path, split: str) -> list[LabelledPhoto]:
    document = json.loads((root / split / "_annotations.coco.json").read_bytes())
    names = {category["id"]: category["name"] for category in document["categories"]}
    images = {image["id"]: image for image in document["images"]}
    annotations = defaultdict(list)
    for entry in document["annotations"]:
        image = images[entry["image_id"]]
        left, top, width, height = entry["bbox"]
        xyxy = np.array([left, top, left + width, top + height], np.float32)
        xyxy = boxes.scale(xyxy, 1 / image["width"], 1 / image["height"]).clip(0, 1)
        annotations[image["id"]].append(Annotation(names[entry["category_id"]], xyxy))
    return [
        LabelledPhoto(root / split / image["file_name"], tuple(annotations[image_id]))
        for image_id, image in images.items()
    ]


def read_class_folders(root: Path, split: str) -> list[LabelledPhoto]:
    return [
        LabelledPhoto(path, (Annotation(path.relative_to(root / split).parts[0], None),))
        for path in image_files(root / split)
        if path.parent != root / split
    ]


def read_backgrounds(root: Path, split: str) -> list[LabelledPhoto]:
    return [LabelledPhoto(path) for path in image_files(root / split)]
