"""Reading YOLO: a text file of boxes or polygons for each photo, and a list of class names."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import yaml

from wastelens.learning.datasets import sidecars
from wastelens.learning.datasets.labels import annotation, class_name, numbers
from wastelens.learning.datasets.tree import File, Parts, Tree, parts_of, shared_ending, split_named
from wastelens.learning.formats import Annotation, Dataset, DatasetError

_NAME_LISTS = ("classes", "_classes", "labels", "predefined_classes")
_MAX_YAML_BYTES = 2**20
_MAX_SHARE = 2  # beyond it, a number is in pixels


def label_files(tree: Tree) -> list[tuple[File, list[File]]]:
    pairs = [(file, tree.partners(file)) for file in tree.texts("txt")]
    folders = {file.folder for file, pictures in pairs if pictures}
    return [
        (file, pictures)
        for file, pictures in pairs
        if pictures
        or (
            file.folder in folders
            and file.stem not in _NAME_LISTS
            and not file.stem.startswith("readme")
            and not sidecars.is_split_list(tree, file)
        )
    ]


def read(tree: Tree, chosen: File | None = None) -> Dataset:
    source, settings = _settings(tree, chosen)
    members = _members(tree, source, settings) if source else []
    splits = sidecars.splits_of(tree, members or sidecars.listed_splits(tree))
    lists = {source: _yaml_names(source, settings)} if source else _name_lists(tree)
    by_folder: dict[Parts, dict[int, str]] = {}
    for file, names in lists.items():
        by_folder.setdefault(file.folder, names)
    read_labels = partial(_read_labels, tree, cache(partial(_nearest, by_folder)))
    photos = sidecars.labelled_photos(
        tree, sidecars.paired(tree, label_files(tree)), splits, read_labels
    )
    classes = [name for names in lists.values() for name in names.values()]
    if not lists:
        classes = sorted({label.name for photo in photos for label in photo.annotations}, key=int)
        for file, _ in label_files(tree)[:1]:
            tree.warn(file, 0, "there is no data.yaml or classes.txt, so classes are only numbers")
    return Dataset("yolo", tuple(dict.fromkeys(classes)), photos, tree.problems)


def _settings(tree: Tree, chosen: File | None) -> tuple[File | None, dict[str, Any]]:
    found = {}
    for file in [chosen] if chosen else tree.texts("yaml", "yml"):
        if file.path.stat().st_size > _MAX_YAML_BYTES:
            raise DatasetError(f"{file.name} is too large: the limit is 1 MB")
        try:
            # Every value stays text, or a class called `no` would be False.
            settings = yaml.load(file.path.read_bytes(), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            mark = getattr(error, "problem_mark", None)
            where = f"{file.name}:{mark.line + 1}" if mark else file.name
            raise DatasetError(f"{where}: not YAML: {getattr(error, 'problem', error)}") from None
        if isinstance(settings, dict) and "names" in settings:
            found[file] = settings
        elif chosen or file.stem == "data":
            raise DatasetError(f"{file.name}: expected the classes under `names:`")
    if len({tuple(_yaml_names(*entry).items()) for entry in found.items()}) > 1:
        names = " and ".join(file.name for file in list(found)[:3])
        raise DatasetError(f"{names} list different classes: give the path of the one to use")
    return min(found.items(), key=lambda entry: entry[0].stem != "data", default=(None, {}))


def _yaml_names(source: File, settings: dict[str, Any]) -> dict[int, str]:
    names = settings["names"]
    try:
        if not isinstance(names, list | dict):
            raise DatasetError("expected a list, or a name for each number")
        pairs = names.items() if isinstance(names, dict) else enumerate(names)
        return dict(sorted((int(number), class_name(name)) for number, name in pairs))
    except ValueError as error:
        raise DatasetError(f"{source.name}: names: {error}") from None


def _name_lists(tree: Tree) -> dict[File, dict[int, str]]:
    files = [file for file in tree.texts("txt") if file.stem in _NAME_LISTS]
    lists = {}
    for file in sorted(files, key=lambda f: f.stem != "classes") + tree.texts("names", "labels"):
        try:
            lines = filter(str.strip, file.text().splitlines())
            lists[file] = dict(enumerate(map(class_name, lines)))
        except DatasetError as error:
            raise DatasetError(f"{file.name}: {error}") from None
    return lists


def _members(tree: Tree, source: File, settings: dict[str, Any]) -> list[tuple[str, list[File]]]:
    members = []
    for key, value in settings.items():
        split = split_named([key])
        for entry in value if isinstance(value, list) else [value]:
            if split and isinstance(entry, str) and entry not in ("", "null", "~"):
                pictures = _pictures_at(tree, source, entry, split)
                if not pictures:
                    tree.warn(source, 0, f"{key}: there are no photos at {entry[:200]!r}")
                members.append((split, pictures))
    return members


def _pictures_at(tree: Tree, source: File, entry: str, split: str) -> list[File]:
    """By the path's ending, since its start is often that of another machine."""
    wanted = parts_of(entry)
    if entry.lower().endswith(".txt"):
        lists = (file for file in tree.texts("txt") if f"{file.stem}.txt" == wanted[-1])
        best = max(lists, key=lambda f: shared_ending(f.folder, wanted[:-1]), default=None)
        return sidecars.listed_pictures(tree, best, split) if best else []
    folders = {p.folder[:depth] for p in tree.pictures for depth in range(len(p.folder) + 1)}
    if (exact := source.folder + wanted) in folders:
        fitting = {exact}
    else:
        # test/images is not to be taken for train/images.
        folders = {f for f in folders if split_named(f) == split_named(wanted[-2:])}
        longest = max((shared_ending(folder, wanted) for folder in folders), default=0)
        fitting = {f for f in folders if longest and shared_ending(f, wanted) == longest}
    return [p for p in tree.pictures if any(p.folder[: len(f)] == f for f in fitting)]


def _nearest(names: dict[Parts, dict[int, str]], folder: Parts) -> dict[int, str] | None:
    """LabelImg keeps a classes.txt in each folder, and their orders may differ."""
    if folder in names or not names:
        return names.get(folder)
    return names[max(names, key=lambda other: shared_ending(other[::-1], folder[::-1]))]


def _read_labels(
    tree: Tree, names_for: Callable[[Parts], dict[int, str] | None], label: File, picture: File
) -> list[Annotation]:
    annotations = []
    for number, line in enumerate(label.text().splitlines(), 1):
        if fields := _fields(line):
            try:
                found, remark = _read_row(numbers(fields), names_for(label.folder))
            except DatasetError as error:
                tree.error(label, number, str(error), picture)
                continue
            annotations.append(found)
            if remark:
                tree.warn(label, number, remark)
    return annotations


def _fields(line: str) -> list[str]:
    """Between spaces or semicolons, a comma within a number is its decimal point."""
    line = line.partition("#")[0].replace(";", " ").strip(" \t,")
    fields = [field.strip(",") for field in line.split()]
    return re.split(r"\s*,\s*", line) if len(fields) == 1 else fields


def _read_row(row: list[float], names: dict[int, str] | None) -> tuple[Annotation, str]:
    number, *values = row
    if len(values) < 4 or len(values) % 2:
        raise DatasetError(
            "expected a class and 4 numbers for a box, or 3 or more pairs for a polygon,"
            f" got {len(values)} numbers"
        )
    if number < 0 or number % 1 or (names is not None and int(number) not in names):
        known = f": the classes are {min(names)} to {max(names)}" if names else ""
        raise DatasetError(f"there is no class {number:g}{known}")
    if max(values) > _MAX_SHARE:
        raise DatasetError(f"expected shares from 0 to 1, got {max(values):g}: are these pixels?")
    points = np.array(values, np.float32).reshape(-1, 2)
    if len(points) == 2:
        if min(values[2:]) < 0:
            raise DatasetError("the box's width or height is negative")
        centre, size = points
        points = np.array([centre - size / 2, centre + size / 2])
    return annotation(names[int(number)] if names else str(int(number)), points)
