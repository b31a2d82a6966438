"""The made pictures that an experiment's row adds to the real photos."""

from collections.abc import Sequence
from pathlib import Path

from wastelens.augmentation.making import Supplies, make_pictures
from wastelens.augmentation.orders import AugmentOrder, Method
from wastelens.learning.formats import LabelledPhoto


def made_photos(
    methods: Sequence[Method], supplies: Supplies, folder: Path, **choices: int
) -> list[LabelledPhoto]:
    """`choices` are fields of the order."""
    if not methods:
        return []
    gan = str(supplies.gan) if "gan" in methods else ""
    order = AugmentOrder.model_validate({"methods": methods, "gan_version": gan} | choices)
    return [photo for photo, _ in make_pictures(order, supplies, folder, lambda *_: None)]
