"""Writing a data set as YOLO, COCO, Pascal VOC or class folders."""

import itertools
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import yaml
from lxml import etree
from lxml.builder import E

from wastelens.learning.datasets.numbering import category_ids, image_ids
from wastelens.learning.datasets.voc import EDGES
from wastelens.learning.formats import SPLITS, Annotation, Dataset, DatasetError, LabelledPhoto
from wastelens.vision import boxes
from wastelens.vision.decoding import size_and_orientation

Files = Iterator[tuple[str, bytes]]
_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\ud800-\udfff<>:"/\\|?*]|^[. ]|[. ]$')
_MAX_STEM_BYTES = 200


def check_is_free(target: Path) -> None:
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise DatasetError(f"{target} exists: choose a new name")


def write_dataset(dataset: Dataset, format: str, target: Path) -> None:
    """To a new folder, or a zip file if the name says so. It appears whole or not at all."""
    check_is_free(target)
    if dataset.has_class_labels and format != "folders":
        raise DatasetError(f"{format} needs boxes, and this set has none: use --format folders")
    files = {"yolo": _yolo, "coco": _coco, "voc": _voc, "folders": _folders}[format](dataset)
    target = target.absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        partial = Path(scratch, "set")
        if target.suffix.lower() == ".zip":
            with zipfile.ZipFile(partial, "w") as zipped:
                for name, content in files:
                    zipped.writestr(name, content)
        else:
            for name, content in files:
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).write_bytes(content)
        partial.replace(target)


def _safe(name: str) -> str:
    return _UNSAFE_IN_NAMES.sub("_", name).encode()[:_MAX_STEM_BYTES].decode(errors="ignore")


def _named(dataset: Dataset, split: str) -> list[tuple[LabelledPhoto, str, str]]:
    """A split's photos, each with a stem that no other has, and its file's name."""
    named, taken, counter = [], {"classes"}, itertools.count(2)
    for photo in dataset.photos_in(split):
        original = PurePosixPath(photo.name or photo.path.name)
        stem = wanted = _safe(original.stem)
        while stem.casefold() in taken:
            stem = f"{wanted}-{next(counter)}"
        taken.add(stem.casefold())
        named.append((photo, stem, stem + _safe(f"x{original.suffix}")[1:9]))
    return named


def _splits(dataset: Dataset) -> list[tuple[str, str]]:
    """Each split that has photos, with its folder."""
    return [(s, f"{s}/" if s else "") for s in (*SPLITS, "") if dataset.photos_in(s)]


def _yolo(dataset: Dataset) -> Files:
    numbers = {name: number for number, name in enumerate(dataset.classes)}
    settings: dict[str, object] = {}
    for split, folder in _splits(dataset):
        if split:
            settings["val" if split == "valid" else split] = f"{folder}images"
        for photo, stem, name in _named(dataset, split):
            rows = (f"{numbers[one.name]} {_yolo_numbers(one)}\n" for one in photo.annotations)
            yield f"{folder}images/{name}", photo.path.read_bytes()
            yield f"{folder}labels/{stem}.txt", "".join(rows).encode()
    settings |= {"nc": len(numbers), "names": list(numbers)}
    yield "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()


def _yolo_numbers(label: Annotation) -> str:
    assert label.xyxy is not None
    values = np.array([(label.xyxy[:2] + label.xyxy[2:]) / 2, label.xyxy[2:] - label.xyxy[:2]])
    # A polygon stands for its box too, so only one that fills the box can be written.
    outline = label.outline_xy
    if outline is not None and np.allclose(boxes.around(outline), label.xyxy, atol=0.005):
        values = outline
    return " ".join(f"{value:.6f}" for value in values.ravel())


def _coco(dataset: Dataset) -> Files:
    numbers = {name: number for number, name in category_ids(dataset).items()}
    categories = [{"id": numbers[name], "name": name} for name in dataset.classes]
    for split, folder in _splits(dataset):
        images, annotations = [], list[dict[str, object]]()
        ids = image_ids(dataset.photos_in(split))
        for (photo, _, name), image_id in zip(_named(dataset, split), ids, strict=True):
            width, height, _ = size_and_orientation(photo.path)
            images.append({"id": image_id, "file_name": name, "width": width, "height": height})
            for place, label in enumerate(photo.annotations + photo.crowds):
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": image_id}
                    | {"category_id": numbers[label.name]}
                    | {"iscrowd": int(place >= len(photo.annotations))}
                    | _coco_shape(label, width, height)
                )
            yield f"{folder}{name}", photo.path.read_bytes()
        document = {"info": {}, "images": images, "categories": categories}
        document["annotations"] = annotations
        yield f"{folder}_annotations.coco.json", json.dumps(document).encode()


def _coco_shape(label: Annotation, width: int, height: int) -> dict[str, object]:
    assert label.xyxy is not None
    left, top, right, bottom = boxes.scale(label.xyxy, width, height).tolist()
    bbox = [round(value, 3) for value in (left, top, right - left, bottom - top)]
    pieces = [] if label.outline_xy is None else [label.outline_xy * [width, height]]
    outlines = [piece.round(3).ravel().tolist() for piece in pieces]
    return {"bbox": bbox, "area": round(bbox[2] * bbox[3], 3), "segmentation": outlines}


def _voc(dataset: Dataset) -> Files:
    for split, folder in _splits(dataset):
        for photo, stem, name in _named(dataset, split):
            width, height, _ = size_and_orientation(photo.path)
            size = E.size(E.width(str(width)), E.height(str(height)), E.depth("3"))
            objects = (_voc_object(label, width, height) for label in photo.annotations)
            root = E.annotation(E.folder(split), E.filename(name), size, E.segmented("0"), *objects)
            yield f"{folder}{name}", photo.path.read_bytes()
            yield f"{folder}{stem}.xml", etree.tostring(root, encoding="utf-8", pretty_print=True)


def _voc_object(label: Annotation, width: int, height: int) -> object:
    assert label.xyxy is not None
    edges = boxes.scale(label.xyxy, width, height).round().astype(int)
    edges[:2] = np.minimum(edges[:2], [width - 1, height - 1])
    edges[2:] = np.maximum(edges[2:], edges[:2] + 1)  # VOC has whole pixels only
    box = E.bndbox(*(E(tag, str(edge)) for tag, edge in zip(EDGES, edges, strict=True)))
    flags = (E.pose("Unspecified"), E.truncated("0"), E.difficult("0"))
    return E.object(E.name(label.name), *flags, box)


def _folders(dataset: Dataset) -> Files:
    if len({_safe(name).casefold() for name in dataset.classes}) < len(dataset.classes):
        raise DatasetError("two classes would share a folder: rename one")
    for split, folder in _splits(dataset):
        for photo, _, name in _named(dataset, split):
            classes = {f"{_safe(label.name)}/" for label in photo.annotations}
            if len(classes) != bool(dataset.classes):
                raise DatasetError(
                    f"class folders need one class a photo, and {photo.name} has {len(classes)}:"
                    " use --format yolo, coco or voc"
                )
            yield f"{folder}{''.join(classes)}{name}", photo.path.read_bytes()
