"""Decoding, boxes, categories, model bundles and inference back ends."""

import os

# By default both runtimes report to their makers, from the moment they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
