"""The papers' ablation tables, with the same CPU time for each row."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from wastelens.learning.formats import LabelledPhoto
from wastelens.runtime.files import write_atomically
from wastelens.training.costs import gigaflops, parameter_count
from wastelens.training.designs import Design, MrsYolo, YoloEc
from wastelens.training.detector_bundle import export_detector
from wastelens.training.errors import TrainingError
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos
from wastelens.training.processes import train
from wastelens.training.saved import Saved
from wastelens.training.validation import map50, spread
from wastelens.vision.detector import Detector

ROWS: dict[str, dict[str, Design]] = {
    "yolo-ec": {
        "yolo-ec": YoloEc(),
        "efficientnet-se": YoloEc(attention="squeeze-excitation"),
        "yolov4": YoloEc(backbone="cspdarknet53"),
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


class Table(BaseModel):
    conditions: Conditions
    rows: dict[str, Row] = {}


def ablate(
    paper: str,
    photos: Photos,
    test: Sequence[LabelledPhoto],
    conditions: Conditions,
    runs: Path,
    results: Path,
    cores: int,
) -> Table:
    """Train the rows that `results` lacks, and add each to it as it finishes."""
    table = Table(conditions=conditions)
    if results.exists():
        table = Table.model_validate_json(results.read_bytes())
    if table.conditions != conditions:
        raise TrainingError(f"{results} holds rows under other conditions: {table.conditions}")
    checked = replace(photos, valid=spread(photos.valid, _CHECKED_PHOTOS))
    for name, design in ROWS[paper].items():
        if name in table.rows:
            continue
        logger.info("row %s", name)
        plan = plan_for(
            checked,
            design,
            runs / name,
            minutes=conditions.cpu_minutes,
            clock="cpu",
            input_side=conditions.input_side,
            seed=conditions.seed,
            checks=_CHECKS,
        )
        progress, network = train(plan, cores), Saved.read(plan.checkpoint).network()
        detector = Detector(export_detector(plan.checkpoint, runs / name / "untuned", ()))
        table.rows[name] = Row(
            images_seen=progress.step * plan.recipe.batch_size,
            million_parameters=round(parameter_count(network) / 1e6, 2),
            gigaflops_at_papers_side=round(gigaflops(network, design.usual_side), 1),
            valid_map50=round(map50(detector, photos.valid), 1),
            test_map50=round(map50(detector, test), 1) if test else None,
        )
        write_atomically(results, f"{table.model_dump_json(indent=2)}\n".encode())
    return table
