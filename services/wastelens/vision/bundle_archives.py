"""A bundle as a zip, and proof that it runs before any replica is given it."""

import json
import re
import tempfile
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from wastelens.vision.anchors import Anchors
from wastelens.vision.bundles import (
    RECORD_FILE,
    ClassifierRecord,
    DetectorRecord,
    GanRecord,
    load_bundle,
)
from wastelens.vision.calibration import load_calibration
from wastelens.vision.decoding import Picture
from wastelens.vision.detector import Detector
from wastelens.vision.ensemble import Ensemble
from wastelens.vision.generator import Generator

MAX_BUNDLE_BYTES = 2**30
_MAX_FILES = 64
_PLAIN_NAME = re.compile(r"\w[\w.+-]{0,199}")


def checked_record(archive: IO[bytes]) -> DetectorRecord | ClassifierRecord | GanRecord:
    try:
        with zipfile.ZipFile(archive) as files, tempfile.TemporaryDirectory() as folder:
            _check_entries(files.infolist())
            files.extractall(folder)
            return _tried(Path(folder))
    except FileNotFoundError as error:
        raise ValueError(f"not a whole bundle: it has no {Path(error.filename).name}") from None
    except OSError:
        raise
    except Exception as error:  # zip, JSON, protobuf and ONNX Runtime each have their own
        raise ValueError(f"not a usable bundle: {str(error)[:300]}") from None


def _check_entries(entries: list[zipfile.ZipInfo]) -> None:
    if len(entries) > _MAX_FILES or sum(entry.file_size for entry in entries) > MAX_BUNDLE_BYTES:
        raise ValueError(f"the limits are {_MAX_FILES} files and {MAX_BUNDLE_BYTES // 2**20} MB")
    for entry in entries:
        if not _PLAIN_NAME.fullmatch(entry.filename):
            raise ValueError(f"expected files in no folder, got {entry.filename!r}")


def _tried(folder: Path) -> DetectorRecord | ClassifierRecord | GanRecord:
    noise = np.random.default_rng(0).integers(0, 256, (256, 320, 3), np.uint8)
    kind = json.loads((folder / RECORD_FILE).read_bytes()).get("kind")
    if kind == "gan":
        gan = Generator(folder)
        gan.draw(np.zeros(gan.record.latent_size), None)
        return gan.record
    if kind == "classifier":
        bundle = load_bundle(folder, ClassifierRecord)
        if odd := [m.name for m in bundle.record.members if not _PLAIN_NAME.fullmatch(m.name)]:
            raise ValueError(f"expected a plain name for a member, got {odd[0]!r}")
        Anchors.load(folder)
        if len(Ensemble(bundle).judge(noise).probabilities) != len(bundle.record.labels):
            raise ValueError("the networks and the record differ in their number of labels")
        return bundle.record
    detector = Detector(load_bundle(folder, DetectorRecord))
    for profile in ("fast", "accurate"):
        load_calibration(folder, profile)
    if detector.networks[0].run(noise)[-1].shape[1] != len(detector.record.labels):
        raise ValueError("the network and the record differ in their number of labels")
    detector.find_closely(Picture(noise, 320, 256))
    return detector.record
