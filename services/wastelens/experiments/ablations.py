"""The papers' ablation tables, with the same CPU time for each row."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from wastelens.augmentation.making import Supplies
from wastelens.experiments.made import made_photos
from wastelens.experiments.tables import Table
from wastelens.learning.formats import LabelledPhoto
from wastelens.training.costs import gigaflops, parameter_count
from wastelens.training.designs import Design, MrsYolo, YoloEc
from wastelens.training.detector_bundle import export_detector
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos, as_categories
from wastelens.training.processes import train
from wastelens.training.saved import Saved
from wastelens.training.validation import map50, spread
from wastelens.vision.detector import Detector

ROWS: dict[str, dict[str, Design]] = {
    "yolo-ec": {
        "yolo-ec": YoloEc(),
        "efficientnet-se": YoloEc(attention="squeeze-excitation"),
        "yolov4": YoloEc(backbone="cspdarknet53"),
        "yolo-ec+gan": YoloEc(),
        "yolov4+gan": YoloEc(backbone="cspdarknet53"),
    },
    "mrs-yolo": {
        "mrs-yolo": MrsYolo(),
        "c2f": MrsYolo(block="c2f", slide_loss="none", repvit=False),
        "cp": MrsYolo(slide_loss="none", repvit=False),
        "cp-slide": MrsYolo(repvit=False),
        "c3": MrsYolo(block="c3", slide_loss="none", repvit=False),
    },
}
# Checks are paid for from the budget, so they are few and short.
_CHECKS, _CHECKED_PHOTOS = 4, 50
_BATCH_SIZE = 16
_GAN_SHARE = 0.25

logger = logging.getLogger(__name__)


class Conditions(BaseModel):
    data: str
    cpu_minutes: float
    input_side: int
    seed: int


class Row(BaseModel):
    images_seen: int
    million_parameters: float
    gigaflops_at_papers_side: float
    valid_map50: float
    test_map50: float | None


def ablate(
    paper: str, supplies: Supplies, conditions: Conditions, runs: Path, results: Path
) -> Table[Conditions, Row]:
    """Train the rows that `results` lacks, and add each to it as it finishes."""
    table, dataset = Table[Conditions, Row].resumed(results, conditions), supplies.dataset
    photos = Photos.of(conditions.data, dataset.photos_in("train"), dataset.photos_in("valid"))
    test = as_categories(dataset.photos_in("test"))

    @cache
    def gan_photos() -> list[LabelledPhoto]:
        count = max(1, round(_GAN_SHARE * len(photos.train)))
        return as_categories(made_photos(["gan"], supplies, runs / "made", count=count))

    for name, design in ROWS[paper].items():
        with_gan = name.endswith("+gan")
        if name in table.rows or (with_gan and not supplies.gan):
            continue
        checked = replace(
            photos,
            train=[*photos.train, *(gan_photos() if with_gan else ())],
            valid=spread(photos.valid, _CHECKED_PHOTOS),
        )
        logger.info("row %s", name)
        budget: dict[str, float] = {"minutes": conditions.cpu_minutes}
        if with_gan:
            # Its pair's steps cost the same, and leave the scenes as the only difference.
            budget = {"steps": table.rows[name.removesuffix("+gan")].images_seen // _BATCH_SIZE}
        plan = plan_for(
            checked,
            design,
            runs / name,
            batch_size=_BATCH_SIZE,
            clock="cpu",
            input_side=conditions.input_side,
            seed=conditions.seed,
            checks=_CHECKS,
            **budget,
        )
        progress, network = train(plan, supplies.cores), Saved.read(plan.checkpoint).network()
        detector = Detector(export_detector(plan.checkpoint, runs / name / "untuned", ()))
        table.rows[name] = Row(
            images_seen=progress.step * _BATCH_SIZE,
            million_parameters=round(parameter_count(network) / 1e6, 2),
            gigaflops_at_papers_side=round(gigaflops(network, design.usual_side), 1),
            valid_map50=round(map50(detector, photos.valid), 1),
            test_map50=round(map50(detector, test), 1) if test else None,
        )
        table.save(results)
    return table
