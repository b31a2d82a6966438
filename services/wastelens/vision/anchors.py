"""Examples of each shipped category, which keep a taught model from forgetting them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from wastelens.vision.arrays import Floats, Indices

_FILE = "anchors.npz"


@dataclass(frozen=True)
class Anchors:
    features: Floats  # (n, features)
    probabilities: Floats  # (n, labels): the ensemble's answers
    truth: Indices  # (n,)

    @classmethod
    def load(cls, bundle_folder: Path) -> Self:
        with np.load(bundle_folder / _FILE) as file:
            return cls(file["features"].astype(np.float32), file["probabilities"], file["truth"])

    def save(self, bundle_folder: Path) -> None:
        np.savez_compressed(
            bundle_folder / _FILE,
            features=self.features.astype(np.float16),
            probabilities=self.probabilities.astype(np.float32),
            truth=self.truth,
        )
