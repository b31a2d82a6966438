"""Answers on this replica's disk until analytics has them."""

import sqlite3
import threading
from pathlib import Path

import grpc

from wastelens.runtime.logs import Outage
from wastelens.v1.analytics_pb2 import Observation, RecordObservationsRequest
from wastelens.v1.analytics_pb2_grpc import AnalyticsServiceStub

_BATCH_SIZE = 500
_TIMEOUT_SECONDS = 10
# Under load, waiting a little makes one write of many answers.
_GATHER_SECONDS = 0.25
_RETRY_SECONDS = 1
_SCHEMA = """
PRAGMA journal_mode=WAL;
PRAGMA synchronous=FULL;
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, observation BLOB NOT NULL);
"""


class Outbox:
    """Delivers at least once; analytics drops repeats by their key."""

    def __init__(self, path: Path, analytics: AnalyticsServiceStub) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._analytics, self._outage = analytics, Outage("analytics")
        self._database = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        self._using_database, self._delivering = threading.Lock(), threading.Lock()
        self._stopping = threading.Event()

    def add(self, observation: Observation) -> None:
        """Returns once the observation is on disk."""
        self._execute(
            "INSERT INTO outbox (observation) VALUES (?)", observation.SerializeToString()
        )

    def deliver(self) -> bool:
        """Send what is waiting, and say whether that worked."""
        try:
            with self._delivering:
                while self._deliver_batch() == _BATCH_SIZE:
                    pass
        except (grpc.RpcError, sqlite3.Error) as error:
            self._outage.failed(error)
            return False
        return True

    def keep_delivering(self) -> None:
        """Deliver until `stop` is called, and once more then."""
        while not self._stopping.wait(_GATHER_SECONDS if self.deliver() else _RETRY_SECONDS):
            pass
        self.deliver()

    def stop(self) -> None:
        self._stopping.set()

    def close(self) -> None:
        with self._using_database:
            self._database.close()

    def _deliver_batch(self) -> int:
        rows = self._execute("SELECT id, observation FROM outbox ORDER BY id LIMIT ?", _BATCH_SIZE)
        if rows:
            observations = [Observation.FromString(data) for _, data in rows]
            request = RecordObservationsRequest(observations=observations)
            self._analytics.RecordObservations(request, _TIMEOUT_SECONDS)
            self._outage.worked()
            self._execute("DELETE FROM outbox WHERE id <= ?", rows[-1][0])
        return len(rows)

    def _execute(self, statement: str, value: bytes | int) -> list[tuple[int, bytes]]:
        with self._using_database:
            return self._database.execute(statement, (value,)).fetchall()
