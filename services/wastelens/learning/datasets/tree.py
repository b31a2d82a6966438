"""A data set's files, and what a path written on another machine means among them.

Readers open only files that are listed here, so no label file can point outside its set.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from wastelens.learning.formats import DatasetError, Problem
from wastelens.vision.files import is_picture, visible_files

Parts = tuple[str, ...]

PICTURE_FOLDERS = frozenset({"images", "image", "img", "imgs", "jpegimages", "photos", "pictures"})
_LABEL_FOLDERS = frozenset({"labels", "label", "annotations", "annotation", "txt", "xml", "xmls"})
_TEXT_SUFFIXES = frozenset({"txt", "xml", "json", "yaml", "yml", "names", "labels", "csv"})
_SPLIT = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<valid>val(?:id(?:ation)?)?)|(?P<test>test(?:ing)?))"
    r"[-_ ]?(?:\d*|set|data|images)"
)
_MAX_TEXT_BYTES = 64 * 2**20


def parts_of(reference: str) -> Parts:
    """A path as Windows and macOS compare it: without regard to case or to composed accents."""
    folded = unicodedata.normalize("NFC", reference.strip()).casefold().replace("\\", "/")
    return tuple(part for part in folded.split("/") if part not in ("", ".", ".."))


def split_named(words: Iterable[str]) -> str:
    """The split that the last such word names: `val2017` is `valid`."""
    found = [match.lastgroup or "" for word in words if (match := _SPLIT.fullmatch(word))]
    return found[-1] if found else ""


@lru_cache(maxsize=4096)
def _place(folder: Parts) -> Parts:
    roles = PICTURE_FOLDERS | _LABEL_FOLDERS
    return tuple(split_named([part]) or part for part in folder if part not in roles)


def shared_ending(first: Parts, second: Parts) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((count for count, (a, b) in enumerate(pairs) if a != b), len(pairs))


@dataclass(frozen=True, slots=True, eq=False)
class File:
    path: Path
    name: str
    folder: Parts
    stem: str
    suffix: str

    @property
    def split(self) -> str:
        return split_named(self.folder)

    @property
    def place(self) -> Parts:
        """The same for `train/images` and `train/labels`."""
        return _place(self.folder)

    def text(self) -> str:
        if self.path.stat().st_size > _MAX_TEXT_BYTES:
            raise DatasetError(f"too large: the limit is {_MAX_TEXT_BYTES // 2**20} MB")
        try:
            return self.path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise DatasetError("not UTF-8 text: save it as UTF-8") from None


def _stem_and_suffix(name: str) -> tuple[str, str]:
    stem, dot, suffix = name.rpartition(".")
    return (stem, suffix) if dot else (name, "")


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pictures: list[File] = []
        self.problems: list[Problem] = []
        self._texts: list[File] = []
        self._by_stem: dict[str, list[File]] = defaultdict(list)
        self._by_place: dict[tuple[Parts, str], list[File]] = defaultdict(list)
        folders: dict[str, Parts] = {}
        for path in visible_files(root):
            name = "/".join(path.parts[len(root.parts) :])
            parent = name.rpartition("/")[0]
            folder = folders.get(parent) or folders.setdefault(parent, parts_of(parent))
            file = File(path, name, folder, *_stem_and_suffix("/".join(parts_of(path.name))))
            if file.suffix in _TEXT_SUFFIXES:
                self._texts += [file] * path.is_file()
            elif is_picture(path):
                self.pictures.append(file)
                self._by_stem[file.stem].append(file)
                self._by_place[file.place, file.stem].append(file)
        self._places = {place for place, _ in self._by_place}
        self._place_names = {name for place in self._places for name in place}

    def texts(self, *suffixes: str) -> list[File]:
        return [file for file in self._texts if file.suffix in suffixes]

    def warn(self, file: File, line: int, message: str) -> None:
        self.problems.append(Problem(file.name, line, message))

    def error(self, file: File, line: int, message: str, photo: File | None = None) -> None:
        self.problems.append(Problem(file.name, line, message, True, photo.name if photo else ""))

    def partners(self, label: File) -> list[File]:
        """The pictures that a label file is named after."""
        place = label.place
        for stem in (label.stem, _stem_and_suffix(label.stem)[0]):  # also a.jpg.txt
            found = self._by_place.get((place, stem), [])
            if not found and place not in self._places:  # saved to a folder of any name
                found = [p for p in self._by_stem.get(stem, []) if label.split in ("", p.split)]
            if stem != label.stem:
                found = [p for p in found if f"{p.stem}.{p.suffix}" == label.stem]
            if found:
                return found
        return []

    def named(self, reference: str, source: File, split: str = "") -> list[File]:
        """The pictures that best fit a path, or a bare stem, written in `source`."""
        *above, name = parts_of(reference) or ("",)
        stem, suffix = _stem_and_suffix(name)
        nearby = self._by_place.get((source.place + _place(tuple(above)), stem), [])
        found = [p for p in nearby if p.suffix == suffix]
        found = found or [p for p in self._by_stem.get(stem, []) if p.suffix == suffix]
        found = found or self._by_stem.get(name, [])
        # The only 0001.jpg is not the one meant if it lies in another batch or split.
        found = [
            p
            for p in found
            if not (split and p.split and p.split != split and source.split)
            and (not above or above[-1] in p.folder or above[-1] not in self._place_names)
        ]

        def fit(picture: File) -> tuple[int, ...]:
            return (
                shared_ending(picture.folder, tuple(above)),
                picture.split == split,
                shared_ending(picture.place[::-1], source.place[::-1]),
                not PICTURE_FOLDERS.isdisjoint(picture.folder),  # and not a mask of that name
                reference.endswith(picture.path.name),
            )

        best = max(map(fit, found), default=None)
        return [picture for picture in found if fit(picture) == best]

    def pass_over(self, kept: Collection[str], why: str) -> None:
        """Reports, folder by folder, the pictures whose names are not among `kept`."""
        counts = Counter(p.name.rpartition("/")[0] for p in self.pictures if p.name not in kept)
        for folder, count in counts.items():
            self.problems.append(Problem(folder or ".", 0, f"{count} pictures left out: {why}"))
