"""The process in which a job trains."""

import logging
from pathlib import Path
from typing import Any

from wastelens.learning.datasets.fetching import read_fetched
from wastelens.learning.formats import DatasetError
from wastelens.runtime.jobs.child import Report, serve_parent
from wastelens.training.errors import TrainingError
from wastelens.training.orders import Order, Workplace
from wastelens.training.progress import show_progress
from wastelens.v1.jobs_pb2 import JobProgress
from wastelens.vision.decoding import ImageError


class _Stages(logging.Handler):
    def __init__(self, report: Report) -> None:
        super().__init__()
        self._report = report

    def emit(self, record: logging.LogRecord) -> None:
        self._report(JobProgress(stage=record.getMessage()))


def _perform(given: Any, report: Report) -> str:
    from wastelens.training.making import make

    show_progress(_Stages(report))
    place = Workplace(**given["place"])
    return str(
        make(
            Order(**given["order"]),
            read_fetched(Path(given["photos"])),
            place,
            lambda p: report(p.as_message()),
        )
    )


if __name__ == "__main__":
    serve_parent(_perform, TrainingError, DatasetError, ImageError)
