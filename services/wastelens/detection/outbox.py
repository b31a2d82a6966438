"""Answers on this replica's disk until analytics has them."""

import sqlite3
import threading
from pathlib import Path

from wastelens.client.errors import exhausted, unavailable
from wastelens.detection.picture_spool import PictureSpool
from wastelens.runtime import metrics
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub
from wastelens.v1.pictures_pb2 import StorePictureRequest

_BATCH_SIZE = 500
_TIMEOUT_SECONDS = 10
_SCHEMA = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, observation BLOB NOT NULL);
"""
_USED_BYTES = """
SELECT (page_count - freelist_count) * page_size * EXISTS (SELECT 1 FROM outbox)
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""


class Outbox:
    """Delivers at least once; analytics drops repeats by their key.

    Answers and review pictures share `limit_bytes`. Pictures give way; answers never do.
    """

    def __init__(
        self, path: Path, limit_bytes: int, analytics: AnalyticsServiceStub, pictures: PictureSpool
    ) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._analytics, self._pictures, self._limit = analytics, pictures, limit_bytes
        self._database = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._using_database, self._delivering = threading.Lock(), threading.Lock()
        self._size, self._disk_failed = 0, False
        self._measure()
        metrics.OUTBOX_BYTES.labels("answers").set_function(lambda: self._size)
        metrics.OUTBOX_LIMIT_BYTES.set(limit_bytes)

    def check_room(self) -> None:
        if self._size >= self._limit:
            raise exhausted("the outbox is full, since analytics has not taken its answers")

    def check(self) -> None:
        self.check_room()
        if self._disk_failed:
            # No request may come to a replica that is not ready, so try a write of our own.
            self._insert(b"")

    def add(self, observation: Observation, picture: StorePictureRequest | None = None) -> None:
        """Returns once the observation is on disk."""
        self._insert(observation.SerializeToString())
        if picture:
            self._pictures.add(picture, self._limit - self._size)

    def deliver(self) -> None:
        with self._delivering:
            while self._deliver_batch() == _BATCH_SIZE:
                pass

    def close(self) -> None:
        with self._using_database:
            self._database.close()

    def _insert(self, data: bytes) -> None:
        while True:
            try:
                self._execute("INSERT INTO outbox (observation) VALUES (?)", data)
                break
            except sqlite3.Error as error:
                if not self._pictures.shrink_to(0):
                    self._disk_failed = True
                    raise unavailable(f"the answer cannot be recorded: {error}") from None
        # Each round of delivery measures it again.
        self._size, self._disk_failed = self._size + len(data), False
        self._pictures.shrink_to(self._limit - self._size)

    def _deliver_batch(self) -> int:
        self._measure()
        rows = self._execute("SELECT id, observation FROM outbox ORDER BY id LIMIT ?", _BATCH_SIZE)
        if rows:
            observations = [Observation.FromString(data) for _, data in rows if data]
            request = RecordObservationsRequest(observations=observations)
            self._analytics.RecordObservations(request, _TIMEOUT_SECONDS)
            self._execute("DELETE FROM outbox WHERE id <= ?", rows[-1][0])
            self._measure()
        return len(rows)

    def _measure(self) -> None:
        self._size = self._execute(_USED_BYTES)[0][0]

    def _execute(self, statement: str, *values: bytes | int) -> list[tuple[int, bytes]]:
        with self._using_database:
            return self._database.execute(statement, values).fetchall()
