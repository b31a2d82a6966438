"""Running a GAN's bundle."""

from pathlib import Path

import numpy as np

from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.backends import OnnxNetwork
from wastelens.vision.bundles import GanRecord, load_bundle

GENERATOR_FILE = "generator.onnx"
SIDE = 128


class Generator:
    def __init__(self, folder: Path) -> None:
        self.record = load_bundle(folder, GanRecord).record
        self._session = OnnxNetwork(folder / GENERATOR_FILE).session

    def draw(self, latent: Floats, label: str | None) -> Pixels:
        """`label` is None for a GAN that draws whole scenes."""
        code = np.concatenate([latent, [name == label for name in self.record.labels]])
        pixels: Pixels = self._session.run(None, {"code": code[None].astype(np.float32)})[0][0]
        return pixels
