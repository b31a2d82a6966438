"""Review pictures on this replica's disk until storage has them."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from wastelens.runtime import metrics
from wastelens.runtime.files import remove_abandoned, write_atomically
from wastelens.v1.pictures_pb2 import StorePictureRequest
from wastelens.v1.storage_pb2_grpc import StorageServiceStub

_TIMEOUT_SECONDS = 10
_TURN_SECONDS = 5
_DAY_SECONDS = 86_400


class PictureSpool:
    """A file each: rows that are deleted from a database linger in its free pages and its log."""

    def __init__(self, folder: Path, days: float, storage: StorageServiceStub) -> None:
        self._folder, self._seconds, self._storage = folder, days * _DAY_SECONDS, storage
        remove_abandoned(folder)
        # Oldest first. A name is the time of arrival.
        self._sizes = {path: path.stat().st_size for path in sorted(folder.glob("*.binpb"))}
        self._size, self._changing = sum(self._sizes.values()), threading.Lock()
        metrics.OUTBOX_BYTES.labels("pictures").set_function(lambda: self._size)

    def add(self, picture: StorePictureRequest, room: int) -> None:
        data, path = picture.SerializeToString(), self._folder / f"{time.time_ns()}.binpb"
        if self._size + len(data) <= room:
            with suppress(OSError):  # no reason to withhold an answer
                write_atomically(path, data, replace=False)
                with self._changing:
                    self._sizes[path] = len(data)
                    self._size += len(data)
                return
        metrics.PICTURES_DROPPED.inc()

    def shrink_to(self, room: int) -> bool:
        """Says whether any picture had to go."""
        dropped = False
        while self._size > room and (path := self._oldest()):
            self._remove(path)
            metrics.PICTURES_DROPPED.inc()
            dropped = True
        return dropped

    def deliver(self) -> None:
        """For a few seconds at most, so that a backlog cannot hold up a shutdown."""
        until = time.monotonic() + _TURN_SECONDS
        while time.monotonic() < until and (path := self._oldest()):
            if time.time() - int(path.stem) / 1e9 > self._seconds:
                metrics.PICTURES_DROPPED.inc()
            else:
                with suppress(FileNotFoundError):  # dropped a moment ago
                    picture = StorePictureRequest.FromString(path.read_bytes())
                    self._storage.StorePicture(picture, _TIMEOUT_SECONDS)
            self._remove(path)

    def _oldest(self) -> Path | None:
        with self._changing:
            return next(iter(self._sizes), None)

    def _remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with self._changing:
            self._size -= self._sizes.pop(path, 0)
