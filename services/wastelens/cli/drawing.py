"""Copies of pictures with the answer drawn in."""

import itertools
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from wastelens.client import Answer
from wastelens.vision.decoding import decode
from wastelens.vision.drawing import COLOURS, draw_box

_LONG_SIDE = 1600
_MARK = b"drawn by wastelens"
_HAZARD, _UNSURE = "#ff7043", "#cccccc"


def drawing_paths(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """A place for each picture's drawing, in the pictures' own folder structure.

    Earlier drawings in `folder` are replaced and not drawn on again. No other file is replaced.
    """
    folder.mkdir(parents=True, exist_ok=True)
    folder = folder.resolve()
    files = [
        f for f in files if not (f.resolve().is_relative_to(folder) and _is_drawing(f))
    ] or files
    parents = [Path(os.path.abspath(file.parent)) for file in files]
    root = os.path.commonpath(parents)
    taken = {str(file.resolve()).lower() for file in files}
    paths = {}
    for file, parent in zip(files, parents, strict=True):
        names = itertools.chain([file.stem], (f"{file.stem}-{n}" for n in itertools.count(2)))
        options = (folder / parent.relative_to(root) / f"{name}.jpg" for name in names)
        free = (path for path in options if not os.path.exists(path) or _is_drawing(path))
        paths[file] = next(path for path in free if str(path).lower() not in taken)
        taken.add(str(paths[file]).lower())
    return paths


def _is_drawing(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(128)


def save_drawing(data: bytes, answer: Answer, path: Path) -> None:
    image = Image.fromarray(decode(data, _LONG_SIDE).pixels)
    zoom = image.width / answer.width
    for item in reversed(answer.items):
        colour = COLOURS[zlib.crc32(item.stream.encode()) % len(COLOURS)]
        colour = _HAZARD if item.hazard else _UNSURE if item.unsure else colour
        box = [
            zoom * edge for edge in (item.box.left, item.box.top, item.box.right, item.box.bottom)
        ]
        label = f"{item.category}{'?' * item.unsure} {item.confidence:.0%}: {item.stream}"
        draw_box(image, box, label, colour)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=90, comment=_MARK)
