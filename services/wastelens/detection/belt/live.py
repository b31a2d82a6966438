"""The newest frame of each belt on this replica, in memory only, for the dashboard."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from wastelens.client.errors import not_found
from wastelens.v1.detection_pb2 import (
    Crossing,
    DetectStreamRequest,
    DetectStreamResponse,
    LiveView,
    StreamSettings,
)
from wastelens.vision.decoding import decode, to_jpeg
from wastelens.vision.resizing import fitted

_CROSSINGS, _LONG_SIDE = 12, 640


class Window:
    def __init__(self) -> None:
        self._newest = DetectStreamRequest(), DetectStreamResponse()
        self._crossings: deque[Crossing] = deque(maxlen=_CROSSINGS)

    def show(self, frame: DetectStreamRequest, answer: DetectStreamResponse) -> None:
        if not answer.error:
            self._newest = frame, answer
            self._crossings.extendleft(answer.crossings)

    def view(self, with_image: bool) -> LiveView:
        frame, answer = self._newest
        view = LiveView(answer=answer)
        view.answer.ClearField("crossings")
        view.answer.crossings.extend(self._crossings.copy())
        if with_image and frame.image:
            view.image = to_jpeg(fitted(decode(frame.image, _LONG_SIDE).pixels, _LONG_SIDE, 1))
        return view


class LiveBelts:
    def __init__(self) -> None:
        self._windows: dict[tuple[str, str], Window] = {}

    @contextmanager
    def window(self, settings: StreamSettings) -> Iterator[Window]:
        """Nobody can look into a trial."""
        window, belt = Window(), (settings.site_id, settings.device_id)
        if settings.record:
            self._windows[belt] = window
        try:
            yield window
        finally:
            if self._windows.get(belt) is window:
                self._windows.pop(belt, None)

    def find(self, site_id: str, device_id: str) -> Window:
        if window := self._windows.get((site_id, device_id)):
            return window
        raise not_found("this belt is not sending frames to this replica")
