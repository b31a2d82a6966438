"""A module in a process of its own, which yields the cores and never outlives its parent.

Orders and news are JSON values.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from wastelens.runtime.settings import environment_without_settings

# Live traffic comes first.
_NICENESS = 10


class Child(NamedTuple):
    news: Iterator[Any]
    kill: Callable[[], None]


@contextmanager
def started(module: str, order: Any, environment: Mapping[str, str]) -> Iterator[Child]:
    """`module` calls `join_parent`."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment_without_settings() | dict(environment),
        text=True,
        start_new_session=True,  # Ctrl-C is for the parent
    ) as process:
        assert process.stdin
        assert process.stdout

        def kill() -> None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        try:
            print(json.dumps(order), file=process.stdin, flush=True)
            yield Child(map(json.loads, process.stdout), kill)
        finally:
            kill()


def join_parent() -> tuple[Any, Callable[[Any], None]]:
    """The order, and the way to send news."""
    os.nice(_NICENESS)
    # Whatever a library prints goes to the log, and not into the news.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    order = json.loads(sys.stdin.readline())

    def end_with_parent() -> None:
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_parent, daemon=True).start()
    return order, lambda news: print(json.dumps(news), file=channel, flush=True)
