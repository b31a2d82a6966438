"""How far a training is, and where it says so."""

import logging
from collections.abc import Callable

from pydantic import BaseModel

logger = logging.getLogger(__name__)


class CurvePoint(BaseModel):
    step: int
    seconds: float
    losses: dict[str, float]  # means since the point before
    valid_map50: float | None = None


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


# Hears of the progress about once a second. It stops the training by raising.
Watcher = Callable[[Progress], None]


def log_checks(progress: Progress) -> None:
    if progress.curve and (point := progress.curve[-1]).step == progress.step:
        figures = [f"{name} {loss:.3f}" for name, loss in point.losses.items()]
        if point.valid_map50 is not None:
            figures.append(f"valid mAP50 {point.valid_map50:.1f}")
        left = progress.seconds_left / 60
        logger.info("step %d  %s  %.0f min left", point.step, "  ".join(figures), left)


def show_progress() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.ERROR)
    logging.getLogger("wastelens.training").setLevel(logging.INFO)
