"""A worker whose jobs count to a number, with a checkpoint at each step.

A job's request is a ListJobsRequest: `page_size` is the number, and `page_token` its error.
"""

import os
import signal
import threading
import time

from wastelens.runtime.background import Repeating
from wastelens.runtime.files import write_atomically
from wastelens.runtime.jobs.ledger import Ledger
from wastelens.runtime.jobs.shift import JobError
from wastelens.runtime.jobs.worker import Worker
from wastelens.runtime.settings import Settings
from wastelens.v1.jobs_pb2 import JobProgress, JobResult, ListJobsRequest


def count(shift):
    request, checkpoint = ListJobsRequest.FromString(shift.entry.request), shift.folder / "count"
    first = int(checkpoint.read_text()) if checkpoint.exists() else 0
    for number in range(first, request.page_size):
        write_atomically(checkpoint, str(number).encode())
        shift.report(JobProgress(stage=str(os.getpid()), share_done=number / request.page_size))
        time.sleep(0.05)
    if request.page_token:
        raise JobError(request.page_token)
    return JobResult(scores={"first": first})


if __name__ == "__main__":
    stopping, settings = threading.Event(), Settings()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    worker = Worker(settings, Ledger(settings, "counting"), count, able=True, one_off=False)
    with Repeating("jobs", worker.tend, 0.2):
        stopping.wait()
    worker.close()
