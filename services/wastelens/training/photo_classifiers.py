"""Ensembles for a set of class folders, with `train` and `valid` splits."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from numpy.random import Generator

from wastelens.learning.crops import Crop
from wastelens.learning.datasets.reading import read_folder
from wastelens.training.backbones import DINOV2_SMALL, Backbone
from wastelens.training.ensembles import EnsembleBuilder, MemberRecipe
from wastelens.training.errors import TrainingError
from wastelens.training.fine_tuning import fine_tune, varied_photo
from wastelens.vision.bundles import Bundle, ClassifierRecord
from wastelens.vision.categories import category_name
from wastelens.vision.decoding import ImageError, decode

_INCEPTION = MemberRecipe("inception-v3", "inception_v3.tv_in1k", 299)
_EFFICIENTNET_B2 = MemberRecipe("efficientnet-b2", "efficientnet_b2.ra_in1k", 260)
RECIPES = {
    "incepx": (_INCEPTION, MemberRecipe("xception", "legacy_xception.tf_in1k", 299)),
    # For where Xception's weights cannot be had.
    "inception-efficientnet": (_INCEPTION, _EFFICIENTNET_B2),
    "dinov2-tuned": (
        MemberRecipe("dinov2-small", DINOV2_SMALL, 224, fine_tune_epochs=5),
        _EFFICIENTNET_B2,
    ),
}

logger = logging.getLogger(__name__)


def train_photo_classifier(
    members: Sequence[MemberRecipe], data: Path, run: Path, cores: int
) -> Bundle[ClassifierRecord]:
    """Leaves the bundle `classifier` in `run`."""
    train, valid = _read(data, "train"), _read(data, "valid")
    labels = tuple(sorted({label for _, label in train}))
    if unknown := sorted({label for _, label in valid} - set(labels)):
        raise TrainingError(f"{data / 'valid'} has classes that train lacks: {', '.join(unknown)}")
    side = max(member.side for member in members)

    def make_backbone(member: MemberRecipe) -> Backbone:
        backbone = Backbone(member.backbone, member.side)
        if not member.fine_tune_epochs:
            return backbone
        numbered = [(path, labels.index(label)) for path, label in train]
        return fine_tune(backbone, numbered, member.side, member.fine_tune_epochs)

    def views(path: Path, label: str, varied: bool, rng: Generator) -> Iterator[Crop]:
        yield Crop(decode(path.read_bytes(), 2 * side).pixels, (label,))
        if varied:
            yield Crop(varied_photo(path, side, rng), (label,))

    # Work is reused only for the same members and the same photos.
    identity = hashlib.sha256(repr((members, train, valid)).encode()).hexdigest()[:12]
    builder = EnsembleBuilder(members, labels, run / f"features-{identity}", cores, make_backbone)
    logger.info("features of %d photos", len(train) + len(valid))
    return builder.build(
        builder.extractor.cached("train", lambda: [partial(views, *one, True) for one in train]),
        builder.extractor.cached("valid", lambda: [partial(views, *one, False) for one in valid]),
        run / "classifier",
        (f"{data.name}/train",),
    )


def _read(data: Path, split: str) -> list[tuple[Path, str]]:
    photos = read_folder(data, "folders").photos_in(split) if (data / split).is_dir() else []
    if not photos:
        raise TrainingError(f"expected class folders of photos in {data / split}")
    for photo in photos:
        try:
            decode(photo.path.read_bytes(), 32)
        except ImageError as error:
            raise TrainingError(f"{photo.path}: {error}") from None
    return [(photo.path, category_name(photo.annotations[0].name)) for photo in photos]
