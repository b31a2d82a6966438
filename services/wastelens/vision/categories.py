"""What an item can be. Where it goes is a rule set's business."""

import re
import unicodedata

DEFAULT_CATEGORIES = (
    "plastic",
    "paper",
    "cardboard",
    "glass",
    "metal",
    "organic",
    "textile",
    "e_waste",
    "battery",
    "medical",
    "other",
)
NOT_WASTE = "not_waste"

GRADES = {
    "plastic": (
        "clear_pet_bottle",
        "other_plastic_bottle",
        "film",
        "cup",
        "food_container",
        "foam",
        "cap_or_lid",
        "other_plastic",
    ),
    "metal": ("drink_can", "other_can", "foil", "cap_or_lid"),
    "cardboard": ("food_carton", "other_carton"),
    "paper": ("cup", "bag", "sheet"),
    "glass": ("bottle", "broken"),
}

_MAX_NAME_LENGTH = 64


def category_name(text: str) -> str:
    """The name for what a person typed: "E-Waste" and "e waste" are both `e_waste`."""
    name = re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", text).strip().lower())
    if not 0 < len(name) <= _MAX_NAME_LENGTH or not name.isprintable() or "/" in name:
        raise ValueError(
            f"expected a category of 1 to {_MAX_NAME_LENGTH} printable characters"
            f" without '/', got {text[:80]!r}"
        )
    return name
