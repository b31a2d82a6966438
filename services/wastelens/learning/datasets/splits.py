"""Dealing photos into train, valid and test."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wastelens.learning.formats import SPLITS, DatasetError, LabelledPhoto

Shares = Mapping[str, float]
DEFAULT_SHARES = {"train": 0.7, "valid": 0.2, "test": 0.1}
_NOTHING = ""  # photos without labels are spread as a class of their own


def parse_shares(text: str) -> Shares:
    """As in 70/20/10, 80/20 or 0/100."""
    if not re.fullmatch(r"\d+(\.\d+)?([/:,]\d+(\.\d+)?){1,2}", text):
        raise DatasetError(f"expected shares of train/valid/test such as 70/20/10, got {text!r}")
    parts = [float(part) for part in re.split("[/:,]", text)]
    if abs(sum(parts) - 100) > 1 and abs(sum(parts) - 1) > 0.01:
        raise DatasetError(f"the shares {text} add up to {sum(parts):g}, not 100")
    return {split: part / sum(parts) for split, part in zip(SPLITS, parts, strict=False) if part}


def stratified(
    photos: Sequence[LabelledPhoto], copies: Sequence[Sequence[str]], shares: Shares, seed: int = 0
) -> list[LabelledPhoto]:
    """Gives a split to each photo that has none, and the same one to all copies of a photo.

    Copies join whichever of them is held out furthest, so that no held-out photo is trained on.
    The other groups are dealt rarest class first, each to the split that is shortest of that class.
    """
    leader = {name: group[0] for group in copies for name in group}
    groups = defaultdict(list)
    for photo in photos:
        groups[leader.get(photo.name, photo.name)].append(photo)
    chosen, free = {}, []
    for key, members in groups.items():
        if given := {photo.split for photo in members} - {""}:
            chosen[key] = max(given, key=SPLITS.index)
        else:
            free.append(key)

    totals = _class_counts([photo for key in free for photo in groups[key]])

    def rarest(key: str) -> tuple[int, str]:
        return min((totals[name], name) for name in _class_counts(groups[key]))

    random.Random(seed).shuffle(free)
    free.sort(key=lambda key: (rarest(key), -len(groups[key])))
    dealt = {split: Counter[str]() for split in shares}
    for key in free:
        counts, name = _class_counts(groups[key]), rarest(key)[1]
        # Sainte-Laguë's rule, but that training gets a class first, and then valid.
        chosen[key] = min(
            shares,
            key=lambda split: (
                split == "test" or dealt[split][name] > 0,
                (dealt[split][name] + counts[name] / 2) / shares[split],
            ),
        )
        dealt[chosen[key]].update(counts)
    return [replace(photo, split=chosen[leader.get(photo.name, photo.name)]) for photo in photos]


def _class_counts(photos: Sequence[LabelledPhoto]) -> Counter[str]:
    """In how many of the photos each class appears."""
    return Counter(
        name for photo in photos for name in {a.name for a in photo.annotations} or {_NOTHING}
    )
