"""The one training loop, as each of a training's processes runs it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import distributed

from wastelens.learning.formats import LabelledPhoto
from wastelens.learning.scene import Scene
from wastelens.training.errors import TrainingError
from wastelens.training.networks.base import Network
from wastelens.training.networks.catalogue import build
from wastelens.training.progress import CurvePoint, Progress, Watcher
from wastelens.training.pruning import prune
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.saved import Saved
from wastelens.training.surgery import add_categories
from wastelens.training.trainer import Trainer, summed
from wastelens.training.unfolding import unfold
from wastelens.training.validation import map50, spread, unexported
from wastelens.vision.bundles import Bundle, DetectorRecord

_SAVE_EVERY_SECONDS = 30.0
_REPORT_EVERY_SECONDS = 1.0
_MAX_CHECKED_PHOTOS = 400
_SCENES_FOR_STATISTICS = 32


class Scenes(Protocol):
    def draw(self, rng: Generator) -> Scene: ...


@dataclass(frozen=True)
class Plan:
    recipe: DetectorRecipe
    scenes: Callable[[], Scenes]
    checkpoint: Path
    valid: Sequence[LabelledPhoto] = ()
    # The weights to begin with. Its labels are the first of the recipe's.
    start: Bundle[DetectorRecord] | None = None
    # Ends a stretch of the budget, for a training that goes on with other scenes.
    last_step: int | None = None

    def saved(self) -> Saved | None:
        if not self.checkpoint.exists():
            return None
        saved = Saved.read(self.checkpoint)
        theirs, ours = saved.recipe.model_dump(), self.recipe.model_dump()
        if changed := [name for name in ours if ours[name] != theirs[name]]:
            raise TrainingError(
                f"{self.checkpoint} was trained with another recipe ({', '.join(changed)}):"
                " delete it, or train into another folder"
            )
        return saved

    def is_done(self, progress: Progress) -> bool:
        spent = self.recipe.share_spent(progress.step, progress.seconds) >= 1
        return spent or progress.stopped_early or progress.step >= (self.last_step or np.inf)


def run(plan: Plan, device: torch.device, watch: Watcher) -> None:
    """Train until the plan is done. Only the first process saves, scores and calls `watch`."""
    recipe, together = plan.recipe, distributed.is_initialized()
    rank, count = (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
    clock = time.process_time if recipe.clock == "cpu" else time.monotonic
    read_at, scenes = clock(), plan.scenes()
    trainer = _trainer(plan, scenes, device)
    progress, losses = trainer.progress, []
    progress.share_spent = recipe.share_spent(progress.step, progress.seconds)
    saved_at = reported_at = time.monotonic()
    while not plan.is_done(progress):
        # Seeded by step and slot, so that a resumed training sees what an unbroken one would.
        slots = range(rank, max(count, recipe.batch_size), count)
        rngs = (np.random.default_rng([recipe.seed, progress.step, slot]) for slot in slots)
        torch.manual_seed(hash((recipe.seed, progress.step, rank)))
        losses.append(trainer.learn([scenes.draw(rng) for rng in rngs]))

        # Every process goes by the same clock, so all take the same turns.
        now, checks_before = clock(), int(progress.share_spent * recipe.checks)
        progress.seconds += _sum(now - read_at if rank == 0 or recipe.clock == "cpu" else 0, device)
        progress.share_spent, read_at = recipe.share_spent(progress.step, progress.seconds), now
        checked = int(progress.share_spent * recipe.checks) > checks_before
        if checked:
            _check(plan, trainer, losses, rank)
            losses = []
        if rank == 0:
            done = plan.is_done(progress)
            if done or checked or time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                trainer.save(plan.checkpoint)
                saved_at = time.monotonic()
            if done or checked or time.monotonic() - reported_at > _REPORT_EVERY_SECONDS:
                watch(progress.model_copy(deep=True))
                reported_at = time.monotonic()


def _sum(value: float, device: torch.device) -> float:
    return summed(torch.tensor(value, dtype=torch.float64, device=device)).item()


def _trainer(plan: Plan, scenes: Scenes, device: torch.device) -> Trainer:
    torch.manual_seed(plan.recipe.seed)
    saved = plan.saved()
    trainer = Trainer(plan.recipe, saved.network() if saved else _new_network(plan, scenes), device)
    if saved:
        trainer.resume(saved)
    return trainer


def _new_network(plan: Plan, scenes: Scenes) -> Network:
    recipe = plan.recipe
    if plan.start is None:
        return build(recipe.design, len(recipe.labels), pretrained=True)
    rng = np.random.default_rng(recipe.seed)
    pixels = torch.from_numpy(
        np.stack([scenes.draw(rng).pixels for _ in range(_SCENES_FOR_STATISTICS)])
    )
    network = unfold(plan.start, pixels)
    if recipe.pruned_share:
        prune(network, recipe.pruned_share, pixels)
    known_count = len(plan.start.record.labels)
    add_categories(network, known_count, len(recipe.labels) - known_count)
    return network


def _check(plan: Plan, trainer: Trainer, losses: list[dict[str, float]], rank: int) -> None:
    """Add a point to the curve, keep the best weights, and see whether to stop."""
    progress, patience = trainer.progress, plan.recipe.patience
    means = {name: float(np.mean([step[name] for step in losses])) for name in losses[0]}
    point = CurvePoint(step=progress.step, seconds=progress.seconds, losses=means)
    progress.curve.append(point)
    if plan.valid:
        detector = unexported(trainer.average, plan.recipe)
        score = map50(detector, spread(plan.valid, _MAX_CHECKED_PHOTOS)) if rank == 0 else 0
        point.valid_map50 = _sum(score, trainer.device)
        if progress.best is point:
            trainer.keep_as_best()
        elif patience and progress.share_spent < 1:
            progress.stopped_early = progress.best not in progress.curve[-patience:]
