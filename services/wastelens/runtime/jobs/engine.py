"""DBOS, which hands each turn at a job to exactly one worker. A process has one, for all queues."""

import threading
import uuid
from collections.abc import Callable, Mapping

from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from wastelens.runtime.jobs.ledger import Entry

_POLL_SECONDS = 0.5
_STOP_SECONDS = 15

Take = Callable[[str, int], None]

_takers: dict[str, Take] = {}
_users: set[str] = set()
_launching = threading.Lock()


@DBOS.step()
def _work(queue: str, job_id: str, turn: int) -> None:
    _takers[queue](job_id, turn)


@DBOS.workflow(name="job")
def _turn(queue: str, job_id: str, turn: int) -> None:
    _work(queue, job_id, turn)


class Engine:
    def __init__(self, url: str, queue: str, takers: Mapping[str, Take], alone: bool) -> None:
        """`takers` are for all of this process's queues, which DBOS must know from its start.

        With `alone`, the process does what it is offered itself, and takes from no queue.
        """
        self._queue, self._alone = queue, alone
        with _launching:
            if not _users:
                _takers.update(takers)
                _launch(url, [] if alone else list(takers))
            _users.add(queue)

    def _name(self, entry: Entry) -> str:
        return f"{entry.job.job_id}-{entry.turn}" + f"-{DBOS.executor_id}" * self._alone

    def offer(self, entry: Entry) -> None:
        """Offering a turn again changes nothing."""
        arguments = (self._queue, entry.job.job_id, entry.turn)
        with SetWorkflowID(self._name(entry)):
            if self._alone:
                DBOS.start_workflow(_turn, *arguments)
            else:
                DBOS.enqueue_workflow(self._queue, _turn, *arguments)

    def is_in_queue(self, entry: Entry) -> bool:
        status = DBOS.get_workflow_status(self._name(entry))
        return status is not None and status.status == "ENQUEUED"

    def withdraw(self, entry: Entry) -> None:
        """DBOS would keep a dead worker's turn pending for ever."""
        if DBOS.get_workflow_status(name := self._name(entry)):
            DBOS.cancel_workflow(name)

    def close(self) -> None:
        with _launching:
            _users.remove(self._queue)
            if not _users:
                DBOS.destroy(workflow_completion_timeout_sec=_STOP_SECONDS)


def _launch(url: str, queues: list[str]) -> None:
    DBOS(
        config={
            "name": "wastelens",
            "system_database_url": url,
            "serializer": DBOSPortableJSONSerializer(),
            # A restarted worker is a new one. The heartbeat finds what the old one left.
            "executor_id": uuid.uuid4().hex,
            # By default a hash of the code, which would strand queued jobs at an upgrade.
            "application_version": "1",
            "log_level": "ERROR",
        }
    )
    try:
        DBOS.listen_queues(queues)
        DBOS.launch()
        for queue in queues:
            DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)
    except BaseException:
        DBOS.destroy()
        raise
