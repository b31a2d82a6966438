"""How near GANs' samples come to real photos, beside how near other real photos come."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from wastelens.learning.environment import TRAINING_ENVIRONMENT, require_train_extra
from wastelens.learning.formats import DatasetError, LabelledPhoto
from wastelens.runtime.children import started
from wastelens.v1.evaluation_pb2 import Realism
from wastelens.vision.arrays import Pixels
from wastelens.vision.decoding import decode
from wastelens.vision.generator import SIDE, Generator
from wastelens.vision.resizing import resized

INCEPTION_WEIGHTS = "inception_v3.tv_in1k"
REAL = "real photos"
# FID falls as the count rises, so every row has the same.
_MIN_COUNT, _MAX_COUNT = 10, 500


def measure_realism(
    gans: Mapping[str, Path], photos: Sequence[LabelledPhoto], cores: int
) -> list[Realism]:
    """A row for each GAN, and then the floor: the other half of the real photos."""
    require_train_extra("scoring a GAN", DatasetError)
    generators = {title: Generator(folder) for title, folder in gans.items()}
    photos = [photo for photo in photos if _is_drawn_by_all(photo, list(generators.values()))]
    count = min(len(photos) // 2, _MAX_COUNT)
    if count < _MIN_COUNT:
        raise DatasetError(
            f"FID needs {2 * _MIN_COUNT} real photos of what the GAN draws, got {len(photos)}"
        )
    rng = np.random.default_rng(0)
    order = rng.permutation(len(photos))
    reference, others = ([photos[n] for n in order[s : s + count]] for s in (0, count))
    # In the real photos' mix of classes, or the mix alone would count as a distance.
    samples = [
        [
            gan.draw(rng.standard_normal(gan.record.latent_size), photo.annotations[0].name)
            for photo in others
        ]
        for gan in generators.values()
    ]
    rows = _inception_scores([_shrunk(reference), *samples, _shrunk(others)], cores)
    return [
        Realism(model=title, sample_count=count, inception_weights=INCEPTION_WEIGHTS, **row)
        for title, row in zip([*gans, REAL], rows, strict=True)
    ]


def _is_drawn_by_all(photo: LabelledPhoto, gans: Sequence[Generator]) -> bool:
    return bool(photo.annotations) and all(
        photo.annotations[0].name in gan.record.labels for gan in gans if gan.record.labels
    )


def _shrunk(photos: Sequence[LabelledPhoto]) -> list[Pixels]:
    return [resized(decode(p.path.read_bytes(), 2 * SIDE).pixels, SIDE, SIDE) for p in photos]


def _inception_scores(sets: Sequence[Sequence[Pixels]], cores: int) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory(prefix="wastelens-") as folder:
        np.savez(path := Path(folder, "pictures.npz"), *map(np.stack, sets))
        order = {"path": str(path), "cores": cores}
        with started("wastelens.evaluation.inception", order, TRAINING_ENVIRONMENT) as child:
            scores: list[dict[str, float]] = next(child.news, [])
    if not scores:
        raise DatasetError(
            f"{INCEPTION_WEIGHTS} did not run, and the log has the cause."
            " Its first use downloads it from Hugging Face."
        )
    return scores
