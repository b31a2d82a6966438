"""Candidate items in one picture, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from wastelens.vision.arrays import Floats, Indices, Mask


def with_new_labels(probabilities: Floats, labels: Sequence[str]) -> Floats:
    """A copy with a column of zeros for each label added at the end."""
    return np.pad(probabilities, ((0, 0), (0, len(labels) - probabilities.shape[1])))


@dataclass(frozen=True)
class Detections:
    labels: tuple[str, ...]
    xyxy: Floats  # (n, 4)
    presence: Floats  # (n,): that a separate item is there
    probabilities: Floats  # (n, labels): what it is, if so

    def __len__(self) -> int:
        return len(self.presence)

    def __getitem__(self, rows: Indices | Mask | slice) -> Self:
        return type(self)(
            self.labels, self.xyxy[rows], self.presence[rows], self.probabilities[rows]
        )

    def __add__(self, other: Self) -> Self:
        return replace(
            self,
            xyxy=np.concatenate([self.xyxy, other.xyxy]),
            presence=np.concatenate([self.presence, other.presence]),
            probabilities=np.concatenate([self.probabilities, other.probabilities]),
        )

    @property
    def label_indices(self) -> Indices:
        return np.asarray(self.probabilities.argmax(1))

    @property
    def confidence(self) -> Floats:
        return np.asarray(self.presence * self.probabilities.max(1))

    def is_any_of(self, *labels: str) -> Mask:
        return np.array([label in labels for label in self.labels])[self.label_indices]

    def most_present(self, limit: int) -> Self:
        return self[np.argsort(-self.presence, kind="stable")[:limit]]
