"""From a site's examples to its adapter, and to an honest estimate of how well that does."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from wastelens.classification.adapter import Adapter, fit_adapter
from wastelens.classification.examples import CROP, Example
from wastelens.client.errors import invalid
from wastelens.vision.anchors import Anchors
from wastelens.vision.arrays import Floats
from wastelens.vision.calibration import Calibration
from wastelens.vision.detections import with_new_labels

MAX_PHOTOS = 1000
_MAX_CATEGORIES = 100
_FOLDS = 5


def merge_examples(earlier: Sequence[Example], new: Sequence[Example]) -> list[Example]:
    """Each photo once. Teaching an earlier photo again corrects its category."""
    distinct: list[Example] = []
    for example in new:
        twin = next((other for other in distinct if other.is_same_photo(example)), None)
        if twin is None:
            distinct.append(example)
        elif twin.category != example.category:
            raise invalid(
                f"{twin.name} and {example.name} are the same photo, under both"
                f" {twin.category} and {example.category}: remove one"
            )
    kept = [old for old in earlier if not any(old.is_same_photo(example) for example in distinct)]
    counts = Counter(example.category for example in kept + distinct)
    for example in distinct:
        if counts[example.category] < 2:
            raise invalid(
                f"{example.category} has only one photo ({example.name}):"
                " it needs two different ones, and about ten work well"
            )
    if counts.total() > MAX_PHOTOS or len(counts) > _MAX_CATEGORIES:
        raise invalid(
            f"a site can be taught {MAX_PHOTOS} photos of {_MAX_CATEGORIES} categories;"
            f" this would make {counts.total()} of {len(counts)}"
        )
    return kept + distinct


def site_labels(shipped: Sequence[str], examples: Sequence[Example]) -> tuple[str, ...]:
    return (*shipped, *sorted({example.category for example in examples} - set(shipped)))


def learn(labels: Sequence[str], examples: Sequence[Example], anchors: Anchors) -> Adapter:
    return fit_adapter(
        labels,
        np.concatenate([example.features for example in examples]),
        np.concatenate([example.probabilities for example in examples]),
        np.array([labels.index(example.category) for example in examples for _ in example.views]),
        anchors,
    )


def cross_validate(
    labels: tuple[str, ...],
    examples: Sequence[Example],
    taught: Sequence[Example],
    anchors: Anchors,
) -> Calibration:
    """Each example's crop, as judged after learning from `taught` less that example's fold."""
    # Dealing out the examples in order of category spreads each category over the folds.
    dealt = sorted(examples, key=lambda example: example.category)
    answers: dict[Example, Floats] = {}
    for fold in filter(None, (dealt[start::_FOLDS] for start in range(_FOLDS))):
        features = np.stack([example.features[CROP] for example in fold])
        shipped = np.stack([example.probabilities[CROP] for example in fold])
        if rest := [example for example in taught if example not in fold]:
            judged = learn(labels, rest, anchors).adapt(features, shipped)
        else:
            judged = with_new_labels(shipped, labels)
        answers.update(zip(fold, judged, strict=True))
    truth = np.array([labels.index(example.category) for example in examples])
    return Calibration(labels, np.stack([answers[example] for example in examples]), truth)
