"""Catching category names that are almost surely slips."""

import difflib
from collections.abc import Iterable, Sequence

from wastelens.client.errors import invalid
from wastelens.vision.rules import RuleSet

_SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test"})
_NEARLY_THE_SAME = 0.85


def check_new_names(names: Iterable[str], shipped: Sequence[str], rules: RuleSet) -> None:
    """A name that the site's rules hold is meant, whatever it looks like."""
    for name in sorted(set(names)):
        if name in shipped or rules.names(name):
            continue
        if name in _SPLITS:
            raise invalid(f"{name} is a split and no category: teach from the folder {name} itself")
        if twins := difflib.get_close_matches(name, shipped, 1, _NEARLY_THE_SAME):
            raise invalid(
                f"{name} is very like {twins[0]}: call it that, or first add it to the site's rules"
            )
