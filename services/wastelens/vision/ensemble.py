"""Classifying a picture with a weighted average of networks."""

from dataclasses import dataclass

import numpy as np

from wastelens.vision.arrays import Floats, Pixels
from wastelens.vision.backends import NetworkLoader, OnnxNetwork
from wastelens.vision.bundles import Bundle, ClassifierRecord
from wastelens.vision.resizing import resized

_MIN_GRADE_SHARE = 0.6


@dataclass(frozen=True)
class Opinion:
    features: Floats  # the first member's, of length 1
    votes: Floats  # (members, labels)
    probabilities: Floats  # (labels,)
    grades: dict[str, str]  # by category, where one grade stands out


def softmax(logits: Floats) -> Floats:
    shares = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(shares / shares.sum(-1, keepdims=True))


def combine(votes: Floats, weights: Floats, temperature: float) -> Floats:
    """The calibrated weighted average over the first axis."""
    return softmax(np.log(np.tensordot(weights, votes, 1) + 1e-9) / temperature)


class Ensemble:
    def __init__(self, bundle: Bundle[ClassifierRecord], load: NetworkLoader = OnnxNetwork) -> None:
        self.record = bundle.record
        members = self.record.members
        self.networks = [load(bundle.folder / f"{m.name}.onnx") for m in members]
        self._weights = np.array([member.weight for member in members], np.float32)
        self.input_side = max(member.side for member in members)

    def judge(self, pixels: Pixels) -> Opinion:
        outputs = [
            network.run(resized(pixels, member.side, member.side))
            for member, network in zip(self.record.members, self.networks, strict=True)
        ]
        features, votes, grade_votes = zip(*outputs, strict=True)
        return Opinion(
            features=features[0],
            votes=np.stack(votes),
            probabilities=combine(np.stack(votes), self._weights, self.record.temperature),
            grades=self._grades(self._weights @ np.stack(grade_votes)),
        )

    def _grades(self, shares: Floats) -> dict[str, str]:
        totals: dict[str, float] = {}
        for (category, _), share in zip(self.record.grades, shares.tolist(), strict=False):
            totals[category] = totals.get(category, 0) + share
        return {
            category: grade
            for (category, grade), share in zip(self.record.grades, shares.tolist(), strict=False)
            if share > _MIN_GRADE_SHARE * totals[category]
        }
