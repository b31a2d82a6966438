"""Everything that decides how a detector is trained."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from wastelens.training.designs import Design, Mobile
from wastelens.vision.categories import DEFAULT_CATEGORIES

_LONGEST_WARMUP_SHARE = 0.1


class DetectorRecipe(BaseModel):
    model_config = ConfigDict(frozen=True)

    design: Design = Mobile()
    labels: tuple[str, ...] = DEFAULT_CATEGORIES
    # Names the photos and the starting weights, so that a training never resumes on others.
    inputs_digest: str = ""
    # Of the starting network's inner channels.
    pruned_share: float = 0.0
    input_side: int = 320
    # The budget is spent when the first of these two is.
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    # `cpu` adds up the processes' own time, which other work on the machine does not shorten.
    clock: Literal["wall", "cpu"] = "wall"
    batch_size: PositiveInt = 32
    head_learning_rate: float = 2e-3
    backbone_learning_rate: float = 4e-4
    weight_decay: float = 0.03
    warmup_steps: PositiveInt = 200
    average_over_steps: int = 500
    # How often the budget is interrupted to add a point to the curve.
    checks: PositiveInt = 20
    # Stop after this many checks in a row without a better score.
    patience: PositiveInt | None = None
    seed: int = 0

    @model_validator(mode="after")
    def _has_a_budget(self) -> Self:
        if not (self.steps or self.minutes):
            raise ValueError("expected steps or minutes")
        return self

    def share_spent(self, step: int, seconds: float) -> float:
        of_steps = step / self.steps if self.steps else 0.0
        return min(1.0, max(of_steps, seconds / 60 / self.minutes if self.minutes else 0.0))

    def learning_rate_share(self, step: int, share_spent: float) -> float:
        warmth = max((step + 1) / self.warmup_steps, share_spent / _LONGEST_WARMUP_SHARE)
        return min(warmth, 1.0) * (1 - 0.99 * share_spent)
