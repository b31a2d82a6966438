"""Fine-tuning the later half of a backbone on whole photos of one item each."""

import copy
import logging
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from wastelens.learning.precision import avoid_slow_kernels, has_fast_bfloat16
from wastelens.learning.scene import Scene
from wastelens.learning.transforms import random_view, through_cheap_camera
from wastelens.training.backbones import Backbone
from wastelens.training.errors import TrainingError
from wastelens.vision.arrays import Pixels
from wastelens.vision.decoding import decode
from wastelens.vision.resizing import resized

_BATCH_SIZE = 16
_TRAINED_SHARE = 0.5
_HEAD_RATE, _TRANSFORMER_RATE, _CONVOLUTION_RATE = 1e-3, 6e-5, 4e-4

logger = logging.getLogger(__name__)


def varied_photo(path: Path, side: int, rng: Generator) -> Pixels:
    square = Scene(resized(decode(path.read_bytes(), side).pixels, side, side))
    return through_cheap_camera(
        random_view(square, side, rng.uniform(0.95, 1.25), rng), rng, 0.3
    ).pixels


def fine_tune(
    backbone: Backbone, photos: Sequence[tuple[Path, int]], side: int, epochs: int
) -> Backbone:
    """`photos` pairs each path with its class. The head used on the way is thrown away."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # In evaluation mode throughout: batches this small would spoil the norm layers' statistics.
    learner = copy.deepcopy(backbone).eval()
    width = learner(torch.zeros(1, side, side, 3)).shape[1]
    head = nn.Linear(width, 1 + max(label for _, label in photos))
    nn.init.zeros_(head.weight)
    network = nn.Sequential(learner, head).to(device)
    parameters = list(learner.parameters())
    for parameter in parameters[: int(len(parameters) * (1 - _TRAINED_SHARE))]:
        parameter.requires_grad_(False)
    avoid_slow_kernels(learner)
    rates = [_TRANSFORMER_RATE if learner.is_transformer else _CONVOLUTION_RATE, _HEAD_RATE]
    groups = [{"params": [p for p in part.parameters() if p.requires_grad]} for part in network]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    batch_count = math.ceil(len(photos) / _BATCH_SIZE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rates, epochs * batch_count + 1, pct_start=0.2
    )
    for epoch in range(1, epochs + 1):
        losses = []
        for batch in np.array_split(rng.permutation(len(photos)), batch_count):
            pixels = np.stack([varied_photo(photos[row][0], side, rng) for row in batch])
            labels = torch.tensor([photos[row][1] for row in batch], device=device)
            with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
                logits = network(torch.from_numpy(pixels).to(device))
            loss = nn.functional.cross_entropy(logits.float(), labels, label_smoothing=0.1)
            if not loss.isfinite():
                raise TrainingError(f"the loss is not finite in epoch {epoch}")
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            losses.append(loss.item())
        logger.info("epoch %d/%d  loss %.3f", epoch, epochs, np.mean(losses))
    backbone.load_state_dict(learner.state_dict())
    return backbone
