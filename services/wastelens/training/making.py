"""From an order and a data set to a bundle."""

import logging
from pathlib import Path

from wastelens.learning.formats import Dataset
from wastelens.training import optimising
from wastelens.training.errors import TrainingError
from wastelens.training.members import SHIPPED_MEMBERS
from wastelens.training.orders import Order, Schedule, Workplace
from wastelens.training.own_detector import finish, plan_for, tune_on
from wastelens.training.photo_classifiers import train_photo_classifier
from wastelens.training.photos import Photos
from wastelens.training.processes import is_first_process, train
from wastelens.training.progress import Watcher, write_curve
from wastelens.vision.bundles import ClassifierRecord, DetectorRecord, load_bundle

logger = logging.getLogger(__name__)


def make(order: Order, dataset: Dataset, place: Workplace, watch: Watcher) -> Path | None:
    """The bundle's folder. Under torchrun, all processes but the first get None."""
    order.check_fits(place.name, has_boxes=not dataset.has_class_labels)
    if dataset.has_class_labels:
        if not is_first_process():
            raise TrainingError("torchrun is for detectors: a classifier trains in one process")
        members = order.members or SHIPPED_MEMBERS
        return train_photo_classifier(members, place.name, dataset, place.run, place.cores).folder

    photos = Photos.of(place.name, dataset.photos_in("train"), dataset.photos_in("valid"))
    parent, folder = load_bundle(place.start, DetectorRecord), place.run / "detector"
    classifier = load_bundle(place.classifier, ClassifierRecord)
    if folder.resolve() == parent.folder.resolve():
        raise TrainingError(f"the result would replace {parent.folder}: train into a new folder")
    if order.int8:
        logger.info("quantising")
        return tune_on(
            optimising.in_int8(parent, photos, folder), photos, classifier, place.cores
        ).folder

    choices = (order.schedule or Schedule()).choices() | {"pruned_share": order.pruned_share or 0}
    plan = plan_for(photos, order.design or parent, place.run, **choices)
    progress = train(plan, place.cores, watch)
    if not is_first_process():
        return None
    write_curve(progress, place.run / "curve.csv")
    logger.info("exporting, and choosing thresholds")
    bundle = finish(plan, photos, classifier, folder, place.cores)
    if order.pruned_share:
        optimising.keep_if_as_good(bundle, parent, photos)
    return folder
