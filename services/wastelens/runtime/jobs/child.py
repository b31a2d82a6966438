"""A job's heavy part in a process of its own.

That keeps torch out of the server, lets a cancel end it at once, and gives its memory back.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from google.protobuf.json_format import MessageToDict, ParseDict

from wastelens.runtime.background import Repeating
from wastelens.runtime.jobs.shift import InterruptionError, JobError, Shift
from wastelens.runtime.settings import environment_without_settings
from wastelens.v1.jobs_pb2 import JobProgress

# Live traffic comes first.
_NICENESS = 10

Report = Callable[[JobProgress], None]


def run_in_child(shift: Shift, module: str, order: Any, environment: Mapping[str, str]) -> Any:
    """`module` calls `serve_parent`. The order and the answer are JSON values."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment_without_settings() | dict(environment),
        text=True,
        start_new_session=True,
    ) as child:
        assert child.stdin
        assert child.stdout

        def kill() -> None:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        try:
            print(json.dumps(order), file=child.stdin, flush=True)
            with Repeating("stopping a job", lambda: kill() if shift.stop.is_set() else None, 0.1):
                for news in map(json.loads, child.stdout):
                    if "answer" in news:
                        return news["answer"]
                    if "error" in news:
                        raise JobError(news["error"])
                    shift.report(ParseDict(news["progress"], JobProgress()))
        finally:
            kill()
    raise InterruptionError("its process was killed, as it is when memory runs out")


def serve_parent(perform: Callable[[Any, Report], Any], *expected: type[Exception]) -> None:
    """The messages of the `expected` errors reach the job's owner."""
    os.nice(_NICENESS)
    # Whatever a library prints goes to the log, and not into the news.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    order = json.loads(sys.stdin.readline())

    def end_with_parent() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)

    def send(**news: object) -> None:
        print(json.dumps(news), file=channel, flush=True)

    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        send(answer=perform(order, lambda progress: send(progress=MessageToDict(progress))))
    except expected as error:
        send(error=str(error))
    except Exception:
        sys.excepthook(*sys.exc_info())
        send(error="the worker failed: its log has the cause")
