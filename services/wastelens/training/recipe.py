"""Everything that decides how the default detector is trained."""

from pydantic import BaseModel, ConfigDict, PositiveInt


class DetectorRecipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    backbone: str = "mobilenetv3_large_100.ra_in1k"
    pretrained: bool = True
    input_side: int = 320
    steps: PositiveInt = 11_000
    batch_size: PositiveInt = 32
    head_learning_rate: float = 2e-3
    backbone_learning_rate: float = 4e-4
    weight_decay: float = 0.03
    warmup_steps: int = 200
    average_over_steps: int = 500
    # `household` repeats a few objects, so it joins late. The weights of that moment are kept:
    # they show how the recipe does on a source that it has never seen.
    household_joins_at: float = 0.45
    # From here on the labels are softened by the classifier.
    teacher_joins_at: float = 0.7
    seed: int = 0

    @property
    def household_step(self) -> int:
        return round(self.household_joins_at * self.steps)

    @property
    def teacher_step(self) -> int:
        return round(self.teacher_joins_at * self.steps)

    def learning_rate_share(self, step: int) -> float:
        return min((step + 1) / self.warmup_steps, 1.0) * (1 - 0.99 * step / self.steps)
