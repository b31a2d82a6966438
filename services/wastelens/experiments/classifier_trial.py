"""The shipped classifier's members for each recipe, with new heads on cached features."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_f1_score

from wastelens.augmentation.making import Supplies
from wastelens.experiments.made import made_photos
from wastelens.experiments.recipes import RECIPES, Conditions, Scores
from wastelens.learning.formats import LabelledPhoto
from wastelens.training.ensembles import EnsembleBuilder
from wastelens.training.features import Features
from wastelens.training.heads import train_head
from wastelens.training.members import SHIPPED_MEMBERS
from wastelens.training.photo_classifiers import labelled, view_jobs, with_labels
from wastelens.training.weighting import search_weights
from wastelens.vision.arrays import Floats
from wastelens.vision.fusion import CROP_SIDE


class ClassifierTrial:
    def __init__(self, name: str, supplies: Supplies, runs: Path, steps: int, seeds: int) -> None:
        self.conditions = Conditions(data=name, measure="macro-F1", steps=steps, seeds=seeds)
        self._supplies, self._runs = supplies, runs
        train = labelled(name, supplies.dataset, "train")
        labels = tuple(sorted({label for _, label in train}))
        self._builder = EnsembleBuilder(SHIPPED_MEMBERS, labels, runs / "features", supplies.cores)

    def scores(self, name: str, split: str) -> Scores:
        valid, scored = self._real("valid"), self._real(split)
        names = [*(member.name for member in SHIPPED_MEMBERS), "model"]
        scores: Scores = {one: [] for one in names}
        for seed in range(self.conditions.seeds):
            train, steps = self._training(name, seed), self.conditions.steps
            heads = [train_head(train, c, (), seed, steps) for c in self._builder.extractor.columns]
            weights = search_weights(self._builder.votes(heads, valid), valid.categories)
            votes = self._builder.votes(heads, scored)
            for one, answers in zip(names, [*votes, np.tensordot(weights, votes, 1)], strict=True):
                scores[one].append(_macro_f1(answers, scored))
        return scores

    def _training(self, name: str, seed: int) -> Features:
        recipe, dataset = RECIPES[name], self._supplies.dataset
        real = self._real("train", recipe.live)
        if not recipe.methods:
            return real
        fullest = max(dataset.label_counts("train").values())
        made = partial(
            made_photos,
            recipe.methods,
            self._supplies,
            self._runs / "made",
            balance=fullest,
            seed=seed,
        )
        return Features.joined([real, self._features(f"{name}-{seed}", made, recipe.live)])

    def _real(self, split: str, live: bool = False) -> Features:
        photos = partial(self._supplies.dataset.photos_in, split)
        return self._features(f"{split}-live" if live else split, photos, live)

    def _features(
        self, name: str, photos: Callable[[], Sequence[LabelledPhoto]], live: bool
    ) -> Features:
        return self._builder.extractor.cached(
            name, lambda: view_jobs(with_labels(photos()), CROP_SIDE, live)
        )


def _macro_f1(answers: Floats, truth: Features) -> float:
    found, true = (torch.from_numpy(one.argmax(1)) for one in (answers, truth.categories))
    return round(100 * float(multiclass_f1_score(found, true, answers.shape[1])), 1)
