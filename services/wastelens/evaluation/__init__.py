"""Scores, comparisons and reports for models on labelled photos."""

import wastelens.vision  # noqa: F401 - before ONNX Runtime, to switch its telemetry off
