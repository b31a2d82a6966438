"""A site's correction to the shipped ensemble: kernel logistic regression on top of its answer.

The correction fades with distance from the taught photos, and anchors hold it down around the
shipped categories, so that what was not taught stays as it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wastelens.vision.anchors import Anchors
from wastelens.vision.arrays import Floats, Indices
from wastelens.vision.ensemble import softmax

_SHARPNESS = 3.0
_RIDGE = 0.05
_ANCHOR_WEIGHT = 0.3
# How far the shipped answer is trusted, and the least chance that it leaves any category.
_TRUST = 0.7
_LEAST_CHANCE = 0.01
_STEPS = 150


@dataclass(frozen=True)
class Adapter:
    labels: tuple[str, ...]  # the shipped ones, then the site's own
    support: Floats  # (n, features)
    coefficients: Floats  # (n, labels)

    def adapt(self, features: Floats, probabilities: Floats) -> Floats:
        correction = _kernel(features, self.support) @ self.coefficients
        return softmax(_prior(probabilities, len(self.labels)) + correction)


def _kernel(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.exp(_SHARPNESS * (first @ second.T - 1)))


def _prior(probabilities: Floats, label_count: int) -> Floats:
    padded = np.pad(probabilities, ((0, 0), (0, label_count - probabilities.shape[1])))
    return np.asarray(_TRUST * np.log(padded + _LEAST_CHANCE))


def fit_adapter(
    labels: Sequence[str], features: Floats, probabilities: Floats, truth: Indices, anchors: Anchors
) -> Adapter:
    support = np.concatenate([features, anchors.features])
    prior = _prior(np.concatenate([probabilities, anchors.probabilities]), len(labels))
    wanted = np.eye(len(labels), dtype=np.float32)[np.concatenate([truth, anchors.truth])]
    weights = np.full((len(support), 1), _ANCHOR_WEIGHT, np.float32)
    weights[: len(features)] = 1
    kernel = _kernel(support, support)

    # Nesterov's method. The largest row sum bounds the kernel's largest eigenvalue.
    curvature = 0.5 * float((kernel @ weights).max()) + _RIDGE
    root = (_RIDGE / curvature) ** 0.5
    coefficients = ahead = np.zeros_like(wanted)
    for _ in range(_STEPS):
        gradient = weights * (softmax(prior + kernel @ ahead) - wanted) + _RIDGE * ahead
        previous, coefficients = coefficients, ahead - gradient / curvature
        ahead = coefficients + (1 - root) / (1 + root) * (coefficients - previous)
    return Adapter(tuple(labels), support, coefficients)
