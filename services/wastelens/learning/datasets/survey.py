"""One pass over a set's photos: whether each opens, its size, and which are copies."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from wastelens.client.limits import MAX_IMAGE_BYTES
from wastelens.learning import duplicates
from wastelens.learning.formats import Dataset, LabelledPhoto, Problem
from wastelens.vision.decoding import ImageError, decode
from wastelens.vision.origins import Origin, origin_of

_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]{20,}")
_MADE_FROM = re.compile(
    r"(.+?)(?:[-_ ]+(?:aug(?:mented)?|[hv]?flip(?:ped)?|rot(?:ated?)?|blur(?:red)?|noise|copy)"
    r"[-_ ]?\(?\d*\)?)+"
)
_BATCH = 512

Progress = Callable[[int, int], object]  # takes the counts of photos done and in all


@dataclass(frozen=True, slots=True)
class Facts:
    width: int
    height: int
    sha256: bytes
    origin: Origin | None = None  # of a made picture


@dataclass(frozen=True)
class Survey:
    dataset: Dataset  # with an error for each photo that does not open
    facts: dict[str, Facts]  # by photo name
    copies: list[list[str]]  # the names in each group of two or more


def survey(dataset: Dataset, cores: int = 2, progress: Progress = lambda *_: None) -> Survey:
    photos, problems, facts = dataset.photos, list(dataset.problems), {}
    thumbnails = np.zeros((len(photos), duplicates.SIDE, duplicates.SIDE), np.uint8)

    def look(row: int) -> Facts | Problem:
        photo = photos[row]
        try:
            if not photo.path.is_file():
                raise ImageError("not a file")
            with photo.path.open("rb") as file:
                data = file.read(min(photo.path.stat().st_size, MAX_IMAGE_BYTES) + 1)
            picture = decode(data, duplicates.DECODED_SIDE)
        except (ImageError, OSError) as error:
            return Problem(photo.name, 0, str(error), is_error=True, photo=photo.name)
        thumbnails[row] = duplicates.thumbnail(picture.pixels)
        return Facts(picture.width, picture.height, hashlib.sha256(data).digest(), origin_of(data))

    with ThreadPoolExecutor(cores) as pool:
        for start in range(0, len(photos), _BATCH):
            progress(start, len(photos))
            rows = range(len(photos))[start : start + _BATCH]
            for row, result in zip(rows, pool.map(look, rows), strict=True):
                if isinstance(result, Problem):
                    problems.append(result)
                else:
                    facts[photos[row].name] = result

    groups = _Groups(len(photos))
    first_with: dict[object, int] = {}
    for row, photo in enumerate(photos):
        if photo.name in facts:
            groups.join(row, first_with.setdefault(facts[photo.name].sha256, row))
    for links in (_named_alike(photos), duplicates.near_duplicates(thumbnails)):
        for first, second in links:
            groups.join(first, second)
    copies = [[photos[row].name for row in rows] for rows in groups.members() if len(rows) > 1]
    return Survey(replace(dataset, problems=problems), facts, copies)


def _named_alike(photos: Sequence[LabelledPhoto]) -> Iterator[tuple[int, int]]:
    """Augmented copies, which may look quite unlike their source."""
    first_with: dict[tuple[str, str], int] = {}
    for row, photo in enumerate(photos):
        folder, _, name = photo.name.lower().rpartition("/")
        stem = name.rpartition(".")[0] or name
        if match := _ROBOFLOW_COPY.fullmatch(stem):
            # These are spread over the splits' folders, but never over classes' folders.
            whole = [label.name for label in photo.annotations if label.xyxy is None]
            key = (f"/{whole}", match[1])
        else:
            key = (folder, match[1] if (match := _MADE_FROM.fullmatch(stem)) else stem)
        yield row, first_with.setdefault(key, row)


class _Groups:
    """Union-find."""

    def __init__(self, count: int) -> None:
        self._above = list(range(count))

    def _top(self, row: int) -> int:
        while self._above[row] != row:
            self._above[row] = self._above[self._above[row]]
            row = self._above[row]
        return row

    def join(self, first: int, second: int) -> None:
        self._above[self._top(first)] = self._top(second)

    def members(self) -> list[list[int]]:
        found = defaultdict(list)
        for row in range(len(self._above)):
            found[self._top(row)].append(row)
        return list(found.values())
