"""Data set formats, transforms, pasting, scores and checkpoints."""

import wastelens.vision  # noqa: F401 - before ONNX Runtime, to switch its telemetry off
