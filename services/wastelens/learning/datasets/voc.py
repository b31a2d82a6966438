"""Reading Pascal VOC: an XML file of boxes for each photo."""

from functools import partial
from typing import Any

import numpy as np
from lxml import etree

from wastelens.learning.datasets import sidecars
from wastelens.learning.datasets.labels import Frame, annotation, class_name, numbers
from wastelens.learning.datasets.tree import File, Tree
from wastelens.learning.formats import Annotation, Dataset, DatasetError

EDGES = ("xmin", "ymin", "xmax", "ymax")
_MAX_BYTES = 16 * 2**20


def label_files(tree: Tree) -> list[tuple[File, list[File]]]:
    """The file's own name counts first: <filename> goes stale when photos are renamed."""
    found = []
    for file in tree.texts("xml"):
        pictures = tree.partners(file)
        if len(pictures) != 1:
            try:
                root = _parse(file)
            except DatasetError:
                root = None
            if root is None and not pictures:
                continue
            stated = tree.named(root.findtext("filename", ""), file) if root is not None else []
            pictures = [p for p in stated if p in pictures or not pictures] or pictures
        found.append((file, pictures))
    return found


def read(tree: Tree, chosen: File | None = None) -> Dataset:
    labels = sidecars.paired(tree, label_files(tree))
    splits = sidecars.splits_of(tree, sidecars.listed_splits(tree))
    photos = sidecars.labelled_photos(tree, labels, splits, partial(_read_labels, tree))
    classes = sorted({label.name for photo in photos for label in photo.annotations})
    return Dataset("voc", tuple(classes), photos, tree.problems)


def _parse(file: File) -> Any:
    if file.path.stat().st_size > _MAX_BYTES:
        raise DatasetError(f"too large: the limit is {_MAX_BYTES // 2**20} MB")
    data = file.path.read_bytes().lstrip()
    try:
        root = etree.fromstring(data or b"<annotation/>", etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError as error:
        raise DatasetError(f"not XML: {error.msg}") from None
    if root.tag != "annotation":
        raise DatasetError(f"expected <annotation>, got <{root.tag[:80]}>")
    return root


def _read_labels(tree: Tree, label: File, picture: File) -> list[Annotation]:
    root = _parse(label)
    size = [root.findtext(f"size/{side}", "").strip() or 0 for side in ("width", "height")]
    frame, annotations = Frame.of(picture, *numbers(size)), []
    for item in root.iterfind("object"):
        try:
            edges = [item.findtext(f"bndbox/{edge}") for edge in EDGES]
            if None in edges:
                raise DatasetError(f"the object has no <bndbox> with <{EDGES[edges.index(None)]}>")
            corners = np.array(numbers(edges), np.float32).reshape(2, 2)
            found, remark = annotation(class_name(item.findtext("name", "")), frame.shares(corners))
        except DatasetError as error:
            tree.error(label, item.sourceline, str(error), picture)
            continue
        annotations.append(found)
        if remark:
            tree.warn(label, item.sourceline, remark)
    return annotations
