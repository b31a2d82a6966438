"""Smaller detectors, each refused if it finds noticeably less."""

import shutil
from pathlib import Path

from wastelens.training.errors import TrainingError
from wastelens.training.photos import Photos
from wastelens.training.quantising import quantise
from wastelens.training.validation import map50, spread
from wastelens.vision.bundles import Bundle, DetectorRecord, version_of
from wastelens.vision.decoding import decode
from wastelens.vision.detector import NETWORK_FILE, Detector
from wastelens.vision.resizing import fitted

MAX_MAP50_DROP = 1.0
# Of the convolutions, the share that stays in floating point: the least that holds the score.
_FLOAT_SHARES = (0.1, 0.25, 0.5)
_CALIBRATION_PHOTOS = 64


def in_int8(parent: Bundle[DetectorRecord], photos: Photos, folder: Path) -> Bundle[DetectorRecord]:
    """With the parent's thresholds, which are yet to be tuned again."""
    record = parent.record
    pictures = [
        fitted(
            decode(p.path.read_bytes(), record.long_side).pixels,
            record.long_side,
            record.side_multiple,
        )
        for p in spread(photos.train, _CALIBRATION_PHOTOS)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    before = map50(Detector(parent), photos.valid)
    for float_share in _FLOAT_SHARES:
        quantise(parent.folder / NETWORK_FILE, folder / NETWORK_FILE, pictures, float_share)
        after = map50(Detector(Bundle(folder, record)), photos.valid)
        if before - after <= MAX_MAP50_DROP:
            break
    _judge("INT8", before, after, folder)
    return Bundle(folder, record.model_copy(update={"version": version_of("detector", folder)}))


def keep_if_as_good(
    pruned: Bundle[DetectorRecord], parent: Bundle[DetectorRecord], photos: Photos
) -> None:
    before, after = (map50(Detector(bundle), photos.valid) for bundle in (parent, pruned))
    _judge("pruning", before, after, pruned.folder)


def _judge(change: str, before: float, after: float, folder: Path) -> None:
    if before - after > MAX_MAP50_DROP:
        shutil.rmtree(folder)
        raise TrainingError(
            f"refused: {change} takes mAP50 on valid from {before:.1f} to {after:.1f},"
            f" and it may drop by {MAX_MAP50_DROP:g} point at most"
        )
