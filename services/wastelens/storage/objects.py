"""Where large objects lie, each named by its SHA-256: a folder, or an S3 bucket."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Protocol

from wastelens.client.errors import not_found
from wastelens.client.limits import CHUNK_BYTES
from wastelens.runtime.files import remove_abandoned, write_atomically
from wastelens.runtime.settings import Settings


class ObjectStore(Protocol):
    def put(self, sha256: str, content: IO[bytes]) -> None: ...

    def read(self, sha256: str) -> Iterator[bytes]: ...

    def delete(self, sha256: str) -> None:
        """Also if it is not there."""

    def check(self) -> None:
        """Raises if the store cannot be used."""

    def tidy(self) -> None:
        """Clear up after writers that were killed."""


def open_store(settings: Settings) -> ObjectStore:
    if not settings.s3_url:
        return ObjectFolder(settings.data_dir / "objects")
    from wastelens.storage.bucket import ObjectBucket

    return ObjectBucket(settings)


def chunks(content: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: content.read(CHUNK_BYTES), b"")


def size_of(content: IO[bytes]) -> int:
    """Leaves `content` at its start."""
    size = content.seek(0, io.SEEK_END)
    content.seek(0)
    return size


class ObjectFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, sha256: str, content: IO[bytes]) -> None:
        if not (self._folder / sha256).exists():
            content.seek(0)
            write_atomically(self._folder / sha256, chunks(content))

    def read(self, sha256: str) -> Iterator[bytes]:
        try:
            with (self._folder / sha256).open("rb") as file:
                yield from chunks(file)
        except FileNotFoundError:
            raise not_found(
                f"the object {sha256} is not in the data folder: are the S3 settings missing?"
            ) from None

    def delete(self, sha256: str) -> None:
        (self._folder / sha256).unlink(missing_ok=True)

    def check(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def tidy(self) -> None:
        remove_abandoned(self._folder)
