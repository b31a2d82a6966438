"""Running a bundle's network."""

from pathlib import Path

import onnxruntime

from wastelens.vision.arrays import Floats, Pixels


class OnnxNetwork:
    """Runs on the calling thread alone: whole pictures share cores better than layers do."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is kept for each input shape, and cameras come in many.
        options.enable_mem_pattern = False
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, pixels: Pixels) -> list[Floats]:
        """The outputs for one picture."""
        return [output[0] for output in self._session.run(None, {"pixels": pixels[None]})]
