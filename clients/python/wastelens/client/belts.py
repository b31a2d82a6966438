"""A belt camera's frames and their answers, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Self, TypedDict, Unpack

from wastelens.client.requests import Profile, check_options, profile_value
from wastelens.client.results import Box, Item
from wastelens.v1 import detection_pb2, types_pb2


class BeltOptions(TypedDict, total=False):
    profile: Profile | None
    site_id: str
    device_id: str
    record: bool
    # x, y, x, y and left, top, right, bottom, in shares of the frame
    line: Sequence[float] | None
    region: Sequence[float] | None
    tiles: int
    millimetres_per_pixel: float | None


def stream_settings(**options: Unpack[BeltOptions]) -> detection_pb2.StreamSettings:
    check_options("watch", options, BeltOptions)
    settings = detection_pb2.StreamSettings(
        profile=profile_value(options.get("profile")),
        site_id=options.get("site_id", ""),
        device_id=options.get("device_id", ""),
        record=options.get("record"),
        tiles=options.get("tiles", 0),
        millimetres_per_pixel=options.get("millimetres_per_pixel") or 0,
    )
    if line := options.get("line"):
        start, end = settings.line.start, settings.line.end
        start.x, start.y, end.x, end.y = line
    if region := options.get("region"):
        left, top, right, bottom = region
        settings.region.CopyFrom(types_pb2.Box(left=left, top=top, right=right, bottom=bottom))
    return settings


@dataclass(frozen=True)
class Frame:
    image: bytes = field(repr=False)
    captured_at: datetime | None = None
    # For how long the camera was away before this frame.
    gap_seconds: float = 0
    # Why the source has no image for it.
    error: str = ""


@dataclass(frozen=True)
class Motion:
    """An item's centre at its crossing's `captured_at`, and its velocity."""

    x: float
    y: float
    x_per_second: float
    y_per_second: float

    @classmethod
    def from_message(cls, motion: detection_pb2.Motion) -> Self:
        place, speed = motion.position, motion.velocity_per_second
        return cls(*(round(value, 1) for value in (place.x, place.y, speed.x, speed.y)))


@dataclass(frozen=True)
class Crossing:
    track_id: int
    item: Item
    captured_at: datetime
    pixels: Motion
    millimetres: Motion | None
    degraded: bool

    @classmethod
    def from_message(cls, crossing: detection_pb2.Crossing) -> Self:
        return cls(
            crossing.track_id,
            Item.from_message(crossing.item),
            crossing.captured_at.ToDatetime(UTC),
            Motion.from_message(crossing.pixels),
            Motion.from_message(crossing.millimetres) if crossing.HasField("millimetres") else None,
            crossing.degraded,
        )


@dataclass(frozen=True)
class Track:
    track_id: int
    box: Box
    category: str
    counted: bool


@dataclass(frozen=True)
class FrameAnswer:
    frame: Frame
    # Frames that were left out just before this one.
    dropped_count: int
    error: str
    inferred: bool
    crossings: list[Crossing]
    tracks: list[Track]
    line: tuple[float, float, float, float] | None
    clock_wrong: bool

    @classmethod
    def from_message(
        cls, frame: Frame, dropped_count: int, response: detection_pb2.DetectStreamResponse
    ) -> Self:
        start, end = response.line.start, response.line.end
        return cls(
            frame,
            dropped_count,
            frame.error or response.error,
            response.inferred,
            list(map(Crossing.from_message, response.crossings)),
            [
                Track(t.track_id, Box.from_message(t.box), t.category, t.counted)
                for t in response.tracks
            ],
            (start.x, start.y, end.x, end.y) if response.HasField("line") else None,
            response.clock_wrong,
        )
