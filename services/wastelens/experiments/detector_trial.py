"""A new detector for each recipe. The shipped one may know the photos already."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from wastelens.augmentation.making import Supplies
from wastelens.experiments.made import made_photos
from wastelens.experiments.recipes import RECIPES, Conditions, Scores
from wastelens.learning.own_scenes import OwnScenes
from wastelens.training.designs import Mobile
from wastelens.training.detector_bundle import export_detector
from wastelens.training.own_detector import plan_for
from wastelens.training.photos import Photos, as_categories
from wastelens.training.processes import train
from wastelens.training.validation import map50
from wastelens.vision.detector import Detector

_SIDE = 256
_MADE_FOR_EACH_PHOTO = 3


class DetectorTrial:
    def __init__(self, name: str, supplies: Supplies, runs: Path, steps: int, seeds: int) -> None:
        self.conditions = Conditions(data=name, measure="mAP50", steps=steps, seeds=seeds)
        self._supplies, self._runs = supplies, runs
        self._photos = Photos.of(name, *map(supplies.dataset.photos_in, ("train", "valid")))

    def scores(self, name: str, split: str) -> Scores:
        photos = as_categories(self._supplies.dataset.photos_in(split))
        detectors = (self._detector(name, seed) for seed in range(self.conditions.seeds))
        return {"model": [round(map50(detector, photos), 1) for detector in detectors]}

    def _detector(self, name: str, seed: int) -> Detector:
        recipe, run, real = RECIPES[name], self._runs / f"{name}-{seed}", self._photos.train
        count = _MADE_FOR_EACH_PHOTO * len(real)
        made = made_photos(recipe.methods, self._supplies, run / "made", count=count, seed=seed)
        # With no photos to check on, each row is scored at its last step.
        photos = replace(self._photos, train=[*real, *as_categories(made)], valid=())
        steps = self.conditions.steps
        plan = plan_for(photos, Mobile(), run, steps=steps, input_side=_SIDE, seed=seed)
        scenes = partial(OwnScenes, photos.train, photos.classes, _SIDE, recipe.live)
        train(replace(plan, scenes=scenes), self._supplies.cores)
        return Detector(export_detector(plan.checkpoint, run / "untuned", ()))
