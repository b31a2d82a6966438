"""Crops to cached features, through the very ONNX networks that will serve."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator

from wastelens.learning.crops import Crop
from wastelens.vision.arrays import Floats, Indices, Mask
from wastelens.vision.backends import OnnxNetwork
from wastelens.vision.categories import GRADES
from wastelens.vision.resizing import resized

GRADE_PAIRS = tuple((category, grade) for category, grades in GRADES.items() for grade in grades)
CropJob = Callable[[Generator], Iterable[Crop]]


@dataclass(frozen=True)
class Features:
    """A row for each crop."""

    vectors: Floats  # the members' features side by side
    categories: Mask  # (n, labels): those that the item may be
    grades: Mask  # (n, GRADE_PAIRS)
    photos: Indices  # paths, as strings
    annotations: Indices

    def __getitem__(self, rows: Indices | Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(cls))
        )


class Extractor:
    def __init__(
        self, networks: Sequence[tuple[Path, int]], labels: Sequence[str], cache: Path, cores: int
    ) -> None:
        """`networks` pairs each ONNX backbone with its input side."""
        self._networks = [(OnnxNetwork(path), side) for path, side in networks]
        self._labels, self._cache, self._cores = labels, cache, cores
        widths = [len(vector) for vector in self._vectors(np.zeros((1, 1, 3), np.uint8))]
        ends = np.cumsum(widths).tolist()
        self.columns = [slice(end - width, end) for width, end in zip(widths, ends, strict=True)]

    def cached(self, name: str, jobs: Callable[[], Sequence[CropJob]]) -> Features:
        path = self._cache / f"{name}.npz"
        if not path.exists():
            work = jobs()
            rngs = np.random.default_rng(list(name.encode())).spawn(len(work))
            with ThreadPoolExecutor(self._cores) as pool:
                rows = [row for rows in pool.map(self._rows, work, rngs) for row in rows]
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, *(np.array(column) for column in zip(*rows, strict=True)))
            partial.replace(path)
        with np.load(path) as file:
            return Features(*file.values())

    def _vectors(self, pixels: Floats) -> list[Floats]:
        return [network.run(resized(pixels, side, side))[0] for network, side in self._networks]

    def _rows(self, job: CropJob, rng: Generator) -> list[tuple[object, ...]]:
        return [
            (
                np.concatenate(self._vectors(crop.pixels)),
                [label in crop.categories for label in self._labels],
                [kind in crop.categories and grade == crop.grade for kind, grade in GRADE_PAIRS],
                crop.photo,
                crop.annotation,
            )
            for crop in job(rng)
        ]
