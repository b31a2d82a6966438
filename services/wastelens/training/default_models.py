"""The shipped detector and classifier, from the public sets, in stages that each resume."""

import logging
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

from wastelens.learning import public_sets
from wastelens.learning.mixture import SceneMixture
from wastelens.learning.public_sets import HOUSEHOLD, LITTER, MATERIALS, NO_WASTE, PublicSet
from wastelens.learning.stock import Stock, load_stock, with_categories
from wastelens.training.default_crops import POOLS, DefaultCrops
from wastelens.training.detector_bundle import export_detector
from wastelens.training.distillation import with_soft_labels
from wastelens.training.ensembles import EnsembleBuilder
from wastelens.training.errors import TrainingError
from wastelens.training.features import Features
from wastelens.training.loop import Plan
from wastelens.training.members import SHIPPED_MEMBERS
from wastelens.training.processes import train
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.training.tuning import TuningPhoto, tune
from wastelens.vision.bundles import (
    RECORD_FILE,
    Bundle,
    ClassifierRecord,
    DetectorRecord,
    load_bundle,
)
from wastelens.vision.categories import DEFAULT_CATEGORIES, NOT_WASTE
from wastelens.vision.detector import Detector

STEPS = 11_000
# `household` repeats a few objects, so it joins late. The weights of that moment are kept: they
# show how the recipe does on a source that it has never seen.
_HOUSEHOLD_JOINS_AT = 0.45
# From here on the labels are softened by the classifier.
_TEACHER_JOINS_AT = 0.7
# The least at which `fast` keeps an mAP50 of 75 on materials/valid.
_FAST_LONG_SIDE = 256
_SCORE_NAME = "materials_valid"

logger = logging.getLogger(__name__)


def train_default_models(data: Path, run: Path, recipe: DetectorRecipe, cores: int) -> None:
    """Leaves the bundles `detector` and `classifier` in `run`.

    Beside them, `*-without-household` and `*-without-trashnet` have never seen those sources.
    """
    if missing := [source.name for source in public_sets.ALL if not (data / source.name).is_dir()]:
        raise TrainingError(f"{data} lacks these photo sets: {', '.join(missing)}")
    logger.info("reading photos and making cut-outs")
    stocks = [load_stock(source, data) for source in public_sets.ALL]
    checkpoint, early_checkpoint = run / "last.safetensors", run / "without-household.safetensors"

    steps = recipe.steps or STEPS

    def train_until(share: float, mix: list[Stock]) -> None:
        scenes = partial(SceneMixture, mix, recipe.input_side)
        train(Plan(recipe, scenes, checkpoint, last_step=round(share * steps)), cores)

    if not early_checkpoint.exists():
        early_stocks = [stock for stock in stocks if stock.source is not HOUSEHOLD]
        train_until(_HOUSEHOLD_JOINS_AT, early_stocks)
        Path(shutil.copy(checkpoint, run / "partial")).replace(early_checkpoint)
    early_detector = export_detector(
        early_checkpoint, run / "detector-without-household", _names(without=HOUSEHOLD.name)
    )

    builder = EnsembleBuilder(
        SHIPPED_MEMBERS, (*DEFAULT_CATEGORIES, NOT_WASTE), run / "features", cores
    )
    crops = DefaultCrops(data, stocks, Detector(early_detector))
    training, tuning = {}, {}
    for pool in POOLS:
        logger.info("features of the %s crops", pool)
        training[pool] = builder.extractor.cached(
            f"{pool}-train", partial(crops.training_jobs, pool)
        )
        tuning[pool] = builder.extractor.cached(f"{pool}-valid", partial(crops.tuning_jobs, pool))

    def classifier(without: str = "") -> Bundle[ClassifierRecord]:
        folder = run / (f"classifier-without-{without}" if without else "classifier")
        if (folder / RECORD_FILE).exists():
            return load_bundle(folder, ClassifierRecord)
        parts = (Features.joined([f[p] for p in POOLS if p != without]) for f in (training, tuning))
        rendered = [DEFAULT_CATEGORIES.index("battery")]
        return builder.build(next(parts), next(parts), folder, _names(without), rendered)

    full, early_classifier = classifier(), classifier(without="household")
    classifier(without="trashnet")

    train_until(_TEACHER_JOINS_AT, stocks)
    if Saved.read(checkpoint).progress.step < steps:
        logger.info("softening the detector's labels")
        everything = Features.joined(list(training.values()))
        softened = with_soft_labels(stocks, everything, builder.extractor.columns[0])
        train_until(1, softened)

    logger.info("choosing thresholds")
    sources = [MATERIALS, LITTER, public_sets.ELECTRONICS, NO_WASTE]
    photos = [photo for source in sources for photo in _tuning_photos(source, data)]
    detector = export_detector(checkpoint, run / "detector", _names())
    detector = _with_fast_side(detector)
    tuned = tune(detector, full, photos + _tuning_photos(HOUSEHOLD, data), _SCORE_NAME, cores)
    logger.info("%s", tuned.record)
    tune(early_detector, early_classifier, photos, _SCORE_NAME, cores)


def _with_fast_side(bundle: Bundle[DetectorRecord]) -> Bundle[DetectorRecord]:
    side = min(_FAST_LONG_SIDE, bundle.record.long_side)
    return replace(bundle, record=bundle.record.model_copy(update={"fast_long_side": side}))


def _tuning_photos(source: PublicSet, data: Path) -> list[TuningPhoto]:
    return [
        TuningPhoto(with_categories(source, photo), source is MATERIALS, source is NO_WASTE)
        for photo in source.tuning_photos(data)
    ]


def _names(without: str = "") -> tuple[str, ...]:
    return tuple(f"{s.name}/train" for s in public_sets.ALL if s.name != without)
