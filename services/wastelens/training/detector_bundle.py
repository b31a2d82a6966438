"""A training checkpoint to a detector bundle."""

import copy
from pathlib import Path

import onnx
import torch

from wastelens.learning.export import to_onnx, with_half_weights
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import STRIDES, Answers, Serving
from wastelens.training.parity import check_parity
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.training.unfolding import add_notes
from wastelens.vision.bundles import Bundle, DetectorRecord, Thresholds, version_of
from wastelens.vision.detector import NETWORK_FILE

_UNTUNED = Thresholds(item=0.3, hazard=0.25)
_LARGEST_LOOK = 1280


def untuned_record(recipe: DetectorRecipe, version: str, data: tuple[str, ...]) -> DetectorRecord:
    def side(zoom: float) -> int:
        wanted = max(recipe.input_side, min(zoom * recipe.input_side, _LARGEST_LOOK))
        return round(wanted / STRIDES[-1]) * STRIDES[-1]

    return DetectorRecord(
        version=version,
        labels=recipe.labels,
        data=data,
        long_side=recipe.input_side,
        mirrored_long_side=side(1.3),
        closer_long_side=side(2),
        closest_long_side=side(2.8),
        side_multiple=STRIDES[-1],
        fast=_UNTUNED,
        accurate=_UNTUNED,
    )


def export_detector(
    checkpoint: Path, folder: Path, data: tuple[str, ...]
) -> Bundle[DetectorRecord]:
    """Write the running average of the weights, with thresholds that are yet to be tuned."""
    saved = Saved.read(checkpoint)
    recipe, network = saved.recipe, saved.network()
    network.fuse()
    example = torch.zeros(1, recipe.input_side, recipe.input_side, 3, dtype=torch.uint8)
    model = to_onnx(Serving(network), example, "pixels", Answers._fields, (0, 1, 2), (0, 1))
    add_notes(model, recipe.design, network)
    folder.mkdir(parents=True, exist_ok=True)
    unfused, path = saved.network(), folder / NETWORK_FILE
    try:
        onnx.save(with_half_weights(copy.deepcopy(model)), path)
        check_parity(unfused, path, recipe.input_side)
    except TrainingError:  # a deep network that has seen little can magnify FP16's rounding
        onnx.save(model, path)
        check_parity(unfused, path, recipe.input_side)
    bundle = Bundle(folder, untuned_record(recipe, version_of("detector", folder), data))
    bundle.save_record()
    return bundle
