"""How far a training is, and where it says so."""

import csv
import logging
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from wastelens.v1 import jobs_pb2

logger = logging.getLogger(__name__)


class CurvePoint(BaseModel):
    step: int
    seconds: float
    losses: dict[str, float]  # means since the point before
    valid_map50: float | None = None

    @property
    def values(self) -> dict[str, float]:
        score = {} if self.valid_map50 is None else {"valid_map50": self.valid_map50}
        return {f"{name}_loss": loss for name, loss in self.losses.items()} | score


class Progress(BaseModel):
    step: int = 0
    seconds: float = 0.0  # on the recipe's clock
    share_spent: float = 0.0
    curve: list[CurvePoint] = []
    stopped_early: bool = False

    @property
    def best(self) -> CurvePoint | None:
        """Of equal scores the later one, which has learnt more."""
        scored = [point for point in reversed(self.curve) if point.valid_map50 is not None]
        return max(scored, key=lambda point: point.valid_map50 or 0.0, default=None)

    @property
    def seconds_left(self) -> float:
        return self.seconds * (1 / self.share_spent - 1) if self.share_spent else 0.0

    def as_message(self) -> jobs_pb2.JobProgress:
        return jobs_pb2.JobProgress(
            stage=f"training, step {self.step}",
            share_done=self.share_spent,
            seconds_left=self.seconds_left,
            curve=[
                jobs_pb2.CurvePoint(step=p.step, seconds=p.seconds, values=p.values)
                for p in self.curve
            ],
        )


# Hears of the progress about once a second. It stops the training by raising.
Watcher = Callable[[Progress], None]


def log_checks(progress: Progress) -> None:
    if progress.curve and (point := progress.curve[-1]).step == progress.step:
        figures = [f"{name} {value:.3g}" for name, value in point.values.items()]
        left = progress.seconds_left / 60
        logger.info("step %d  %s  %.0f min left", point.step, "  ".join(figures), left)


def show_progress(instead: logging.Handler | None = None) -> None:
    """Send a training's stages to standard error."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.ERROR)
    stages = logging.getLogger("wastelens.training")
    stages.setLevel(logging.INFO)
    if instead:
        stages.handlers, stages.propagate = [instead], False


def write_curve(progress: Progress, path: Path) -> None:
    rows = [{"step": p.step, "seconds": round(p.seconds, 1)} | p.values for p in progress.curve]
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)
