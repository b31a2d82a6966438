"""A detector's mAP50 on labelled photos, with the merging that serving does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.scores import Boxes, mean_ap50
from wastelens.training.detector_bundle import untuned_record
from wastelens.training.networks.base import Network, Serving
from wastelens.training.recipe import DetectorRecipe
from wastelens.vision import boxes
from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.bundles import Bundle
from wastelens.vision.decoding import Picture, decode
from wastelens.vision.detector import Detector


def truth_of(photo: LabelledPhoto, picture: Picture) -> Boxes:
    xyxy = np.array([one.xyxy for one in photo.annotations], np.float32).reshape(-1, 4)
    names = [one.name for one in photo.annotations]
    return Boxes(boxes.scale(xyxy, picture.width, picture.height), names, np.ones(len(xyxy)))


def spread(photos: Sequence[LabelledPhoto], limit: int) -> list[LabelledPhoto]:
    """At most `limit` photos, from all over the list."""
    count = min(limit, len(photos))
    return [photos[index * len(photos) // count] for index in range(count)]


def map50(detector: Detector, photos: Sequence[LabelledPhoto]) -> float:
    """In the `fast` profile."""
    truth, found = [], []
    for photo in photos:
        picture = decode(photo.path.read_bytes(), detector.record.fast_side)
        truth.append(truth_of(photo, picture))
        found.append(Boxes.of(detector.find(picture)))
    return mean_ap50(truth, found)


class _Live:
    def __init__(self, network: Network) -> None:
        self._network, self._device = Serving(network), next(network.parameters()).device

    @torch.no_grad()
    def run(self, pixels: Pixels) -> list[Floats]:
        answers = self._network(torch.tensor(pixels[None], device=self._device))
        return [output[0].cpu().numpy() for output in answers]

    def check(self) -> None:
        pass

    def retire(self) -> None:
        pass


def unexported(network: Network, recipe: DetectorRecipe) -> Detector:
    return Detector(Bundle(Path(), untuned_record(recipe, "", ())), lambda _: _Live(network))
