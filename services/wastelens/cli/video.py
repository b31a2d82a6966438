"""Frames from a video file, a webcam, RTSP or MJPEG."""

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

import av
import numpy as np
from av.container import InputContainer

from wastelens.client import Frame
from wastelens.vision.decoding import to_jpeg

_TIMEOUT_SECONDS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10
_USUAL_FRAME_SECONDS = 1 / 30
# Lets a camera's clock run a little slower than ours.
_DRIFT = 1.001
_WEBCAM_FORMATS = {"linux": "v4l2", "darwin": "avfoundation", "win32": "dshow"}
# Over UDP, lost packets smear the picture until the next key frame.
_LIVE_OPTIONS = {"rtsp_transport": "tcp", "analyzeduration": "500000"}


def without_secrets(source: str) -> str:
    """Cameras take passwords before the host, in the query and even in the path."""
    scheme, is_url, rest = source.partition("://")
    if not is_url:
        return source
    # A password may hold any sign, so the host is named only where nothing else could be it.
    host = re.fullmatch(r"(?:[^@/?#]*@)?([\w.\[\]-]+(?::\d+)?)(?:[/?#][^@]*)?", rest)
    return f"{scheme}://{host[1] if host else '...'}"


class Video:
    def __init__(self, source: str, report: Callable[[str], None]) -> None:
        """Fails at once if `source` does not open. A live one is reconnected after that."""
        self._source, self._report, self.name = source, report, without_secrets(source)
        self._is_webcam = bool(re.fullmatch(r"/dev/video\d+|video=.+", source)) or (
            source.isdecimal() and not os.path.exists(source)
        )
        self._closing = threading.Event()
        self._container = self._open()
        has_no_end = "://" in source and self._container.duration is None
        self.is_live = self._is_webcam or has_no_end or source.startswith("rtsp")
        self.frame_rate = self._container.streams.video[0].guessed_rate or 30

    def close(self) -> None:
        self._closing.set()

    def frames(self, start: datetime | None = None) -> Iterator[Frame]:
        """A file's frames are timed from `start`, or else as if it had just ended."""
        if self.is_live:
            return self._live_frames()
        length = (self._container.duration or 0) / av.time_base
        return self._file_frames(start.timestamp() if start else time.time() - length)

    def _open(self) -> InputContainer:
        source, kind = self._source, None
        if self._is_webcam:
            kind = _WEBCAM_FORMATS.get(sys.platform)
            source = f"/dev/video{source}" if kind == "v4l2" and source.isdecimal() else source
        elif "://" not in source:
            source = f"file:{source}"  # FFmpeg would take "12:30.mp4" for a protocol
        options = {} if source.startswith("file:") else _LIVE_OPTIONS
        try:
            container = av.open(source, format=kind, options=options, timeout=_TIMEOUT_SECONDS)
        except av.FFmpegError as error:  # whose own text has the whole URL
            raise OSError(f"cannot open {self.name}: {error.strerror}") from None
        if not container.streams.video:
            container.close()
            raise OSError(f"{self.name} has no video")
        return container

    def _decoded(self) -> Iterator[tuple[float, bytes, str]]:
        """Each frame's seconds since the first, and its JPEG or why there is none."""
        first: float | None = None
        seconds = -_USUAL_FRAME_SECONDS
        with self._container as container:
            for packet in container.demux(container.streams.video[0]):
                if self._closing.is_set():
                    return
                try:
                    frames = packet.decode()
                except av.FFmpegError as error:
                    yield seconds, b"", f"the frame is damaged: {error.strerror}"
                    continue
                for frame in frames:
                    assert isinstance(frame, av.VideoFrame)
                    if frame.time is None:
                        seconds += 1 / self.frame_rate
                    else:
                        first = frame.time if first is None else first
                        seconds = frame.time - first
                    upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                    yield seconds, to_jpeg(upright), ""

    def _file_frames(self, start: float) -> Iterator[Frame]:
        try:
            for seconds, image, error in self._decoded():
                yield Frame(image, datetime.fromtimestamp(start + seconds, UTC), error=error)
        except av.FFmpegError as error:
            raise OSError(f"{self.name} breaks off: {error.strerror}") from None

    def _live_frames(self) -> Iterator[Frame]:
        gap, last_frame_at = False, time.time()
        while True:
            # MJPEG has no times of its own, and FFmpeg makes some up.
            has_times, zero = "jpeg" not in self._container.format.name, float("inf")
            with contextlib.suppress(av.FFmpegError):
                for seconds, image, error in self._decoded():
                    now = time.time()
                    # The frame that was delayed least tells when the camera's clock started.
                    zero = min(zero, now - seconds * _DRIFT)
                    captured_at = zero + seconds * _DRIFT if has_times else now
                    away = now - last_frame_at if gap else 0
                    yield Frame(image, datetime.fromtimestamp(captured_at, UTC), away, error)
                    gap, last_frame_at = False, now
            gap = True
            if not self._reconnect():
                return

    def _reconnect(self) -> bool:
        pause = _FIRST_PAUSE_SECONDS
        if not self._closing.is_set():
            self._report(f"{self.name} has stopped sending: reconnecting")
        while not self._closing.wait(pause):
            with contextlib.suppress(OSError):
                self._container = self._open()
                return True
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        return False
