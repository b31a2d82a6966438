"""Python arguments to request messages, for the sync and asyncio clients alike."""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, TypedDict, Unpack

from wastelens.client.errors import WastelensError, invalid
from wastelens.client.limits import MAX_BATCH_IMAGES, MAX_IMAGE_BYTES, TOO_MANY_BYTES
from wastelens.v1 import analytics_pb2, classification_pb2, detection_pb2, types_pb2

Image = bytes | bytearray | memoryview | str | os.PathLike[str]
Profile = Literal["fast", "accurate"]
_PROFILES = {
    None: types_pb2.PROFILE_UNSPECIFIED,
    "fast": types_pb2.PROFILE_FAST,
    "accurate": types_pb2.PROFILE_ACCURATE,
}


class HeartbeatOptions(TypedDict, total=False):
    site_id: str
    device_id: str
    request_id: str | int | None
    captured_at: datetime | None
    fill_percent: float | None
    weight_grams: float | None


class DetectOptions(HeartbeatOptions, total=False):
    profile: Profile | None
    min_confidence: float | None
    record: bool
    max_items: int


def image_bytes(image: Image) -> bytes:
    if isinstance(image, str | os.PathLike):
        with open(image, "rb") as file:
            image = file.read(MAX_IMAGE_BYTES + 1)
    if len(image) > MAX_IMAGE_BYTES:
        raise invalid(TOO_MANY_BYTES)
    return bytes(image)


def check_options(call: str, options: Mapping[str, object], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"{call}() got unexpected keyword arguments: {', '.join(sorted(unknown))}")


def profile_value(name: Profile | None) -> "types_pb2.Profile.ValueType":
    if name not in _PROFILES:
        raise invalid(f"profile: expected fast or accurate, got {name!r}")
    return _PROFILES[name]


def _sender(options: HeartbeatOptions) -> dict[str, Any]:
    request_id = options.get("request_id")
    readings = types_pb2.Readings(
        fill_percent=options.get("fill_percent"), weight_grams=options.get("weight_grams")
    )
    return {
        "site_id": options.get("site_id", ""),
        "device_id": options.get("device_id", ""),
        # With an id, a retried request counts once.
        "request_id": uuid.uuid4().hex if request_id in (None, "") else str(request_id),
        "captured_at": with_zone("captured_at", options.get("captured_at")),
        "readings": readings if readings.ListFields() else None,
    }


def detect(image: Image, **options: Unpack[DetectOptions]) -> detection_pb2.DetectRequest:
    check_options("detect", options, DetectOptions)
    return detection_pb2.DetectRequest(
        image=image_bytes(image),
        profile=profile_value(options.get("profile")),
        min_confidence=options.get("min_confidence"),
        record=options.get("record"),
        max_items=options.get("max_items", 0),
        **_sender(options),
    )


def heartbeat(**options: Unpack[HeartbeatOptions]) -> detection_pb2.HeartbeatRequest:
    check_options("heartbeat", options, HeartbeatOptions)
    return detection_pb2.HeartbeatRequest(**_sender(options))


def classify(
    images: Iterable[Image], site_id: str
) -> Iterator[tuple[classification_pb2.ClassifyRequest, dict[int, WastelensError]]]:
    """As few requests as the limits allow, each with the places of images that cannot be read."""
    request, size = classification_pb2.ClassifyRequest(site_id=site_id), 0
    unread: dict[int, WastelensError] = {}
    for image in images:
        data, failure = _bytes_or_failure(image)
        if len(request.images) == MAX_BATCH_IMAGES or size + len(data) > MAX_IMAGE_BYTES:
            yield request, unread
            request, size, unread = classification_pb2.ClassifyRequest(site_id=site_id), 0, {}
        if failure:
            unread[len(request.images)] = failure
        request.images.add(encoded=data)
        size += len(data)
    if request.images:
        yield request, unread


def _bytes_or_failure(image: Image) -> tuple[bytes, WastelensError | None]:
    """The empty bytes of a failure keep its place, and the server refuses them."""
    try:
        return image_bytes(image), None
    except (OSError, WastelensError) as error:
        return b"", invalid(str(error))


class Lesson:
    """Teach requests, read one at a time.

    gRPC hides an exception raised in here, so the cause is kept for `check`.
    """

    def __init__(self, photos: Iterable[tuple[str, Image]], site_id: str) -> None:
        self._photos, self._site_id = [(category, image) for category, image in photos], site_id
        self._failure: WastelensError | None = None

    def __iter__(self) -> Iterator[classification_pb2.TeachRequest]:
        for number, (category, image) in enumerate(self._photos, 1):
            name = printable(image) if isinstance(image, str | os.PathLike) else f"photo {number}"
            data, failure = _bytes_or_failure(image)
            if failure and not self._failure:
                self._failure = invalid(f"{name}: {failure}")
            yield classification_pb2.TeachRequest(
                site_id=self._site_id, category=category, name=name, image=data
            )

    def check(self) -> None:
        if self._failure:
            raise self._failure


def printable(path: str | os.PathLike[str]) -> str:
    """A path as text, even if its name on disk is not UTF-8."""
    return os.fsencode(path).decode(errors="replace")


def composition(
    start: datetime | None, end: datetime | None, site_id: str
) -> analytics_pb2.GetCompositionRequest:
    return analytics_pb2.GetCompositionRequest(
        start_time=with_zone("start", start),  # type: ignore[arg-type]
        end_time=with_zone("end", end),  # type: ignore[arg-type]
        site_id=site_id,
    )


def with_zone(name: str, time: datetime | None) -> datetime | None:
    if time is not None and (not isinstance(time, datetime) or time.utcoffset() is None):
        raise invalid(f"{name}: expected a datetime with a time zone, got {time!r}")
    return time
