"""FID and Inception Score. It runs as a process of its own, which keeps torch out of the server."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.inception import InceptionScore

from wastelens.evaluation.realism import INCEPTION_WEIGHTS
from wastelens.runtime.children import join_parent
from wastelens.vision.arrays import Pixels

_BATCH_SIZE = 16


class _AlreadyFeatures(nn.Identity):
    """Both metrics share one pass through the network."""

    num_features = 2048


@torch.no_grad()
def _features_and_logits(network: Any, pictures: Pixels) -> tuple[Tensor, Tensor]:
    settings, device = network.pretrained_cfg, network.fc.weight.device
    mean, std = (torch.tensor(settings[name], device=device) for name in ("mean", "std"))
    features = []
    for batch in torch.from_numpy(pictures).split(_BATCH_SIZE):  # type: ignore[no-untyped-call]
        values = ((batch.to(device) / 255 - mean) / std).permute(0, 3, 1, 2)
        values = nn.functional.interpolate(values, settings["input_size"][1:], mode="bilinear")
        features.append(network.forward_head(network.forward_features(values), pre_logits=True))
    return torch.cat(features).cpu(), network.fc(torch.cat(features)).cpu()


def scores_of(real: Pixels, others: Sequence[Pixels]) -> list[dict[str, float]]:
    network = timm.create_model(INCEPTION_WEIGHTS, pretrained=True).eval()
    network.to("cuda" if torch.cuda.is_available() else "cpu")
    distance = FrechetInceptionDistance(_AlreadyFeatures(), reset_real_features=False)
    distance.update(_features_and_logits(network, real)[0], real=True)
    scores = []
    for pictures in others:
        features, logits = _features_and_logits(network, pictures)
        distance.reset()
        distance.update(features, real=False)
        variety = InceptionScore(_AlreadyFeatures(), splits=1)
        variety.update(logits)
        scores.append(
            {"fid": float(distance.compute()), "inception_score": float(variety.compute()[0])}
        )
    return scores


if __name__ == "__main__":
    order, send = join_parent()
    torch.set_num_threads(order["cores"])
    # Both are about InceptionScore's use on far more pictures: its buffer, and its splits' spread.
    warnings.filterwarnings("ignore", module="torchmetrics")
    with np.load(order["path"]) as file:
        reference, *compared = file.values()
    send(scores_of(reference, compared))
