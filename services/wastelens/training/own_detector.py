"""A detector for a site's own labelled photos."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wastelens.learning.own_scenes import OwnScenes
from wastelens.training.designs import Design, YoloEc
from wastelens.training.detector_bundle import export_detector
from wastelens.training.loop import Plan
from wastelens.training.networks.anchors import fit_anchors
from wastelens.training.photos import Photos
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.tuning import TuningPhoto, tune
from wastelens.training.unfolding import design_of
from wastelens.training.validation import spread
from wastelens.vision.bundles import Bundle, ClassifierRecord, DetectorRecord

_FINE_TUNING = {"head_learning_rate": 1e-3, "backbone_learning_rate": 2e-4, "warmup_steps": 50}
_SCENES_FOR_ANCHORS = 300
_MAX_TUNING_PHOTOS = 1000


def plan_for(
    photos: Photos, start: Bundle[DetectorRecord] | Design, run: Path, **choices: Any
) -> Plan:
    """`choices` are fields of the recipe."""
    fields: dict[str, Any] = {"batch_size": 16, "inputs_digest": photos.digest()}
    bundle = None
    if isinstance(start, Bundle):
        bundle = start
        fields |= _FINE_TUNING | {"design": design_of(start), "input_side": start.record.long_side}
        fields["labels"] = tuple(dict.fromkeys([*start.record.labels, *photos.classes]))
        fields["inputs_digest"] += f"+{start.record.version}"
    else:
        fields |= _from_design(start, photos, choices.get("input_side", start.usual_side))
    recipe = DetectorRecipe(**fields | choices)
    scenes = partial(OwnScenes, photos.train, recipe.labels, recipe.input_side)
    return Plan(recipe, scenes, run / "last.safetensors", photos.valid, bundle)


def _from_design(design: Design, photos: Photos, side: int) -> dict[str, Any]:
    if isinstance(design, YoloEc) and not design.anchors:
        labelled = [photo for photo in photos.train if photo.annotations]
        scenes, rng = OwnScenes(labelled, photos.classes, side), np.random.default_rng(0)
        # As the network will see them: zoomed, turned and cut by the frame.
        xyxy = np.concatenate([scenes.draw(rng).xyxy for _ in range(_SCENES_FOR_ANCHORS)])
        anchors = fit_anchors(torch.from_numpy(xyxy[:, 2:] - xyxy[:, :2]))
        design = design.model_copy(update={"anchors": anchors})
    fields = {"design": design, "labels": photos.classes, "input_side": side}
    return fields if design.is_pretrained else fields | {"backbone_learning_rate": 2e-3}


def finish(
    plan: Plan, photos: Photos, classifier: Bundle[ClassifierRecord], folder: Path, cores: int
) -> Bundle[DetectorRecord]:
    """The complete bundle of a training that is done."""
    earlier_data = plan.start.record.data if plan.start else ()
    data = tuple(dict.fromkeys([*earlier_data, f"{photos.name}/train"]))
    bundle = export_detector(plan.checkpoint, folder, data)
    earlier_labels = plan.start.record.site_labels if plan.start else ()
    site_labels = tuple(dict.fromkeys([*earlier_labels, *photos.classes]))
    record = bundle.record.model_copy(update={"site_labels": site_labels})
    return tune_on(replace(bundle, record=record), photos, classifier, cores)


def tune_on(
    bundle: Bundle[DetectorRecord], photos: Photos, classifier: Bundle[ClassifierRecord], cores: int
) -> Bundle[DetectorRecord]:
    valid = spread(photos.valid, _MAX_TUNING_PHOTOS)
    tuning = [TuningPhoto(photo, scored=True, empty=not photo.annotations) for photo in valid]
    return tune(bundle, classifier, tuning, "valid", cores)
