"""Unpacking a zip file that may come from anyone."""

import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from wastelens.learning.formats import DatasetError
from wastelens.vision.files import is_hidden

_MAX_ENTRIES = 1_000_000
_MAX_DEPTH = 32
# Photos do not compress, and labels do about tenfold.
_MAX_GROWTH, _ALWAYS_ALLOWED_BYTES = 50, 256 * 2**20
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1


def unpack(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as zipped:
            entries = zipped.infolist()
            _check_size(entries, archive, folder)
            for entry in entries:
                if parts := _parts(entry):
                    target = folder.joinpath(*parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    # zipfile stops at the size that was checked. A link becomes a plain file.
                    with zipped.open(entry) as source, target.open("xb") as copy:
                        shutil.copyfileobj(source, copy)
    except (FileExistsError, NotADirectoryError):
        raise DatasetError(f"{archive.name} holds {entry.filename[:200]!r} twice") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise DatasetError(
            f"expected a folder or a whole zip file, got {archive.name}: {error}"
        ) from None


def _check_size(entries: list[zipfile.ZipInfo], archive: Path, folder: Path) -> None:
    if len(entries) > _MAX_ENTRIES:
        raise DatasetError(f"{archive.name} holds too many files: the limit is {_MAX_ENTRIES:,}")
    size = sum(entry.file_size for entry in entries)
    if size > max(_ALWAYS_ALLOWED_BYTES, _MAX_GROWTH * archive.stat().st_size):
        raise DatasetError(
            f"{archive.name} would grow to {size // 2**20:,} MB, over {_MAX_GROWTH} times its"
            " size: if you trust it, unpack it and give the folder"
        )
    if size > shutil.disk_usage(folder).free:
        raise DatasetError(f"no room to unpack {size // 2**20:,} MB: set TMPDIR to a larger disk")


def _parts(entry: zipfile.ZipInfo) -> list[str]:
    """Where an entry belongs; nowhere if it is a folder or hidden."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.endswith("/"):
        return []
    if ".." in parts or name.startswith("/") or name[1:3] == ":/" or len(parts) > _MAX_DEPTH:
        raise DatasetError(f"the zip entry {name[:200]!r} points outside the data set")
    # The other methods cannot be stopped at a size.
    plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if entry.flag_bits & _ENCRYPTED or not plain:
        raise DatasetError("the zip has a password or a rare compression: unpack it first")
    return [] if any(map(is_hidden, parts)) else parts
