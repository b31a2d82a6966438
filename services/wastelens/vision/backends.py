"""Running a bundle's network."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import onnxruntime

from wastelens.vision.arrays import Floats, Pixels


class Network(Protocol):
    def run(self, pixels: Pixels) -> list[Floats]:
        """The outputs for one picture."""

    def check(self) -> None:
        """Returns once the network can run, or raises why it cannot."""

    def retire(self) -> None:
        """Give up what it holds outside this process."""


NetworkLoader = Callable[[Path], Network]


class OnnxNetwork:
    """Runs on the calling thread alone: whole pictures share cores better than layers do."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is kept for each input shape, and cameras come in many.
        options.enable_mem_pattern = False
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, pixels: Pixels) -> list[Floats]:
        return [output[0] for output in self.session.run(None, {"pixels": pixels[None]})]

    def check(self) -> None:
        pass

    def retire(self) -> None:
        pass
