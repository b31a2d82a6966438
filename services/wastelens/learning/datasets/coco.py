"""Reading COCO: a JSON file of images, categories and annotations, often one for each split."""

import json
import re
import sys
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wastelens.learning.datasets.labels import Frame, annotation, class_name, numbers
from wastelens.learning.datasets.tree import File, Tree, split_named
from wastelens.learning.formats import Annotation, Dataset, DatasetError, LabelledPhoto
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats

_MAX_BYTES = 2**30
_TASKS_WITHOUT_ITEMS = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


@dataclass(slots=True)
class _Entry:
    """An annotation, at a fraction of the memory that it takes as lists and a dict."""

    image_id: str
    category_id: str
    bbox: Any
    outline_xy: Floats | None
    one_piece: bool
    crowd: bool


def _id_text(value: object) -> str:
    """7, 7.0 and "7" are one id."""
    return sys.intern(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def json_text(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise DatasetError("not UTF-8 text: save it as UTF-8") from None


def _compact(entry: dict[str, Any]) -> Any:
    if "image_id" not in entry:
        return entry
    pieces, outline = entry.get("segmentation"), None
    with suppress(TypeError, ValueError, OverflowError):  # a mask, not polygons: the box will do
        outline = np.concatenate([np.array(piece, np.float32).reshape(-1, 2) for piece in pieces])  # type: ignore[union-attr]
    usable = outline is not None and len(outline) > 2 and np.isfinite(outline).all()
    return _Entry(
        _id_text(entry["image_id"]),
        _id_text(entry.get("category_id")),
        entry.get("bbox"),
        outline if usable else None,
        bool(usable) and len(pieces or ()) == 1,
        entry.get("iscrowd") in (1, "1"),
    )


def documents(tree: Tree, chosen: File | None = None) -> dict[File, dict[str, Any]]:
    found = {}
    for file in [chosen] if chosen else tree.texts("json"):
        if not chosen and (tree.partners(file) or file.stem.startswith(_TASKS_WITHOUT_ITEMS)):
            continue
        try:
            if file.path.stat().st_size > _MAX_BYTES:
                raise DatasetError("too large: the limit is 1 GB")
            document = json.loads(json_text(file.path.read_bytes()), object_hook=_compact)
        except DatasetError as error:
            raise DatasetError(f"{file.name}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise DatasetError(f"{file.name}: not JSON: {error}") from None
        if isinstance(document, dict) and {"images", "categories"} <= document.keys():
            found[file] = document
    return found


def read(tree: Tree, found: dict[File, dict[str, Any]]) -> Dataset:
    if not found:
        raise DatasetError("expected a COCO file, with `images`, `categories` and `annotations`")
    photos: dict[str, LabelledPhoto] = {}
    names: list[tuple[str, str]] = []
    # A file of all photos may lie beside the files of each split.
    for file in sorted(found, key=lambda file: not _split(file)):
        try:
            categories = _categories(found[file])
            own = _photos(tree, file, found.pop(file), categories)
        except (KeyError, TypeError, AttributeError, DatasetError) as error:
            why = f"an entry has no {error}" if isinstance(error, KeyError) else error
            raise DatasetError(f"{file.name}: not as COCO has it: {why}") from None
        names += categories.items()
        if repeated := sum(photos.setdefault(photo.name, photo) is not photo for photo in own):
            tree.warn(file, 0, f"{repeated} photos were listed before, and keep those labels")
    tree.pass_over(photos, "no COCO file lists them")
    ids = {int(number): name for number, name in names if number.isdecimal()}
    agreed = len(ids) == len(set(names))
    classes = tuple(dict.fromkeys(name for _, name in names))
    return Dataset("coco", classes, list(photos.values()), tree.problems, ids if agreed else {})


def _split(file: File) -> str:
    return split_named([*file.folder, *re.split(r"[\W_]+", file.stem)])


def _categories(document: dict[str, Any]) -> dict[str, str]:
    used = {getattr(entry, "category_id", None) for entry in document.get("annotations") or []}
    # Roboflow adds the project itself, as an unused category above all others.
    above = {
        c.get("supercategory")
        for c in document["categories"]
        if c.get("supercategory") != c["name"]
    }
    names: dict[str, str] = {}
    for category in document["categories"]:
        number, name = _id_text(category["id"]), category["name"]
        name = class_name(str(name) if isinstance(name, int) else name)
        if (number in used or name not in above) and names.setdefault(number, name) != name:
            raise DatasetError(f"the category id {number} is both {names[number]} and {name}")
    return names


def _photos(
    tree: Tree, file: File, document: dict[str, Any], categories: dict[str, str]
) -> list[LabelledPhoto]:
    entries = defaultdict(list)
    id_counts = Counter(_id_text(image["id"]) for image in document["images"])
    for index, entry in enumerate(document.get("annotations") or []):
        if isinstance(entry, _Entry) and entry.image_id in id_counts:
            entries[entry.image_id].append((index, entry))
        else:
            tree.error(file, 0, f"annotations[{index}]: its image_id is that of no image")
    photos, split = [], _split(file)
    for index, image in enumerate(document["images"]):
        image_id, name = _id_text(image["id"]), str(image["file_name"])
        pictures = tree.named(name, file, split)
        if len(pictures) != 1:
            count = "no photo is" if not pictures else f"{len(pictures)} photos are"
            tree.error(file, 0, f"images[{index}]: {count} named {name[:200]!r}")
            continue
        (picture,) = pictures
        number = int(image_id) if re.fullmatch(r"\d{1,18}", image_id) else None
        photo = LabelledPhoto(picture.path, (), split or picture.split, picture.name, (), number)
        try:
            if id_counts[image_id] > 1:
                raise DatasetError(f"several images have the id {image_id[:40]}")
            frame = Frame.of(picture, *numbers([image.get(s) or 0 for s in ("width", "height")]))
        except ValueError as error:
            tree.error(file, 0, f"images[{index}]: {error}", picture)
            photos.append(photo)
            continue
        items: list[Annotation] = []
        crowds: list[Annotation] = []
        for place, entry in entries.pop(image_id, []):
            try:
                label, remark = _label(entry, frame, categories)
            except DatasetError as error:
                tree.error(file, 0, f"annotations[{place}]: {error}", picture)
                continue
            (crowds if entry.crowd else items).append(label)
            if remark:
                tree.warn(file, 0, f"annotations[{place}]: {remark}")
        photos.append(replace(photo, annotations=tuple(items), crowds=tuple(crowds)))
    return photos


def _label(entry: _Entry, frame: Frame, categories: dict[str, str]) -> tuple[Annotation, str]:
    if entry.category_id not in categories:
        raise DatasetError(f"there is no category {entry.category_id[:40]}")
    if isinstance(entry.bbox, list) and len(entry.bbox) == 4:
        left, top, width, height = numbers(entry.bbox)
        corners = np.array([[left, top], [left + width, top + height]], np.float32)
    elif not entry.bbox and entry.outline_xy is not None:
        corners = boxes.around(entry.outline_xy).reshape(2, 2)
    else:
        raise DatasetError("expected a bbox of 4 numbers: left, top, width, height")
    label, remark = annotation(categories[entry.category_id], frame.shares(corners))
    if entry.one_piece and entry.outline_xy is not None:
        label = replace(label, outline_xy=frame.shares(entry.outline_xy).clip(0, 1))
    return label, remark
