"""Sharing the processor between callers."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import grpc

from wastelens.client import WastelensError

T = TypeVar("T")
R = TypeVar("R")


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

    def run(self, work: Callable[[], R]) -> R:
        return self._pool.submit(work).result()

    def map(self, work: Callable[[T], R], inputs: Iterable[T]) -> Iterator[R]:
        """In order, and taking turns with other callers."""
        return map_ahead(self._pool, work, inputs, self.count + 1)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Admission:
    """Refuses a call at once if too many are in progress."""

    def __init__(self, limit: int) -> None:
        self._places = threading.Semaphore(limit)

    @contextmanager
    def place(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise WastelensError(grpc.StatusCode.RESOURCE_EXHAUSTED, "too busy: try again shortly")
        try:
            yield
        finally:
            self._places.release()
