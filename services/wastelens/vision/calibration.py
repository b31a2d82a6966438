"""How certain of an item's stream a model must be, to hold a wrong-bin rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from wastelens.v1 import storage_pb2
from wastelens.vision.arrays import Floats, Indices, Mask
from wastelens.vision.rules import RuleSet

# However well the examples went, a stream less likely than not is no answer.
LEAST_CERTAINTY = 0.5


def _same_stream(rules: RuleSet, labels: Sequence[str]) -> Mask:
    streams = np.array([rules.stream_of(label) for label in labels])
    return np.asarray(streams[:, None] == streams)


def stream_certainty(rules: RuleSet, labels: Sequence[str], probabilities: Floats) -> Floats:
    """For each row, the chance that the most likely category's stream is the right one."""
    return np.asarray((probabilities * _same_stream(rules, labels)[probabilities.argmax(1)]).sum(1))


@dataclass(frozen=True)
class Calibration:
    """A model's answers on labelled items that it was not trained on."""

    labels: tuple[str, ...]
    probabilities: Floats  # (n, labels)
    truth: Indices  # (n,)

    @classmethod
    def from_message(cls, message: storage_pb2.Calibration) -> Self:
        shape = (len(message.labels), len(message.categories))
        probabilities = np.array(message.probabilities, np.float32).reshape(shape)
        return cls(tuple(message.categories), probabilities, np.array(message.labels, int))

    def to_message(self) -> storage_pb2.Calibration:
        return storage_pb2.Calibration(
            categories=self.labels,
            probabilities=self.probabilities.ravel().tolist(),
            labels=self.truth.tolist(),
        )

    def certainty(self, rules: RuleSet) -> Floats:
        return stream_certainty(rules, self.labels, self.probabilities)

    def wrong_stream(self, rules: RuleSet) -> Mask:
        return np.asarray(
            ~_same_stream(rules, self.labels)[self.probabilities.argmax(1), self.truth]
        )

    def can_bound(self, wrong_bin_rate: float) -> bool:
        """Whether the examples are enough: 19 for 5%, 99 for 1%."""
        return self._mistakes_allowed(wrong_bin_rate) >= 0

    def threshold(self, rules: RuleSet, wrong_bin_rate: float) -> float:
        """Items are sure above this certainty.

        This is conformal risk control: with (mistakes + 1) / (n + 1) at most the rate on the
        examples, the expected share of like items that is sure and wrong is at most the rate.
        With too few examples for that, it lets none of their mistakes through.
        """
        mistakes = np.sort(self.certainty(rules)[self.wrong_stream(rules)])[::-1]
        allowed = max(0, self._mistakes_allowed(wrong_bin_rate))
        return float(mistakes[allowed:].max(initial=LEAST_CERTAINTY))

    def _mistakes_allowed(self, wrong_bin_rate: float) -> int:
        return math.floor(wrong_bin_rate * (len(self.truth) + 1) + 1e-9) - 1


def calibration_file(bundle_folder: Path, profile: str) -> Path:
    return bundle_folder / f"calibration-{profile}.binpb"


def load_calibration(bundle_folder: Path, profile: str) -> Calibration:
    data = calibration_file(bundle_folder, profile).read_bytes()
    return Calibration.from_message(storage_pb2.Calibration.FromString(data))
