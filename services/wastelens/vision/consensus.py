"""One list of candidates from several looks at a picture."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from wastelens.vision import boxes
from wastelens.vision.arrays import Floats
from wastelens.vision.detections import Detections
from wastelens.vision.merging import SAME_ITEM_IOU, leaders

# An item's size in the network's input, in pixels, over which a look's say grows and fades.
_TOO_SMALL, _LARGE_ENOUGH = 4, 20
_STILL_WHOLE, _TOO_CLOSE = 160, 320
_LEAST_SAY = 0.02
# A power mean: above 1, a look that sees an item counts for more than one that misses it.
_POWER = 1.5


@dataclass(frozen=True)
class Look:
    long_side: int
    mirrored: bool = False
    # Larger than the network was trained at, so that it sees large items only in pieces.
    close: bool = False

    def say(self, xyxy: Floats, picture_long_side: int) -> Floats:
        size = np.sqrt(boxes.area(xyxy)) * self.long_side / picture_long_side
        say = np.interp(size, (_TOO_SMALL, _LARGE_ENOUGH), (_LEAST_SAY, 1))
        if self.close:
            say *= np.interp(size, (_STILL_WHOLE, _TOO_CLOSE), (1, _LEAST_SAY))
        return np.asarray(say)


def consensus(seen: Mapping[Look, Detections], picture_long_side: int) -> Detections:
    """Boxes and presence averaged over the looks, each as far as it can judge an item that size."""
    weighted = (
        replace(found, presence=found.presence**_POWER * look.say(found.xyxy, picture_long_side))
        for look, found in seen.items()
    )
    pooled = reduce(operator.add, weighted)
    if not len(pooled):
        return pooled
    pooled = pooled.most_present(len(pooled))
    same = boxes.iou(pooled.xyxy, pooled.xyxy) > SAME_ITEM_IOU
    groups = same[leaders(same)]
    # A candidate near two leaders supports only the stronger.
    votes = (np.arange(len(groups))[:, None] == groups.argmax(0)) * pooled.presence
    support = votes.sum(1)
    votes /= support[:, None]
    xyxy = votes @ pooled.xyxy
    total_say = sum(look.say(xyxy, picture_long_side) for look in seen)
    presence = np.minimum(support / np.maximum(total_say, 1), 1) ** (1 / _POWER)
    return Detections(pooled.labels, xyxy, presence, votes @ pooled.probabilities)
