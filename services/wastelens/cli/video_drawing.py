"""A copy of a video with the tracks, the line and the count drawn in."""

from datetime import datetime
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageDraw, ImageFont

from wastelens.client import FrameAnswer
from wastelens.vision.decoding import decode
from wastelens.vision.drawing import draw_box

_WAITING, _COUNTED, _LINE = "#cccccc", "#56b4e9", "#e69f00"
_TICK = Fraction(1, 1000)


class AnnotatedVideo:
    def __init__(self, path: Path, frame_rate: Fraction | int) -> None:
        if not path.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        try:
            self._file = av.open(f"file:{path}", "w")
            self._stream = self._file.add_stream("libx264", frame_rate, {"preset": "veryfast"})
        except (ValueError, av.FFmpegError):
            raise ValueError(f"cannot write {path}: expected a name like out.mp4") from None
        self._stream.codec_context.time_base = _TICK
        self._start: datetime | None = None
        self._ticks, self._count = -1, 0
        self._verdicts: dict[int, str] = {}

    def add(self, answer: FrameAnswer) -> None:
        captured_at = answer.frame.captured_at
        if answer.error or captured_at is None:
            return
        image = self._drawn(answer)
        if self._start is None:
            self._start = captured_at
            self._stream.width, self._stream.height = (side + side % 2 for side in image.size)
        frame = av.VideoFrame.from_image(image)  # type: ignore[no-untyped-call]
        self._ticks = max(
            self._ticks + 1, round((captured_at - self._start).total_seconds() / _TICK)
        )
        frame.pts, frame.time_base = self._ticks, _TICK
        self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._start:
            self._file.mux(self._stream.encode())
        self._file.close()

    def _drawn(self, answer: FrameAnswer) -> Image.Image:
        image = Image.fromarray(decode(answer.frame.image).pixels)
        self._count += len(answer.crossings)
        self._verdicts |= {one.track_id: one.item.category for one in answer.crossings}
        in_view = self._verdicts.keys() & {track.track_id for track in answer.tracks}
        self._verdicts = {track_id: self._verdicts[track_id] for track_id in in_view}
        pen, side = ImageDraw.Draw(image), max(image.size)
        if answer.line:
            pen.line(answer.line, _LINE, max(2, side // 300))
        for track in answer.tracks:
            verdict = self._verdicts.get(track.track_id)
            label = f"{track.track_id} {verdict or track.category + '?'}"
            draw_box(
                image, list(vars(track.box).values()), label, _COUNTED if verdict else _WAITING
            )
        font = ImageFont.load_default(max(11, side // 35))
        pen.text(
            (8, 4), f"{self._count} counted", "white", font, stroke_width=2, stroke_fill="black"
        )
        return image
