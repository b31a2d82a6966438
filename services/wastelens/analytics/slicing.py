"""The ways in which a report divides the kinds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from wastelens.analytics.correction import Ratios
from wastelens.analytics.dimensions import Kind
from wastelens.v1 import reports_pb2
from wastelens.vision.arrays import Indices
from wastelens.vision.rules import RuleSet

UNSURE = ""
_NAMES: dict[int, Callable[[Kind], str]] = {
    reports_pb2.BREAKDOWN_GRADE: lambda kind: "/".join(filter(None, (kind.category, kind.grade))),
    reports_pb2.BREAKDOWN_STREAM: lambda kind: kind.stream,
}
# Whether an item belongs where it was seen, and whether it is recyclable.
_FATES = ("right", "right recyclable", "wrong", "wrong recyclable", "lost", "unjudged", UNSURE)
LOST = _FATES.index("lost")
CONTAMINATION, RECYCLABLES_LOST = range(2)


@dataclass(frozen=True)
class Streams:
    """Residual waste is what rules fall back on. Recyclable is the rest, but for hazards."""

    residual: frozenset[str]
    hazardous: frozenset[str]  # categories
    for_hazards: frozenset[str]

    @classmethod
    def of(cls, rule_sets: Iterable[RuleSet]) -> Self:
        distinct = {rules.version: rules for rules in rule_sets}.values()
        return cls(
            frozenset(rules.fallback for rules in distinct),
            frozenset(name for rules in distinct for name in rules.hazardous),
            frozenset(rules.stream_of(name) for rules in distinct for name in rules.hazardous)
            - {rules.fallback for rules in distinct},
        )

    def fate(self, kind: Kind) -> str:
        if not kind.intended_stream:
            return "unjudged"
        recyclable = kind.stream not in self.residual and kind.category not in self.hazardous
        if recyclable and kind.intended_stream in self.residual:
            return "lost"
        verdict = "right" if kind.stream == kind.intended_stream else "wrong"
        return verdict + " recyclable" * recyclable


@dataclass(frozen=True)
class Slicing:
    names: list[str]  # the last is UNSURE
    name_of: Callable[[Kind], str]
    counted: Ratios
    corrected: Ratios

    def places(self, kinds: list[Kind]) -> Indices:
        """-1 for the kind of an empty picture."""
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array(
            [
                numbers[UNSURE] if k.unsure else numbers[self.name_of(k)] if k.category else -1
                for k in kinds
            ],
            np.int64,
        )


def by_breakdown(breakdown: int, kinds: Iterable[Kind]) -> Slicing:
    name_of = _NAMES.get(breakdown, lambda kind: kind.category)
    names = [*sorted({name_of(kind) for kind in kinds if kind.category} - {UNSURE}), UNSURE]
    each, everything = np.eye(len(names)), np.ones((len(names), len(names)))
    sure = np.array([name != UNSURE for name in names])[:, None]
    return Slicing(names, name_of, Ratios(each, everything), Ratios(each * sure, everything * sure))


def by_fate(streams: Streams) -> Slicing:
    def columns(*sums: tuple[str, ...]) -> np.ndarray:
        return np.array([[fate in some for some in sums] for fate in _FATES], float)

    wrong = ("wrong", "wrong recyclable", "lost")
    judged = ("right", "right recyclable", *wrong)
    recyclable = ("right recyclable", "wrong recyclable", "lost")
    ratios = Ratios(columns(wrong, ("lost",)), columns(judged, recyclable))
    return Slicing(list(_FATES), streams.fate, ratios, ratios)
