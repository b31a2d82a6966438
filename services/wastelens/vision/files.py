"""Finding the pictures in a folder."""

import os
import re
from pathlib import Path

# With kinds that cannot be read, so that they are reported and not passed over.
_SUFFIXES = re.compile(r"\.(jpe?g|jpe|jfif|png|webp|hei[cf]|avif|bmp|tiff?|gif)", re.IGNORECASE)
# For pictures that a camera saved under another name.
_FIRST_BYTES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|BM.{4}\0{4}|.{8}(WEBP|hei[cx]|mif1|avif)", re.DOTALL
)


def is_hidden(name: str) -> bool:
    """Also macOS's `._` companions and the folder that its zip files add."""
    return name.startswith(".") or name == "__MACOSX"


def visible_files(folder: Path, _within: tuple[Path, ...] = ()) -> list[Path]:
    """Every file below a folder, in name order. Links are followed, but not in circles."""
    if (real := folder.resolve()) in _within:
        return []
    found = []
    for name in sorted(name for name in os.listdir(folder) if not is_hidden(name)):
        path = folder / name
        found += visible_files(path, (*_within, real)) if path.is_dir() else [path]
    return found


def image_files(folder: Path) -> list[Path]:
    return list(filter(is_picture, visible_files(folder)))


def is_picture(path: Path) -> bool:
    if _SUFFIXES.fullmatch(path.suffix):
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return bool(_FIRST_BYTES.match(file.read(12)))
