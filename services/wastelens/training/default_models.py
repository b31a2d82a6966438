"""The shipped detector and classifier, from the public sets, in stages that each resume."""

import logging
import shutil
from functools import partial
from pathlib import Path

from wastelens.learning import public_sets
from wastelens.learning.public_sets import HOUSEHOLD, LITTER, MATERIALS, NO_WASTE
from wastelens.learning.stock import load_stock
from wastelens.training.backbones import DINOV2_SMALL
from wastelens.training.default_crops import POOLS, DefaultCrops
from wastelens.training.detector_bundle import export_detector
from wastelens.training.distillation import with_soft_labels
from wastelens.training.ensembles import EnsembleBuilder, MemberRecipe
from wastelens.training.errors import TrainingError
from wastelens.training.features import Features
from wastelens.training.loop import Stretch, steps_done, train
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.tuning import tune
from wastelens.vision.bundles import RECORD_FILE, Bundle, ClassifierRecord, load_bundle
from wastelens.vision.categories import DEFAULT_CATEGORIES, NOT_WASTE
from wastelens.vision.detector import Detector
from wastelens.vision.fusion import CROP_SIDE

MEMBERS = (
    MemberRecipe("dinov2-small", DINOV2_SMALL, CROP_SIDE),
    MemberRecipe("efficientnet-b0", "efficientnet_b0.ra_in1k", CROP_SIDE),
)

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

    if not early_checkpoint.exists():
        early_stocks = [stock for stock in stocks if stock.source is not HOUSEHOLD]
        train(Stretch(recipe, early_stocks, checkpoint, recipe.household_step), cores)
        Path(shutil.copy(checkpoint, run / "partial")).replace(early_checkpoint)
    early_detector = export_detector(
        early_checkpoint, run / "detector-without-household", _names(without=HOUSEHOLD.name)
    )

    builder = EnsembleBuilder(MEMBERS, (*DEFAULT_CATEGORIES, NOT_WASTE), run / "features", cores)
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

    train(Stretch(recipe, stocks, checkpoint, recipe.teacher_step), cores)
    if steps_done(checkpoint) < recipe.steps:
        logger.info("softening the detector's labels")
        everything = Features.joined(list(training.values()))
        softened = with_soft_labels(stocks, everything, builder.extractor.columns[0])
        train(Stretch(recipe, softened, checkpoint, recipe.steps), cores)

    logger.info("choosing thresholds")
    sources = [MATERIALS, LITTER, public_sets.ELECTRONICS, NO_WASTE]
    detector = export_detector(checkpoint, run / "detector", _names())
    logger.info("%s", tune(detector, full, [*sources, HOUSEHOLD], data, cores).record)
    tune(early_detector, early_classifier, sources, data, cores)


def _names(without: str = "") -> tuple[str, ...]:
    return tuple(f"{s.name}/train" for s in public_sets.ALL if s.name != without)
