"""Writing files that survive a crash whole or not at all."""

import os
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_PARTIAL = ".partial-"
_ABANDONED_SECONDS = 3600


def write_atomically(path: Path, data: bytes | Iterable[bytes], replace: bool = True) -> None:
    """Only the owner can read the file. Without `replace`, it must not exist yet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, partial = tempfile.mkstemp(prefix=_PARTIAL, dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(descriptor)
        (os.replace if replace else os.link)(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def remove_abandoned(folder: Path) -> None:
    """What a process that was killed while writing has left in `folder`."""
    for path in folder.glob(f"{_PARTIAL}*"):
        with suppress(FileNotFoundError):
            if path.is_file() and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()
