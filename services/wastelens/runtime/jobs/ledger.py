"""The table of jobs. It alone says what state a job is in, and whose turn it is to work on it."""

import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.message import Message
from sqlalchemy import Column, Integer, LargeBinary, MetaData, String, Table, insert, select, update

from wastelens.client import WastelensError
from wastelens.client.errors import not_found
from wastelens.runtime.database import BIG_ID, Database
from wastelens.runtime.settings import Settings
from wastelens.v1.jobs_pb2 import JOB_STATE_QUEUED, JOB_STATE_RUNNING, Job

UNFINISHED = (JOB_STATE_QUEUED, JOB_STATE_RUNNING)
_MAX_UNFINISHED = 100

metadata = MetaData()
jobs = Table(
    "jobs",
    metadata,
    Column("position", BIG_ID, primary_key=True),
    Column("job_id", String, nullable=False, unique=True),
    *(Column(name, String, nullable=False) for name in ("queue", "kind", "site_id")),
    *(Column(name, LargeBinary, nullable=False) for name in ("request", "record")),
    Column("state", Integer, nullable=False, index=True),
    *(Column(name, Integer, nullable=False) for name in ("turn", "beats")),
)


@dataclass
class Entry:
    job: Job
    kind: str  # the request's message name
    request: bytes
    # Counts up each time that the job goes back to the queue, which shuts out its last worker.
    turn: int
    # Counts up for as long as a worker lives.
    beats: int
    position: int


def _entry(row: Any) -> Entry:
    return Entry(
        Job.FromString(row.record), row.kind, row.request, row.turn, row.beats, row.position
    )


class Ledger:
    def __init__(self, settings: Settings, queue: str) -> None:
        """Each service has a `queue` of its own, and sees no other."""
        self.database, self.queue = Database(settings, Path(__file__).parent / "migrations"), queue
        self._own = select(jobs).filter_by(queue=queue).order_by(jobs.c.position)

    def add(self, request: Message, title: str, site_id: str) -> Job:
        """Or find the unfinished job with the same request."""
        kind, data = request.DESCRIPTOR.name, request.SerializeToString(deterministic=True)
        job_id = f"{self.queue}-{secrets.token_hex(4)}"
        job = Job(job_id=job_id, title=title, site_id=site_id, state=JOB_STATE_QUEUED)
        job.create_time.GetCurrentTime()
        with self.database.writing(in_turn="jobs") as connection:
            rows = connection.execute(self._own.where(jobs.c.state.in_(UNFINISHED))).all()
            for row in rows:
                if (row.kind, row.request, row.site_id) == (kind, data, site_id):
                    return _entry(row).job
            if len(rows) >= _MAX_UNFINISHED:
                message = f"{len(rows)} jobs are waiting already: cancel some, or try again later"
                raise WastelensError(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
            fixed = {"job_id": job.job_id, "queue": self.queue, "site_id": site_id, "kind": kind}
            entry = Entry(job, kind, data, turn=0, beats=0, position=0)
            connection.execute(insert(jobs), fixed | {"request": data} | _changing(entry))
        return job

    def get(self, job_id: str) -> Entry:
        with self.database.reading() as connection:
            row = connection.execute(self._own.filter_by(job_id=job_id)).first()
        if row is None:
            raise no_such_job(job_id)
        return _entry(row)

    def unfinished(self) -> list[Entry]:
        return self._found(self._own.where(jobs.c.state.in_(UNFINISHED)))

    def finished_among(self, job_ids: Collection[str]) -> list[Entry]:
        return self._found(
            self._own.where(jobs.c.job_id.in_(job_ids), ~jobs.c.state.in_(UNFINISHED))
        )

    def page(self, sites: Collection[str], after: int, size: int) -> list[Entry]:
        """Of all sites, if `sites` is empty."""
        query = self._own.where(jobs.c.position > after).limit(size)
        return self._found(query.where(jobs.c.site_id.in_(sites)) if sites else query)

    def change(self, job_id: str, edit: Callable[[Entry], bool]) -> bool:
        """`edit` sees an unfinished job as it is now, and says whether it has changed it."""
        with self.database.writing() as connection:
            row = connection.execute(self._own.filter_by(job_id=job_id).with_for_update()).one()
            entry = _entry(row)
            if changed := entry.job.state in UNFINISHED and edit(entry):
                connection.execute(update(jobs).filter_by(job_id=job_id), _changing(entry))
        return changed

    def _found(self, query: Any) -> list[Entry]:
        with self.database.reading() as connection:
            return [_entry(row) for row in connection.execute(query)]


def _changing(entry: Entry) -> dict[str, object]:
    record = entry.job.SerializeToString()
    return {"record": record, "state": entry.job.state, "turn": entry.turn, "beats": entry.beats}


def no_such_job(job_id: str) -> WastelensError:
    return not_found(f"no job {job_id[:80]!r}: see `wastelens job list`")
