"""Work that a server repeats for as long as it runs."""

import threading
from collections.abc import Callable
from typing import Self

from wastelens.runtime.logs import Outage

_RETRY_SECONDS = 1
# Work that takes longer is cut off with the process, which all of it survives.
_STOP_SECONDS = 15


class Repeating:
    """Runs `work` in a thread of its own inside a `with` block. A failure is logged once."""

    def __init__(
        self, what: str, work: Callable[[], object], pause_seconds: float, finally_too: bool = False
    ) -> None:
        self._work, self._pause_seconds, self._finally_too = work, pause_seconds, finally_too
        self._outage, self.stopping = Outage(what), threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=what, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopping.set()
        self._thread.join(_STOP_SECONDS)

    def once(self) -> bool:
        try:
            self._work()
        except Exception as error:  # whatever it is, the next try may work
            self._outage.failed(error)
            return False
        self._outage.worked()
        return True

    def _repeat(self) -> None:
        while not self.stopping.wait(
            self._pause_seconds if self.once() else max(self._pause_seconds, _RETRY_SECONDS)
        ):
            pass
        if self._finally_too:
            self.once()
