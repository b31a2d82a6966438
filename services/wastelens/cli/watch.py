"""wastelens watch"""

import json
import signal
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wastelens.cli import options
from wastelens.cli.connection import connect
from wastelens.cli.tables import Table

if TYPE_CHECKING:
    from wastelens.client import Crossing, FrameAnswer

_REPORT_DROPS_EVERY_SECONDS = 10


def _four_shares(text: str) -> tuple[float, ...]:
    shares = tuple(map(float, text.split(",")))
    if len(shares) != 4 or not all(0 <= share <= 1 for share in shares):
        raise ValueError("expected four numbers from 0 to 1, such as 0.5,0,0.5,1")
    return shares


def _say(text: str) -> None:
    click.echo(text, err=True)


@dataclass
class _Tally:
    """Reports what befalls the frames on standard error, since standard output is for items."""

    items: int = 0
    frames: int = 0
    inferred: int = 0
    dropped: int = 0
    damaged: int = 0
    _drops_reported_at: float = 0

    def add(self, answer: "FrameAnswer") -> None:
        self.items += len(answer.crossings)
        self.frames += 1
        self.inferred += answer.inferred
        self.dropped += answer.dropped_count
        self.damaged += bool(answer.error)
        if answer.error:
            _say(f"frame {self.frames}: {answer.error}")
        if answer.frame.gap_seconds:
            _say(f"gap of {answer.frame.gap_seconds:.1f} s: what passed in it is not counted")
        now = answer.frame.captured_at.timestamp() if answer.frame.captured_at else 0
        if answer.dropped_count and now - self._drops_reported_at > _REPORT_DROPS_EVERY_SECONDS:
            self._drops_reported_at = now
            _say(f"frames dropped so far, to keep up: {self.dropped}")

    def __str__(self) -> str:
        return (
            f"{self.items} items in {self.frames} frames: {self.inferred} inferred,"
            f" {self.dropped} dropped, {self.damaged} damaged"
        )


def _print(crossing: "Crossing", frame_number: int, table: Table | None) -> None:
    time = crossing.captured_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    item = crossing.item
    if table is None:
        fields = asdict(crossing)
        line = fields.pop("item") | fields | {"captured_at": time, "frame": frame_number}
        print(json.dumps(line), flush=True)
        return
    motion, unit = (crossing.millimetres, "mm") if crossing.millimetres else (crossing.pixels, "px")
    table.print(
        [
            *(time, str(crossing.track_id), item.category, f"{item.confidence:.2f}"),
            item.stream + " (unsure)" * item.unsure + ", HAZARD" * item.hazard,
            f"{motion.x:.0f},{motion.y:.0f} {unit}",
            f"{motion.x_per_second:z.0f},{motion.y_per_second:z.0f} {unit}/s",
        ]
    )


@click.command()
@click.argument("source", envvar="WASTELENS_SOURCE")
@options.as_json
@options.profile
@click.option(
    "--line",
    type=_four_shares,
    metavar="X,Y,X,Y",
    help="In shares of the frame. By default at mid-frame, across the motion.",
)
@click.option("--region", type=_four_shares, metavar="L,T,R,B", help="Look only here, in shares.")
@click.option("--tiles", type=int, default=1, metavar="N", help="For small items: N tiles across.")
@click.option("--mm-per-pixel", "millimetres_per_pixel", type=float, help="The camera's scale.")
@click.option("--start", type=options.time, metavar="TIME", help="When a video file was begun.")
@click.option(
    "--draw",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save a new video with the tracks drawn in.",
)
@click.option("--device", "device_id", default="", help="This camera's name, if it has no key.")
@options.server
@options.site
@options.rules
@options.data_dir
def watch(
    source: str,
    as_json: bool,
    start: datetime | None,
    draw: Path | None,
    server: str | None,
    rules: str | None,
    data_dir: Path | None,
    **belt: Any,
) -> None:
    """Count the items on a belt, with a line for each.

    SOURCE is a video file, a webcam's number, or an rtsp:// or http:// address. One with a
    password is best given as WASTELENS_SOURCE. Without --server nothing is recorded.
    """
    from wastelens.cli.video import Video
    from wastelens.cli.video_drawing import AnnotatedVideo

    if draw and draw.exists():
        raise click.ClickException(f"{draw} exists: name a new file")
    services = ["detection", "classification"] if belt["profile"] == "accurate" else ["detection"]
    widths = {"time": 24, "track": 0, "category": 10, "confidence": 0, "stream": 20, "position": 12}
    table, tally = None if as_json else Table(widths | {"velocity": 0}), _Tally()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        client = stack.enter_context(connect(server, services, rules=rules, data_dir=data_dir))
        video = stack.enter_context(closing(Video(source, _say)))
        drawing = draw and stack.enter_context(closing(AnnotatedVideo(draw, video.frame_rate)))
        answers = client.watch(video.frames(start), video.is_live, **belt)
        for answer in stack.enter_context(closing(answers)):
            tally.add(answer)
            for crossing in answer.crossings:
                _print(crossing, tally.frames + tally.dropped, table)
            if drawing:
                drawing.add(answer)
        if tally.frames == tally.damaged:
            raise click.ClickException(f"{video.name} has no frame that can be read")
    _say(str(tally))
