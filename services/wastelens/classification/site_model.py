"""The stored form of a taught model: NumPy arrays in a zip, with no pickles."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from wastelens.classification.adapter import Adapter
from wastelens.classification.examples import Example

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SiteModel:
    # The shipped ensemble that the features belong to.
    ensemble_version: str
    examples: list[Example]
    adapter: Adapter

    def to_bytes(self) -> bytes:
        views = [view for example in self.examples for view in example.views]
        buffer = io.BytesIO()
        np.savez(
            buffer,
            format_version=_FORMAT_VERSION,
            ensemble_version=self.ensemble_version,
            categories=[example.category for example in self.examples],
            views=np.frombuffer(b"".join(views), np.uint8),
            view_ends=np.cumsum([len(view) for view in views]),
            probabilities=np.stack([example.probabilities for example in self.examples]),
            labels=self.adapter.labels,
            # The examples' features are its first rows.
            support=self.adapter.support.astype(np.float16),
            taught=self.adapter.taught,
            whether=self.adapter.whether,
            which=self.adapter.which,
        )
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as file:
            if file["format_version"] != _FORMAT_VERSION:
                raise ValueError(f"{path} has format {file['format_version']}: upgrade wastelens")
            support, probabilities = file["support"].astype(np.float32), file["probabilities"]
            views = [part.tobytes() for part in np.split(file["views"], file["view_ends"][:-1])]
            examples = []
            for index, category in enumerate(file["categories"].tolist()):
                rows = slice(index * probabilities.shape[1], (index + 1) * probabilities.shape[1])
                examples.append(
                    Example(category, "", tuple(views[rows]), support[rows], probabilities[index])
                )
            adapter = Adapter(
                tuple(file["labels"].tolist()),
                file["taught"],
                support,
                file["whether"],
                file["which"],
            )
            return cls(str(file["ensemble_version"]), examples, adapter)
