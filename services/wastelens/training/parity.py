"""Whether an ONNX file answers as the network that it stands for."""

from pathlib import Path

import numpy as np
import torch

from wastelens.learning.batteries import render_battery
from wastelens.learning.pasting import paste
from wastelens.learning.scene import Scene
from wastelens.learning.surfaces import draw_surface
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import STRIDES, Network, Serving
from wastelens.vision.backends import OnnxNetwork

_PICTURES = 5
_LIKELIEST = 10
# Of a chance, or of the picture's side for a box. FP16 weights account for about a tenth of it.
_TOLERANCE = 0.03


def check_parity(network: Network, model: Path, side: int) -> None:
    """On drawn scenes, of another shape than the one that was traced."""
    exported, gaps = OnnxNetwork(model), []
    for seed in range(_PICTURES):
        rng = np.random.default_rng(seed)
        ground = Scene(draw_surface(side + STRIDES[-1], rng)[:side])
        pixels = paste(ground, [render_battery(rng)], [side / 2], rng).pixels
        with torch.no_grad():
            answers = Serving(network.eval())(torch.tensor(pixels[None]))
        xyxy, presence, categories = (
            np.abs(ours[0].numpy() - theirs)
            for ours, theirs in zip(answers, exported.run(pixels), strict=True)
        )
        seen = answers.presence[0].topk(_LIKELIEST).indices.numpy()
        gaps.append(np.max([presence.max(), xyxy[seen].max() / side, categories[seen].max()]))
    # The median, since rounding may tip a picture over one of MRS-YOLO's cutting thresholds.
    if not (gap := np.median(gaps)) <= _TOLERANCE:
        raise TrainingError(
            f"the ONNX file's answers differ from the network's by {gap:.3f}:"
            f" expected at most {_TOLERANCE}"
        )
