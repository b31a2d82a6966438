"""Large objects in a folder, named by their content."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from wastelens.runtime.files import write_atomically

_CHUNK_BYTES = 1024 * 1024


class ObjectFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, content: bytes) -> str:
        sha256 = hashlib.sha256(content).hexdigest()
        write_atomically(self._folder / sha256, content)
        return sha256

    def read(self, sha256: str) -> Iterator[bytes]:
        with (self._folder / sha256).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
