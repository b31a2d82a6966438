"""Sharing the processor between callers."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from wastelens.client.errors import exhausted, unavailable

T = TypeVar("T")
R = TypeVar("R")
TOO_BUSY = "too busy: try again shortly"
_WAITING_BYTES = 512 * 2**20
_STUCK_SECONDS = 120


def map_ahead(
    pool: Executor, work: Callable[[T], R], inputs: Iterable[T], ahead: int
) -> Iterator[R]:
    """As `pool.map`, but with at most `ahead` inputs read and queued at a time."""
    pending: deque[Future[R]] = deque()
    for value in inputs:
        pending.append(pool.submit(work, value))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class Cores:
    """One thread for each core does all decoding and inference, which also bounds their memory."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, "core")
        self._probe: tuple[Future[None], float] | None = None

    def run(self, work: Callable[[], R]) -> R:
        return self._pool.submit(work).result()

    def map(self, work: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
        """In order, and taking turns with other callers."""
        return map_ahead(self._pool, work, inputs, self.count + 1)

    def check(self) -> None:
        """Fails if an earlier check's empty task is still queued after minutes."""
        if self._probe is None or self._probe[0].done():
            self._probe = self._pool.submit(lambda: None), time.monotonic()
        elif time.monotonic() - self._probe[1] > _STUCK_SECONDS:
            raise TimeoutError(f"no thread has come free in {_STUCK_SECONDS} s")

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Admission:
    """Refuses a call at once if too many are in progress, or if they hold too many bytes."""

    def __init__(self, limit: int, byte_limit: int = _WAITING_BYTES) -> None:
        self._limit, self._byte_limit = limit, byte_limit
        self._calls, self._bytes, self._draining = 0, 0, False
        self._changed = threading.Condition()

    @contextmanager
    def place(self, size: int = 0) -> Iterator[None]:
        with self._changed:
            self.check_open()
            if self.is_full() or self._bytes + size > self._byte_limit:
                raise exhausted(TOO_BUSY)
            self._calls, self._bytes = self._calls + 1, self._bytes + size
        try:
            yield
        finally:
            with self._changed:
                self._calls, self._bytes = self._calls - 1, self._bytes - size
                self._changed.notify_all()

    def is_full(self) -> bool:
        return self._calls >= self._limit

    def check_open(self) -> None:
        if self._draining:
            raise unavailable("this replica is shutting down: try again")

    def drain(self, seconds: float) -> None:
        """Take no more calls, and wait for those in progress."""
        with self._changed:
            self._draining = True
            self._changed.wait_for(lambda: not self._calls, seconds)
