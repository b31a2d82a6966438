"""Softer, cleaner labels for the detector, from a classifier that has not seen the photo."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from wastelens.learning.stock import Stock
from wastelens.training.features import Features
from wastelens.training.heads import train_head
from wastelens.vision.arrays import Floats
from wastelens.vision.categories import DEFAULT_CATEGORIES

_FOLDS = 3
_TEACHER_SHARE = 0.3


def soften(allowed: Floats, teacher: Floats) -> Floats:
    """The teacher settles a label that leaves the material open, and tempers a doubtful one."""
    teacher = (teacher + 1e-6) / (teacher + 1e-6).sum()
    settled = allowed * teacher / (allowed @ teacher)
    return np.asarray((1 - _TEACHER_SHARE) * settled + _TEACHER_SHARE * teacher, np.float32)


def with_soft_labels(stocks: Sequence[Stock], features: Features, columns: slice) -> list[Stock]:
    folds = np.array([zlib.crc32(Path(photo).name.encode()) % _FOLDS for photo in features.photos])
    real = features.annotations >= 0
    opinions: dict[tuple[str, int], Floats] = {}
    for fold in range(_FOLDS):
        held_out = real & (folds == fold)
        judged = features[held_out]
        chances = train_head(features[~held_out], columns).answer(judged.vectors[:, columns])[1]
        keys = zip(judged.photos.tolist(), judged.annotations.tolist(), strict=True)
        opinions.update(zip(keys, chances[:, : len(DEFAULT_CATEGORIES)], strict=True))
    return [replace(stock, soft_labels=_soft_labels(stock, opinions)) for stock in stocks]


def _soft_labels(stock: Stock, opinions: dict[tuple[str, int], Floats]) -> dict[Path, Floats]:
    labels = {}
    for photo in stock.photos:
        rows = [
            stock.source.possible_categories(annotation.name) for annotation in photo.annotations
        ]
        for index, allowed in enumerate(rows):
            if (teacher := opinions.get((str(photo.path), index))) is not None:
                rows[index] = soften(allowed, teacher)
        if rows:
            labels[photo.path] = np.stack(rows)
    return labels
