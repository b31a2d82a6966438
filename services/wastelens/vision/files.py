"""Finding the pictures in a folder."""

import os
from pathlib import Path

_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".bmp", ".tif", ".tiff"}
)
# File type marks at a fixed offset, for pictures that a camera saved under another name.
_MARKS = (
    *((0, mark) for mark in (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")),
    *((8, mark) for mark in (b"WEBP", b"heic", b"heix", b"mif1")),
)


def is_hidden(name: str) -> bool:
    """Also macOS's `._` companions and the folder that its zip files add."""
    return name.startswith(".") or name == "__MACOSX"


def image_files(folder: Path) -> list[Path]:
    """Every picture below a folder, in name order."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_stop):
        folders[:] = [name for name in folders if not is_hidden(name)]
        found += [Path(parent, name) for name in names if not is_hidden(name)]
    return sorted(filter(_is_picture, found))


def _stop(error: OSError) -> None:
    raise error


def _is_picture(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        start = file.read(12)
    return any(start.startswith(mark, offset) for offset, mark in _MARKS)
