"""A site's correction to the shipped ensemble: two kernel logistic regressions on its answer.

The first asks whether an item is of a taught category at all. It is cautious, and anchors hold it
down around the other categories, so those are not forgotten. The second asks which taught category
it is, and there the site's photos count for more than the shipped answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wastelens.vision.anchors import Anchors
from wastelens.vision.arrays import Floats, Indices, Mask
from wastelens.vision.detections import with_new_labels
from wastelens.vision.ensemble import softmax

_LEAST_CHANCE = 0.01
_STEPS = 200


@dataclass(frozen=True)
class _Regression:
    # How fast a photo's pull fades with distance.
    sharpness: float
    ridge: float
    # The weight of the shipped answer, and of an anchor beside a taught photo.
    trust: float
    anchor_weight: float

    def _kernel(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.exp(self.sharpness * (first @ second.T - 1)))

    def _prior(self, shipped: Floats) -> Floats:
        return np.asarray(self.trust * np.log(shipped + _LEAST_CHANCE))

    def answer(
        self, features: Floats, shipped: Floats, support: Floats, coefficients: Floats
    ) -> Floats:
        return softmax(self._prior(shipped) + self._kernel(features, support) @ coefficients)

    def fit(self, support: Floats, shipped: Floats, wanted: Mask, is_anchor: Mask) -> Floats:
        kernel, prior = self._kernel(support, support), self._prior(shipped)
        weights = np.where(is_anchor, self.anchor_weight, 1).astype(np.float32)[:, None]
        # Nesterov's method. The largest row sum bounds the kernel's largest eigenvalue.
        curvature = 0.5 * float((kernel @ weights).max()) + self.ridge
        root = (self.ridge / curvature) ** 0.5
        coefficients = ahead = np.zeros(wanted.shape, np.float32)
        for _ in range(_STEPS):
            gradient = weights * (softmax(prior + kernel @ ahead) - wanted) + self.ridge * ahead
            previous, coefficients = coefficients, ahead - gradient / curvature
            ahead = coefficients + (1 - root) / (1 + root) * (coefficients - previous)
        return coefficients


_WHETHER = _Regression(sharpness=3, ridge=0.01, trust=1, anchor_weight=1)
_WHICH = _Regression(sharpness=2, ridge=0.02, trust=0.3, anchor_weight=0.1)


@dataclass(frozen=True)
class Adapter:
    labels: tuple[str, ...]  # the shipped ones, then the site's own
    taught: Mask  # (labels,)
    support: Floats  # (n, features)
    whether: Floats  # (n, 2)
    which: Floats  # (n, taught labels)

    def adapt(self, features: Floats, probabilities: Floats) -> Floats:
        shipped = with_new_labels(probabilities, self.labels)
        masses = _masses(shipped, self.taught)
        sides = _WHETHER.answer(features, masses, self.support, self.whether)
        split = _WHICH.answer(features, shipped[:, self.taught], self.support, self.which)
        adapted = shipped * sides[:, :1] / np.maximum(masses[:, :1], 1e-30)
        adapted[:, self.taught] = sides[:, 1:] * split
        return np.asarray(adapted / adapted.sum(1, keepdims=True))


def _masses(shipped: Floats, taught: Mask) -> Floats:
    return np.stack([shipped[:, ~taught].sum(1), shipped[:, taught].sum(1)], 1)


def fit_adapter(
    labels: Sequence[str], features: Floats, probabilities: Floats, truth: Indices, anchors: Anchors
) -> Adapter:
    taught = np.isin(np.arange(len(labels)), truth)
    support = np.concatenate([features, anchors.features])
    is_anchor = np.arange(len(support)) >= len(features)
    shipped = with_new_labels(np.concatenate([probabilities, anchors.probabilities]), labels)
    wanted = np.eye(len(labels), dtype=bool)[np.concatenate([truth, anchors.truth])]
    rows = wanted[:, taught].any(1)
    whether = _WHETHER.fit(support, _masses(shipped, taught), np.stack([~rows, rows], 1), is_anchor)
    which = np.zeros((len(support), taught.sum()), np.float32)
    which[rows] = _WHICH.fit(
        support[rows], shipped[rows][:, taught], wanted[rows][:, taught], is_anchor[rows]
    )
    return Adapter(tuple(labels), taught, support, whether, which)
