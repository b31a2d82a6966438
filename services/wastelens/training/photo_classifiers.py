"""Ensembles for a set of class folders, with `train` and `valid` splits."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from numpy.random import Generator

from wastelens.learning.crops import Crop
from wastelens.learning.formats import Dataset, LabelledPhoto
from wastelens.training.backbones import Backbone
from wastelens.training.ensembles import EnsembleBuilder
from wastelens.training.errors import TrainingError
from wastelens.training.features import CropJob
from wastelens.training.fine_tuning import fine_tune, varied_photo
from wastelens.training.members import MemberRecipe
from wastelens.vision.bundles import Bundle, ClassifierRecord
from wastelens.vision.categories import category_name
from wastelens.vision.decoding import decode

logger = logging.getLogger(__name__)


def train_photo_classifier(
    members: Sequence[MemberRecipe], name: str, dataset: Dataset, run: Path, cores: int
) -> Bundle[ClassifierRecord]:
    """Leaves the bundle `classifier` in `run`."""
    train, valid = (labelled(name, dataset, split) for split in ("train", "valid"))
    labels = tuple(sorted({label for _, label in train}))
    if unknown := sorted({label for _, label in valid} - set(labels)):
        raise TrainingError(f"{name}/valid has classes that train lacks: {', '.join(unknown)}")
    side = max(member.side for member in members)

    def make_backbone(member: MemberRecipe) -> Backbone:
        backbone = Backbone(member.backbone, member.side)
        if not member.fine_tune_epochs:
            return backbone
        numbered = [(path, labels.index(label)) for path, label in train]
        return fine_tune(backbone, numbered, member.side, member.fine_tune_epochs)

    # Work is reused only for the same members and the same photos.
    identity = hashlib.sha256(repr((members, train, valid)).encode()).hexdigest()[:12]
    builder = EnsembleBuilder(members, labels, run / f"features-{identity}", cores, make_backbone)
    logger.info("features of %d photos", len(train) + len(valid))
    return builder.build(
        builder.extractor.cached("train", partial(view_jobs, train, side, True)),
        builder.extractor.cached("valid", partial(view_jobs, valid, side, False)),
        run / "classifier",
        (f"{name}/train",),
    )


def labelled(name: str, dataset: Dataset, split: str) -> list[tuple[Path, str]]:
    if not (pairs := with_labels(dataset.photos_in(split))):
        raise TrainingError(f"expected class folders of photos in {name}/{split}")
    return pairs


def with_labels(photos: Sequence[LabelledPhoto]) -> list[tuple[Path, str]]:
    return [(p.path, category_name(p.annotations[0].name)) for p in photos if p.annotations]


def view_jobs(photos: Sequence[tuple[Path, str]], side: int, varied: bool) -> list[CropJob]:
    def views(path: Path, label: str, rng: Generator) -> Iterator[Crop]:
        yield Crop(decode(path.read_bytes(), 2 * side).pixels, (label,))
        if varied:
            yield Crop(varied_photo(path, side, rng), (label,))

    return [partial(views, *one) for one in photos]
