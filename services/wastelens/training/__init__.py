"""Networks, losses, the training loop and export. Needs the `train` extra."""

import wastelens.vision  # noqa: F401 - before ONNX Runtime, to switch its telemetry off
