"""Getting a queue's jobs done: offering them to DBOS, and taking them back from dead workers."""

import shutil
import threading
import time
from typing import TYPE_CHECKING

# DBOS imports this, and while it is half imported, other threads' SQL statements fail.
import sqlalchemy.orm  # noqa: F401

from wastelens.runtime.jobs.ledger import Entry, Ledger
from wastelens.runtime.jobs.shift import Shift, Work, requeue, take_turn
from wastelens.runtime.settings import Settings
from wastelens.v1.jobs_pb2 import JOB_STATE_QUEUED

if TYPE_CHECKING:
    from wastelens.runtime.jobs.engine import Engine, Take

_takers: dict[str, "Take"] = {}


class Worker:
    """Does one job at a time. DBOS loads only once there is one, so it costs serving nothing."""

    def __init__(
        self, settings: Settings, ledger: Ledger, work: Work, able: bool, one_off: bool
    ) -> None:
        """Unless `able` it takes no job, and if `one_off` only those that it is told to."""
        if able:
            _takers[ledger.queue] = self._take
        self._settings, self._ledger, self._work, self.one_off = settings, ledger, work, one_off
        self._folder = (settings.jobs_dir or settings.data_dir / "jobs") / ledger.queue
        self._engine: Engine | None = None
        self._shifts: list[Shift] = []
        self._closing, self._tending = False, threading.Lock()
        # By job: its turn and beats, and since when. Our own clock, since the workers' may differ.
        self._seen: dict[str, tuple[tuple[int, int], float]] = {}

    def tend(self, only: str = "") -> None:
        """To be called about once a second."""
        with self._tending:
            self.sweep()
            entries = [e for e in self._ledger.unfinished() if only in ("", e.job.job_id)]
            earlier, self._seen = self._seen, {}
            for entry in entries if self._ledger.queue in _takers and not self._closing else ():
                self._tend(self._launched(), entry, earlier.get(entry.job.job_id))

    def _tend(
        self, engine: "Engine", entry: Entry, seen: tuple[tuple[int, int], float] | None
    ) -> None:
        job_id, pulse, now = entry.job.job_id, (entry.turn, entry.beats), time.monotonic()
        is_queued = entry.job.state == JOB_STATE_QUEUED

        def take_back(current: Entry) -> bool:
            silent = (current.turn, current.beats) == pulse
            requeue(current, interrupted=not is_queued)
            return silent

        if seen is None or seen[0] != pulse:
            if is_queued:
                engine.offer(entry)
        elif now - seen[1] < self._settings.job_lease_seconds:
            now = seen[1]
        elif not (is_queued and engine.is_in_queue(entry)) and self._ledger.change(
            job_id, take_back
        ):
            engine.withdraw(entry)
        self._seen[job_id] = pulse, now

    def sweep(self) -> None:
        """A job's folder holds copies of photos, which must not outlast it."""
        if names := [folder.name for folder in self._folder.glob("*")]:
            for entry in self._ledger.finished_among(names):
                shutil.rmtree(self._folder / entry.job.job_id, ignore_errors=True)

    def _launched(self) -> "Engine":
        if self._engine is None:
            from wastelens.runtime.jobs.engine import Engine

            database = self._ledger.database
            url = database.engine.url
            if not database.is_postgresql:
                url = url.set(database=str(self._settings.data_dir / "dbos.sqlite"))
            address = url.render_as_string(hide_password=False)
            self._engine = Engine(address, self._ledger.queue, _takers, self.one_off)
        return self._engine

    def _take(self, job_id: str, turn: int) -> None:
        entry = self._ledger.get(job_id)
        shift = Shift(entry, self._folder / job_id, entry.job.progress)
        self._shifts.append(shift)
        try:
            if not self._closing:
                take_turn(self._ledger, shift, turn, self._work)
        finally:
            self._shifts.remove(shift)
        self.sweep()

    def close(self) -> None:
        """A job in hand goes back to the queue."""
        with self._tending:
            self._closing = True
        for shift in list(self._shifts):
            shift.stop.set()
        if self._engine:
            self._engine.close()
            self._engine = None
