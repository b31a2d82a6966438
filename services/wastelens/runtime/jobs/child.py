"""A job's heavy part in a process of its own.

That keeps torch out of the server, lets a cancel end it at once, and gives its memory back.
"""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict

from wastelens.runtime.background import Repeating
from wastelens.runtime.children import join_parent, started
from wastelens.runtime.jobs.shift import InterruptionError, JobError, Shift
from wastelens.v1.jobs_pb2 import JobProgress

Report = Callable[[JobProgress], None]


def run_in_child(shift: Shift, module: str, order: Any, environment: Mapping[str, str]) -> Any:
    """`module` calls `serve_parent`. The order and the answer are JSON values."""
    with (
        started(module, order, environment) as child,
        Repeating("stopping a job", lambda: child.kill() if shift.stop.is_set() else None, 0.1),
    ):
        for news in child.news:
            if "answer" in news:
                return news["answer"]
            if "error" in news:
                raise JobError(news["error"])
            shift.report(ParseDict(news["progress"], JobProgress()))
    raise InterruptionError("its process was killed, as it is when memory runs out")


def serve_parent(perform: Callable[[Any, Report], Any], *expected: type[Exception]) -> None:
    """The messages of the `expected` errors reach the job's owner."""
    order, send = join_parent()
    try:
        send({"answer": perform(order, lambda now: send({"progress": MessageToDict(now)}))})
    except expected as error:
        send({"error": str(error)})
    except Exception:
        sys.excepthook(*sys.exc_info())
        send({"error": "the worker failed: its log has the cause"})
