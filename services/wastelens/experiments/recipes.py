"""Ways to get more out of a set's photos, compared at equal training steps."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from wastelens.augmentation.orders import Method
from wastelens.experiments.tables import Table

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recipe:
    methods: tuple[Method, ...] = ()
    # Whether training varies each picture as it reads it, as `wastelens train` does.
    live: bool = False


RECIPES = {
    "none": Recipe(),
    "classical": Recipe(("classical",)),
    "pasted": Recipe(("pasted",)),
    "gan": Recipe(("gan",)),
    "live": Recipe(live=True),
    "live+pasted": Recipe(("pasted",), live=True),
}
# By a member's name, or "model" for the whole: a score for each seed, in percent.
Scores = dict[str, list[float]]


class Conditions(BaseModel):
    data: str
    measure: str
    steps: int
    seeds: int


class Row(BaseModel):
    valid: Scores
    test: Scores | None = None

    @property
    def standing(self) -> float:
        return sum(self.valid["model"])


class Trial(Protocol):
    conditions: Conditions

    def scores(self, name: str, split: str) -> Scores:
        """Trains the recipe of that name, unless its work is at hand."""


def compare(trial: Trial, results: Path, has_gan: bool, has_test: bool) -> Table[Conditions, Row]:
    """Only `none` and the best recipe on `valid` are ever scored on `test`."""
    table = Table[Conditions, Row].resumed(results, trial.conditions)
    for name, recipe in RECIPES.items():
        if name not in table.rows and (has_gan or "gan" not in recipe.methods):
            logger.info("row %s", name)
            table.rows[name] = Row(valid=trial.scores(name, "valid"))
            table.save(results)
    for name in ("none", best_of(table)) if has_test else ():
        if table.rows[name].test is None:
            table.rows[name].test = trial.scores(name, "test")
            table.save(results)
    return table


def best_of(table: Table[Conditions, Row]) -> str:
    return max(table.rows, key=lambda name: table.rows[name].standing)
