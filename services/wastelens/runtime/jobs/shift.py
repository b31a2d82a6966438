"""One worker's turn at one job."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import grpc
import structlog

from wastelens.client import WastelensError
from wastelens.client.errors import describe
from wastelens.runtime.background import Repeating
from wastelens.runtime.jobs.ledger import Entry, Ledger
from wastelens.v1 import jobs_pb2
from wastelens.v1.jobs_pb2 import JobProgress, JobResult

_BEAT_SECONDS = 0.5
_MAX_INTERRUPTIONS = 10
_PASSING = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)


class JobError(Exception):
    """The job cannot succeed. The message is for its owner."""


class InterruptionError(Exception):
    """The work ended for a cause that may pass, or because it was told to."""


@dataclass
class Shift:
    """What the work is given. It must be able to go on from whatever `folder` holds."""

    entry: Entry
    folder: Path
    progress: JobProgress
    stop: threading.Event = field(default_factory=threading.Event)

    def report(self, progress: JobProgress) -> None:
        """Raises once the job is cancelled or is another worker's, or this one shuts down."""
        if self.stop.is_set():
            raise InterruptionError
        if not progress.curve:
            progress.curve.extend(self.progress.curve)
        self.progress = progress


Work = Callable[[Shift], JobResult]


def requeue(entry: Entry, interrupted: bool) -> None:
    job = entry.job
    entry.turn += 1
    job.state = jobs_pb2.JOB_STATE_QUEUED
    job.interruption_count += interrupted
    if job.interruption_count >= _MAX_INTERRUPTIONS:
        job.state = jobs_pb2.JOB_STATE_FAILED
        cause = job.error or "its worker died"
        job.error = f"given up after {job.interruption_count} interruptions: {cause}"


def take_turn(ledger: Ledger, shift: Shift, turn: int, work: Work) -> None:
    """Does nothing unless the job is still waiting for this turn."""
    job_id, outcome = shift.entry.job.job_id, jobs_pb2.Job()

    def claim(entry: Entry) -> bool:
        waiting = (entry.turn, entry.job.state) == (turn, jobs_pb2.JOB_STATE_QUEUED)
        entry.job.state, entry.job.error = jobs_pb2.JOB_STATE_RUNNING, ""
        entry.beats += 1
        return waiting

    def note(entry: Entry) -> bool:
        ours = entry.turn == turn
        entry.beats += 1
        entry.job.progress.CopyFrom(shift.progress)
        entry.job.MergeFrom(outcome)
        if outcome.state == jobs_pb2.JOB_STATE_QUEUED:
            requeue(entry, interrupted=False)
        return ours

    def beat() -> None:
        if not ledger.change(job_id, note):
            shift.stop.set()

    if not ledger.change(job_id, claim):
        return
    with Repeating("a job's heartbeat", beat, _BEAT_SECONDS):
        ending = _attempt(shift, work)
    outcome.CopyFrom(ending)
    ledger.change(job_id, note)


def _attempt(shift: Shift, work: Work) -> jobs_pb2.Job:
    """The fields to change. An interrupted job stays running until its silence is noticed."""
    try:
        shift.folder.mkdir(0o700, parents=True, exist_ok=True)
        return jobs_pb2.Job(state=jobs_pb2.JOB_STATE_SUCCEEDED, result=work(shift))
    except Exception as error:
        if shift.stop.is_set():
            return jobs_pb2.Job(state=jobs_pb2.JOB_STATE_QUEUED)
        cause, may_pass = _explained(error)
        state = jobs_pb2.JOB_STATE_RUNNING if may_pass else jobs_pb2.JOB_STATE_FAILED
        return jobs_pb2.Job(state=state, error=cause)


def _explained(error: Exception) -> tuple[str, bool]:
    if isinstance(error, JobError | InterruptionError):
        return str(error), isinstance(error, InterruptionError)
    if isinstance(error, grpc.RpcError):
        return describe(error), error.code() in _PASSING
    if isinstance(error, WastelensError):
        return error.message, error.code in _PASSING
    structlog.get_logger().error("a job failed", exc_info=error)
    if isinstance(error, OSError):
        return f"the worker cannot use its disk: {error.strerror}", True
    return "the worker failed: its log has the cause", False
