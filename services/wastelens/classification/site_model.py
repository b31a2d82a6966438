"""The stored form of a taught model: NumPy arrays in a zip, with no pickles."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from wastelens.classification.adapter import Adapter
from wastelens.classification.examples import Example
from wastelens.vision import taught_photos

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class SiteModel:
    # The shipped ensemble that the features belong to.
    ensemble_version: str
    examples: list[Example]
    adapter: Adapter

    def to_bytes(self) -> bytes:
        photos = [(example.picture_id, example.views) for example in self.examples]
        buffer = io.BytesIO()
        np.savez(
            buffer,
            format_version=_FORMAT_VERSION,
            ensemble_version=self.ensemble_version,
            categories=[example.category for example in self.examples],
            **taught_photos.to_arrays(photos),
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
            photos, examples = taught_photos.from_arrays(file), []
            for index, category in enumerate(file["categories"].tolist()):
                picture_id, views = photos[index]
                features = support[index * len(views) : (index + 1) * len(views)]
                if all(views):  # else it has been erased
                    examples.append(
                        Example(category, "", picture_id, views, features, probabilities[index])
                    )
            adapter = Adapter(
                tuple(file["labels"].tolist()),
                file["taught"],
                support,
                file["whether"],
                file["which"],
            )
            return cls(str(file["ensemble_version"]), examples, adapter)
