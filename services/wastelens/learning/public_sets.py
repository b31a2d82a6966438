"""The public photo sets behind the default models, and their classes as our categories."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wastelens.learning.datasets.reading import read_folder
from wastelens.learning.formats import LabelledPhoto
from wastelens.vision.arrays import Floats
from wastelens.vision.categories import DEFAULT_CATEGORIES

_ANY = " ".join(DEFAULT_CATEGORIES[:7]) + " other"


@dataclass(frozen=True)
class PublicSet:
    name: str
    # A class maps to several categories where its name leaves the material open.
    categories: Mapping[str, str]
    # Sets with no split to tune on give up the last part of `train` for it.
    held_out_count: int = 0

    def read(self, data: Path, split: str) -> list[LabelledPhoto]:
        return read_folder(data / self.name).photos_in(split)

    def training_photos(self, data: Path) -> list[LabelledPhoto]:
        held_out = {photo.path for photo in self._held_out(data)}
        return [photo for photo in self.read(data, "train") if photo.path not in held_out]

    def tuning_photos(self, data: Path) -> list[LabelledPhoto]:
        return self._held_out(data) if self.held_out_count else self.read(data, "valid")

    def _held_out(self, data: Path) -> list[LabelledPhoto]:
        if not self.held_out_count:
            return []
        photos = self.read(data, "train")
        return photos[:: max(2, len(photos) // self.held_out_count)][: self.held_out_count]

    def possible_categories(self, class_name: str) -> Floats:
        """1 for each default category that an item of this class may be, else 0."""
        return category_mask(*self.categories[class_name].split())


def category_mask(*categories: str) -> Floats:
    return np.array([name in categories for name in DEFAULT_CATEGORIES], np.float32)


def is_any_of(categories: Floats, mask: Floats) -> bool:
    """`categories` starts with the default ones, and may go on."""
    return bool(categories[: len(mask)] @ mask)


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


MATERIALS = PublicSet(
    "materials",
    _same("cardboard", "glass", "metal", "paper", "plastic") | {"biodegradable": "organic"},
)
LITTER = PublicSet(
    "litter",
    {
        "Aluminium foil": "metal",
        "Bottle cap": "plastic metal",
        "Broken glass": "glass",
        "Cigarette": "other",
        "Clear plastic bottle": "plastic",
        "Crisp packet": "plastic",
        "Cup": "plastic paper",
        "Drink can": "metal",
        "Food Carton": "cardboard",
        "Food container": "plastic",
        "Food waste": "organic",
        "Garbage bag": "plastic",
        "Glass bottle": "glass",
        "Lid": "plastic metal",
        "Other Carton": "cardboard",
        "Other can": "metal",
        "Other container": "plastic glass metal",
        "Other plastic": "plastic",
        "Other plastic bottle": "plastic",
        "Other plastic wrapper": "plastic",
        "Paper": "paper",
        "Paper bag": "paper",
        "Plastic bag wrapper": "plastic",
        "Plastic film": "plastic",
        "Pop tab": "metal",
        "Single-use carrier bag": "plastic",
        "Straw": "plastic",
        "Styrofoam piece": "plastic",
        "Unlabeled litter": _ANY,
    },
    held_out_count=80,
)
HOUSEHOLD = PublicSet(
    "household",
    _same("glass", "metal", "plastic")
    | {"cable": "e_waste", "e-waste": "e_waste", "medical waste": "medical", "can": "metal"},
)
ELECTRONICS = PublicSet(
    "electronics",
    dict.fromkeys(("laptop", "monitor", "mouse", "phone", "keyboard"), "e_waste")
    | {"plastic bottle": "plastic"},
)
TRASHNET = PublicSet(
    "trashnet",
    _same("cardboard", "glass", "metal", "paper", "plastic") | {"trash": "other"},
)
TEXTILES = PublicSet("textiles", _same("textile"))
NO_WASTE = PublicSet("no-waste", {}, held_out_count=25)

ALL = (MATERIALS, LITTER, HOUSEHOLD, ELECTRONICS, TRASHNET, TEXTILES, NO_WASTE)

# litter's classes as grades. A cup or a cap has its grade under each category that it may be.
LITTER_GRADES = {
    "Aluminium foil": "foil",
    "Bottle cap": "cap_or_lid",
    "Broken glass": "broken",
    "Clear plastic bottle": "clear_pet_bottle",
    "Crisp packet": "film",
    "Cup": "cup",
    "Drink can": "drink_can",
    "Food Carton": "food_carton",
    "Food container": "food_container",
    "Garbage bag": "film",
    "Glass bottle": "bottle",
    "Lid": "cap_or_lid",
    "Other Carton": "other_carton",
    "Other can": "other_can",
    "Other plastic": "other_plastic",
    "Other plastic bottle": "other_plastic_bottle",
    "Other plastic wrapper": "film",
    "Paper": "sheet",
    "Paper bag": "bag",
    "Plastic bag wrapper": "film",
    "Plastic film": "film",
    "Single-use carrier bag": "film",
    "Straw": "other_plastic",
    "Styrofoam piece": "foam",
}
