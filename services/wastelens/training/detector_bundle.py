"""A training checkpoint to a detector bundle."""

from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from wastelens.learning.checkpoints import load_checkpoint
from wastelens.training.export import to_onnx, with_half_weights
from wastelens.training.network import STRIDES, DetectorNetwork
from wastelens.training.recipe import DetectorRecipe
from wastelens.vision.bundles import Bundle, DetectorRecord, Thresholds, version_of
from wastelens.vision.categories import DEFAULT_CATEGORIES
from wastelens.vision.detector import NETWORK_FILE

_UNTUNED = Thresholds(item=0.3, hazard=0.25)


class _Serving(nn.Module):
    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        cells = self.network(pixels)
        return cells.xyxy, cells.presence_logits.sigmoid(), cells.category_logits.softmax(-1)


def export_detector(
    checkpoint: Path, folder: Path, data: tuple[str, ...]
) -> Bundle[DetectorRecord]:
    """Write the running average of the weights, with thresholds that are yet to be tuned."""
    groups, notes = load_checkpoint(checkpoint)
    recipe = DetectorRecipe.model_validate_json(notes["recipe"])
    network = DetectorNetwork(recipe.backbone, len(DEFAULT_CATEGORIES), pretrained=False)
    network.load_state_dict({name: torch.from_numpy(v) for name, v in groups["average"].items()})
    example = torch.zeros(1, recipe.input_side, recipe.input_side, 3, dtype=torch.uint8)
    outputs = ["xyxy", "presence", "categories"]
    model = to_onnx(_Serving(network), example, "pixels", outputs, free_axes=(0, 1, 2))
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(with_half_weights(model), folder / NETWORK_FILE)
    record = DetectorRecord(
        version=version_of("detector", folder),
        labels=DEFAULT_CATEGORIES,
        data=data,
        long_side=recipe.input_side,
        mirrored_long_side=416,
        closer_long_side=640,
        closest_long_side=896,
        side_multiple=STRIDES[-1],
        fast=_UNTUNED,
        accurate=_UNTUNED,
    )
    bundle = Bundle(folder, record)
    bundle.save_record()
    return bundle
