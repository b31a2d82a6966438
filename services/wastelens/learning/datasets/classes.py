"""Renaming, merging and dropping classes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from wastelens.learning.datasets.labels import class_name
from wastelens.learning.formats import Annotation, Dataset, DatasetError
from wastelens.vision.categories import category_name


def as_category(name: str) -> str:
    """What models call a class: "E-Waste" is `e_waste`."""
    return category_name(name.replace("/", " ").lower()[:64])


def parse_renames(texts: Iterable[str]) -> dict[str, str]:
    renames: dict[str, str] = {}
    for text in texts:
        old, equals, new = text.rpartition("=")
        if not equals:
            raise DatasetError(f"expected OLD=NEW, got {text!r}")
        if renames.setdefault(class_name(old), class_name(new)) != class_name(new):
            raise DatasetError(f"{old} is renamed twice")
    return renames


def renamed(dataset: Dataset, renames: Mapping[str, str], dropped: Collection[str] = ()) -> Dataset:
    """Classes that end with one name are merged. A dropped class folder takes its photos along."""
    if not renames and not dropped:
        return dataset
    names = {name: name for name in dataset.classes}
    for old in [*renames, *dropped]:
        meant = [n for n in dataset.classes if n == old] or [
            n for n in dataset.classes if as_category(n) == as_category(old)
        ]
        if not meant:
            known = ", ".join(dataset.classes[:50]) or "none"
            raise DatasetError(f"there is no class {old!r}; the classes are: {known}")
        names |= dict.fromkeys(meant, "" if old in dropped else class_name(renames[old]))

    def relabelled(labels: tuple[Annotation, ...]) -> tuple[Annotation, ...]:
        return tuple(replace(one, name=names[one.name]) for one in labels if names[one.name])

    photos = [
        replace(photo, annotations=relabelled(photo.annotations), crowds=relabelled(photo.crowds))
        for photo in dataset.photos
        if all(names[label.name] or label.xyxy is not None for label in photo.annotations)
    ]
    return replace(
        dataset,
        classes=tuple(filter(None, dict.fromkeys(names.values()))),
        photos=photos,
        category_ids={number: names.get(name, "") for number, name in dataset.category_ids.items()},
    )
