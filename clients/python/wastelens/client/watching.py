"""Sending frames over DetectStream no faster than they are answered."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import grpc

from wastelens.client.belts import Frame, FrameAnswer
from wastelens.client.errors import WastelensError
from wastelens.client.limits import MAX_IMAGE_BYTES, TOO_MANY_BYTES
from wastelens.client.requests import with_zone
from wastelens.v1.detection_pb2 import DetectStreamRequest, StreamSettings
from wastelens.v1.detection_pb2_grpc import DetectionServiceStub

# Unanswered frames. More keep a file moving; fewer keep a camera current.
_FILE_WINDOW, _LIVE_WINDOW = 4, 2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 5
_PASSING = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
)


class _Feed:
    """Reads the source in a thread of its own, and holds its next frame."""

    def __init__(self, frames: Iterable[Frame], live: bool) -> None:
        self.changed, self.failure = threading.Condition(), list[BaseException]()
        self.frame: Frame | None = None
        self.dropped_count, self.ended, self._live = 0, False, live
        threading.Thread(target=self._read, args=(frames,), daemon=True).start()

    def _read(self, frames: Iterable[Frame]) -> None:
        try:
            for frame in frames:
                with_zone("captured_at", frame.captured_at)
                if not self._put(frame):
                    break
        except BaseException as error:  # raised again in the caller's thread
            self.failure.append(error)
        self.end()

    def _put(self, frame: Frame) -> bool:
        if len(frame.image) > MAX_IMAGE_BYTES:
            frame = replace(frame, image=b"", error=TOO_MANY_BYTES)
        with self.changed:
            self.changed.wait_for(lambda: self._live or self.ended or self.frame is None)
            if self.frame:
                self.dropped_count += 1
                frame = replace(frame, gap_seconds=frame.gap_seconds + self.frame.gap_seconds)
            self.frame = frame
            self.changed.notify_all()
        return not self.ended

    def end(self) -> None:
        with self.changed:
            self.ended = True
            self.changed.notify_all()


class _Call:
    def __init__(self, feed: _Feed, window: int, timeout: float) -> None:
        self._feed, self._window, self._timeout = feed, window, timeout
        self._unanswered: deque[tuple[Frame, int]] = deque()
        self._over, self.timed_out = False, False

    def answers(
        self, stub: DetectionServiceStub, settings: StreamSettings
    ) -> Iterator[FrameAnswer]:
        responses = stub.DetectStream(self._requests(settings))
        try:
            while self._await_sending():
                # A stream has no deadline, but each of its frames has.
                watchdog = threading.Timer(self._timeout, self._give_up, [responses])
                watchdog.start()
                try:
                    response = next(responses)
                finally:
                    watchdog.cancel()
                with self._feed.changed:
                    frame, dropped_count = self._unanswered.popleft()
                    self._feed.changed.notify_all()
                yield FrameAnswer.from_message(frame, dropped_count, response)
        finally:
            with self._feed.changed:
                self._over = True
                self._feed.dropped_count += sum(1 + dropped for _, dropped in self._unanswered)
                self._feed.changed.notify_all()
            responses.cancel()

    def _give_up(self, responses: grpc.Call) -> None:
        self.timed_out = True
        responses.cancel()

    def _await_sending(self) -> bool:
        """False once all frames are answered."""
        feed = self._feed
        with feed.changed:
            feed.changed.wait_for(lambda: self._unanswered or feed.frame or feed.ended)
            return bool(self._unanswered or feed.frame)

    def _requests(self, settings: StreamSettings | None) -> Iterator[DetectStreamRequest]:
        feed = self._feed
        while True:
            with feed.changed:
                feed.changed.wait_for(
                    lambda: self._over or (feed.frame and len(self._unanswered) < self._window)
                )
                if self._over or (frame := feed.frame) is None:
                    return
                dropped_count, feed.frame, feed.dropped_count = feed.dropped_count, None, 0
                self._unanswered.append((frame, dropped_count))
                feed.changed.notify_all()
            yield DetectStreamRequest(
                settings=settings,
                image=frame.image,
                captured_at=frame.captured_at,  # type: ignore[arg-type]
                dropped_count=dropped_count,
                after_gap=bool(frame.gap_seconds),
            )
            settings = None


def watch(
    stub: DetectionServiceStub,
    settings: StreamSettings,
    frames: Iterable[Frame],
    live: bool,
    timeout: float,
) -> Iterator[FrameAnswer]:
    feed, answered_at, pause = _Feed(frames, live), None, 0.0
    try:
        while True:
            call = _Call(feed, _LIVE_WINDOW if live else _FILE_WINDOW, timeout)
            try:
                for answer in call.answers(stub, settings):
                    if pause and answered_at:
                        away = time.monotonic() - answered_at
                        answer = replace(answer, frame=replace(answer.frame, gap_seconds=away))
                    answered_at, pause = time.monotonic(), 0
                    yield answer
                break
            except grpc.RpcError as error:
                # A server that has never answered is more likely a mistake than an outage.
                if not (live and answered_at and error.code() in _PASSING and not feed.ended):
                    if call.timed_out:
                        message = f"a frame got no answer in {timeout:g} s"
                        raise WastelensError(grpc.StatusCode.DEADLINE_EXCEEDED, message) from None
                    raise
            pause = min(2 * pause or _FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
            time.sleep(pause)
    finally:
        feed.end()
    if feed.failure:
        raise feed.failure[0]
