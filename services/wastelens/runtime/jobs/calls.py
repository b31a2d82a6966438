"""The RPCs that every service with jobs has."""

import time
from collections.abc import Iterator

import grpc

from wastelens.client import WastelensError
from wastelens.runtime.callers import ADMINS, READERS, caller, checked_id
from wastelens.runtime.cores import Admission
from wastelens.runtime.jobs.ledger import UNFINISHED, Entry, Ledger, no_such_job
from wastelens.runtime.jobs.worker import Worker
from wastelens.runtime.pages import next_token, numbered_page, page_size
from wastelens.runtime.rpc import check_still_wanted, rpc
from wastelens.v1 import jobs_pb2 as messages
from wastelens.v1.jobs_pb2 import Job

_WATCH_SECONDS = 0.5
# Each holds one of the server's threads.
_MAX_WATCHERS = 16
_USUAL_PAGE, _LARGEST_PAGE = 20, 100


class JobCalls:
    def __init__(self, ledger: Ledger, worker: Worker) -> None:
        self.ledger, self.worker, self._watchers = ledger, worker, Admission(_MAX_WATCHERS)

    def check_able(self) -> None:
        """Raises if this process could not do a job."""

    def _visible(self, job_id: str) -> Job:
        job = self.ledger.get(checked_id("job_id", job_id)).job
        if not caller().covers(job.site_id):
            raise no_such_job(job_id)
        return job

    @rpc(READERS)
    def GetJob(self, request: messages.GetJobRequest, context: grpc.ServicerContext) -> Job:
        return self._visible(request.job_id)

    @rpc(READERS)
    def ListJobs(
        self, request: messages.ListJobsRequest, context: grpc.ServicerContext
    ) -> messages.ListJobsResponse:
        size = page_size(request.page_size, _USUAL_PAGE, _LARGEST_PAGE)
        entries = self.ledger.page(caller().sites, numbered_page(request.page_token), size + 1)
        return messages.ListJobsResponse(
            jobs=[entry.job for entry in entries[:size]],
            next_page_token=next_token(entries, size, lambda entry: entry.position),
        )

    @rpc(READERS)
    def WatchJob(
        self, request: messages.WatchJobRequest, context: grpc.ServicerContext
    ) -> Iterator[Job]:
        with self._watchers.place():
            yield (job := self._visible(request.job_id))
            while job.state in UNFINISHED:
                if self.worker.one_off:  # a command with no server does the job that it watches
                    self.check_able()
                    self.worker.tend(only=job.job_id)
                time.sleep(_WATCH_SECONDS)
                check_still_wanted(context)
                if (current := self._visible(job.job_id)) != job:
                    yield (job := current)

    @rpc(ADMINS)
    def CancelJob(self, request: messages.CancelJobRequest, context: grpc.ServicerContext) -> Job:
        def cancel(entry: Entry) -> bool:
            entry.job.state = messages.JOB_STATE_CANCELLED
            return True

        self.ledger.change(self._visible(request.job_id).job_id, cancel)
        if (job := self._visible(request.job_id)).state != messages.JOB_STATE_CANCELLED:
            raise WastelensError(grpc.StatusCode.FAILED_PRECONDITION, "the job has ended already")
        self.worker.sweep()
        return job
