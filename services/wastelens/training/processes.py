"""Spreading a training: one single-threaded process for each core, or one for each GPU."""

import multiprocessing
import os
import sys
import tempfile
from multiprocessing.queues import SimpleQueue
from pathlib import Path

import cv2
import torch
from torch import distributed

from wastelens.learning.environment import TRAINING_ENVIRONMENT
from wastelens.training import loop
from wastelens.training.errors import TrainingError
from wastelens.training.progress import Progress, Watcher, log_checks

# Batch normalisation needs a fair share of the batch in each process.
_LEAST_BATCH = 8


def is_under_torchrun() -> bool:
    return bool(distributed.is_torchelastic_launched())


def is_first_process() -> bool:
    return int(os.environ.get("RANK", 0)) == 0


def train(plan: loop.Plan, cores: int, watch: Watcher = log_checks) -> Progress:
    """Under torchrun this process is one of the training's; otherwise it starts them."""
    reports = [saved.progress] if (saved := plan.saved()) else []
    if reports and plan.is_done(reports[0]):
        return reports[0]
    del saved
    plan.checkpoint.parent.mkdir(parents=True, exist_ok=True)
    reports = [Progress()]

    def hear(progress: Progress) -> None:
        reports[0] = progress
        watch(progress)

    count = min(torch.cuda.device_count() or cores, plan.recipe.batch_size // _LEAST_BATCH)
    if is_under_torchrun():
        _join(plan, hear, int(os.environ["LOCAL_RANK"]), "env://")
    elif count > 1:
        _spawn(plan, hear, count)
    else:
        loop.run(plan, _device(0), hear)
    return reports[0]


def _device(index: int) -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def _join(
    plan: loop.Plan, watch: Watcher, index: int, address: str, rank: int = -1, count: int = -1
) -> None:
    cv2.setNumThreads(1)
    device = _device(index)
    backend = "nccl" if device.type == "cuda" else "gloo"
    distributed.init_process_group(backend, address, world_size=count, rank=rank)
    try:
        loop.run(plan, device, watch)
    finally:
        distributed.destroy_process_group()


def _spawn(plan: loop.Plan, watch: Watcher, count: int) -> None:
    os.environ.update(TRAINING_ENVIRONMENT)
    os.environ.update(OMP_NUM_THREADS="1")
    os.environ.update(GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0")
    news = multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as meeting_place:
        arguments = (count, Path(meeting_place, "store").as_uri(), plan, news)
        group = torch.multiprocessing.spawn(_work, arguments, count, join=False)  # type: ignore[attr-defined, no-untyped-call]
        try:
            ended = False
            while not ended:
                try:
                    ended = group.join(0.2)
                finally:
                    _pass_on(news, watch)
        finally:
            for process in group.processes:
                process.kill()
                process.join()


def _pass_on(news: "SimpleQueue[Progress | TrainingError]", watch: Watcher) -> None:
    while not news.empty():
        if isinstance(report := news.get(), TrainingError):
            raise report
        watch(report)


def _work(
    rank: int,
    count: int,
    address: str,
    plan: loop.Plan,
    news: "SimpleQueue[Progress | TrainingError]",
) -> None:
    def report(progress: Progress) -> None:
        if (parent := multiprocessing.parent_process()) and not parent.is_alive():
            raise SystemExit(1)
        news.put(progress)

    try:
        _join(plan, report, rank, address, rank, count)
    except TrainingError as error:
        news.put(error)
