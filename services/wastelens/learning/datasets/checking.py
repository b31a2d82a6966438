"""What `dataset check` reports."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np

from wastelens.learning.datasets.classes import as_category
from wastelens.learning.datasets.survey import Survey
from wastelens.learning.formats import SPLITS, Dataset, LabelledPhoto, Problem

UNSPLIT = "unsplit"
# COCO's limits for a box's area, in pixels.
_SIZES, _SIZE_LIMITS = ("small", "medium", "large"), (32**2, 96**2)
_FEW_LABELS = 10


def summary(surveyed: Survey) -> dict[str, Any]:
    dataset = surveyed.dataset
    splits = [split for split in (*SPLITS, "") if dataset.photos_in(split)]
    counts = {split or UNSPLIT: dataset.label_counts(split) for split in splits}
    split_of = {photo.name: photo.split for photo in dataset.photos}
    problems = sorted(
        dataset.problems + _remarks(surveyed), key=lambda problem: not problem.is_error
    )
    return {
        "format": dataset.format,
        "image_count": len(dataset.photos),
        "box_count": dataset.box_count,
        "background_count": sum(not photo.annotations for photo in dataset.photos),
        "splits": {split or UNSPLIT: len(dataset.photos_in(split)) for split in splits},
        "classes": {name: {s: c[name] for s, c in counts.items()} for name in dataset.classes},
        **_sizes(surveyed),
        "duplicate_group_count": len(surveyed.copies),
        "duplicates_across_splits": [
            group for group in surveyed.copies if len({split_of[name] for name in group}) > 1
        ],
        "error_count": len(dataset.errors),
        "problems": [asdict(problem) for problem in problems],
    }


def _sizes(surveyed: Survey) -> dict[str, Any]:
    shapes = sorted(((f.width, f.height) for f in surveyed.facts.values()), key=np.prod)
    areas = [
        (label.xyxy[2] - label.xyxy[0]) * (label.xyxy[3] - label.xyxy[1]) * f.width * f.height
        for photo in surveyed.dataset.photos
        if (f := surveyed.facts.get(photo.name))
        for label in photo.annotations
        if label.xyxy is not None
    ]
    counts = np.bincount(np.searchsorted(_SIZE_LIMITS, areas), minlength=3).tolist()
    picked = {"smallest": 0, "median": len(shapes) // 2, "largest": -1} if shapes else {}
    return {
        "image_sizes": {name: shapes[row] for name, row in picked.items()},
        "box_sizes": dict(zip(_SIZES, counts, strict=True)),
    }


def _remarks(surveyed: Survey) -> list[Problem]:
    dataset = surveyed.dataset
    found = [Problem(".", 0, remark) for remark in _class_remarks(dataset)]
    first_with: dict[bytes, LabelledPhoto] = {}
    for photo in dataset.photos:
        if facts := surveyed.facts.get(photo.name):
            first = first_with.setdefault(facts.sha256, photo)
            if {a.name for a in first.annotations} != {a.name for a in photo.annotations}:
                message = f"is the same file as {first.name}, with other labels"
                found.append(Problem(photo.name, 0, message, photo=photo.name))
    return found


def _class_remarks(dataset: Dataset) -> list[str]:
    counts = {split: dataset.label_counts(split) for split in (*SPLITS, "")}
    spellings = defaultdict(list)
    for name in dataset.classes:
        spellings[as_category(name)].append(name)
    remarks = [
        f"{' and '.join(names)} look like one class: merge them with --rename"
        for names in spellings.values()
        if len(names) > 1
    ]
    few = [n for n in dataset.classes if counts["train"][n] + counts[""][n] < _FEW_LABELS]
    if few and (counts["train"] or counts[""]):
        remarks.append(f"under {_FEW_LABELS} labels to learn from: {', '.join(few)}")
    unjudged = [name for name in counts["train"] if not counts["valid"][name]]
    if unjudged and dataset.photos_in("valid"):
        remarks.append(f"not in valid, so never judged: {', '.join(unjudged)}")
    return remarks
