"""The training loop, run by one single-threaded process for each core, or one for each GPU."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import distributed

from wastelens.learning.checkpoints import load_checkpoint
from wastelens.learning.mixture import SceneMixture
from wastelens.learning.stock import Stock
from wastelens.training.progress import show_progress
from wastelens.training.recipe import DetectorRecipe
from wastelens.training.trainer import Trainer

_SAVE_EVERY_STEPS = 100
_WORKER_ENVIRONMENT = {
    # glibc otherwise hands each large tensor back to the kernel, and faults it in again next step.
    "MALLOC_MMAP_THRESHOLD_": str(2**31),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
    "MALLOC_TOP_PAD_": str(2**27),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stretch:
    """The steps from wherever `checkpoint` stands up to `last_step`, on one mix of photos."""

    recipe: DetectorRecipe
    stocks: Sequence[Stock]
    checkpoint: Path
    last_step: int


def steps_done(checkpoint: Path) -> int:
    return int(load_checkpoint(checkpoint)[1]["step"]) if checkpoint.exists() else 0


def train(stretch: Stretch, cores: int) -> None:
    if steps_done(stretch.checkpoint) >= stretch.last_step:
        return
    stretch.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    # Batch normalisation needs a fair share of the batch in each process.
    processes = min(torch.cuda.device_count() or cores, max(1, stretch.recipe.batch_size // 8))
    os.environ.update(_WORKER_ENVIRONMENT)
    with tempfile.TemporaryDirectory() as meeting_place:
        arguments = (processes, Path(meeting_place, "store").as_uri(), stretch)
        torch.multiprocessing.spawn(_work, arguments, processes)  # type: ignore[attr-defined, no-untyped-call]


def _work(rank: int, processes: int, address: str, stretch: Stretch) -> None:
    show_progress()
    cv2.setNumThreads(1)
    recipe = stretch.recipe
    device = torch.device("cuda", rank) if torch.cuda.is_available() else torch.device("cpu")
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, address, world_size=processes, rank=rank)
    trainer = Trainer(recipe, device)
    if stretch.checkpoint.exists():
        trainer.resume(stretch.checkpoint)
    mixture = SceneMixture(stretch.stocks, recipe.input_side)
    slots = range(rank, recipe.batch_size, processes)
    while trainer.step < stretch.last_step:
        started, losses = time.monotonic(), []
        for step in range(trainer.step, min(trainer.step + _SAVE_EVERY_STEPS, stretch.last_step)):
            # Seeded by step and slot, so that a resumed training sees what an unbroken one would.
            rngs = (np.random.default_rng([recipe.seed, step, slot]) for slot in slots)
            losses.append(trainer.learn([mixture.draw(rng) for rng in rngs]))
        if rank == 0:
            trainer.save(stretch.checkpoint)
            _report(trainer, losses, (time.monotonic() - started) / len(losses))
    distributed.destroy_process_group()


def _report(trainer: Trainer, losses: list[dict[str, float]], step_seconds: float) -> None:
    recipe = trainer.recipe
    logger.info(
        "step %d/%d  %s  %.0f images/s  %.0f min left",
        trainer.step,
        recipe.steps,
        "  ".join(f"{name} {np.mean([step[name] for step in losses]):.3f}" for name in losses[0]),
        recipe.batch_size / step_seconds,
        (recipe.steps - trainer.step) * step_seconds / 60,
    )
