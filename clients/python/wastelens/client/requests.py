"""Python arguments to request messages, for the sync and asyncio clients alike."""

import os
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, TypedDict, Unpack

from wastelens.client.errors import WastelensError, invalid
from wastelens.client.limits import MAX_BATCH_IMAGES, MAX_IMAGE_BYTES, TOO_MANY_BYTES
from wastelens.v1 import analytics_pb2, classification_pb2, detection_pb2, types_pb2

Image = bytes | str | os.PathLike[str]
Profile = Literal["fast", "accurate"]
_PROFILES = {
    None: types_pb2.PROFILE_UNSPECIFIED,
    "fast": types_pb2.PROFILE_FAST,
    "accurate": types_pb2.PROFILE_ACCURATE,
}


class DetectOptions(TypedDict, total=False):
    profile: Profile | None
    min_confidence: float | None
    site_id: str
    device_id: str
    request_id: str
    captured_at: datetime | None
    record: bool


def image_bytes(image: Image) -> bytes:
    if not isinstance(image, bytes):
        with open(image, "rb") as file:
            image = file.read(MAX_IMAGE_BYTES + 1)
    if len(image) > MAX_IMAGE_BYTES:
        raise invalid(TOO_MANY_BYTES)
    return image


def detect(image: Image, **options: Unpack[DetectOptions]) -> detection_pb2.DetectRequest:
    if unknown := options.keys() - DetectOptions.__annotations__.keys():
        raise TypeError(f"detect() got unexpected keyword arguments: {', '.join(sorted(unknown))}")
    if options.get("profile") not in _PROFILES:
        raise invalid(f"profile: expected fast or accurate, got {options['profile']!r}")
    return detection_pb2.DetectRequest(
        image=image_bytes(image),
        profile=_PROFILES[options.get("profile")],
        min_confidence=options.get("min_confidence"),
        site_id=options.get("site_id", ""),
        device_id=options.get("device_id", ""),
        # With an id, a retried request counts once.
        request_id=options.get("request_id") or uuid.uuid4().hex,
        captured_at=_with_zone("captured_at", options.get("captured_at")),  # type: ignore[arg-type]
        record=options.get("record"),
    )


def classify(images: Iterable[Image], site_id: str) -> Iterator[classification_pb2.ClassifyRequest]:
    """As few requests as the limits on a batch allow."""
    request, size = classification_pb2.ClassifyRequest(site_id=site_id), 0
    for image in map(image_bytes, images):
        if len(request.images) == MAX_BATCH_IMAGES or size + len(image) > MAX_IMAGE_BYTES:
            yield request
            request, size = classification_pb2.ClassifyRequest(site_id=site_id), 0
        request.images.add(encoded=image)
        size += len(image)
    if request.images:
        yield request


class Lesson:
    """Teach requests, read one at a time.

    gRPC hides an exception raised in here, so the cause is kept for `check`.
    """

    def __init__(self, photos: Iterable[tuple[str, Image]], site_id: str) -> None:
        self._photos, self._site_id = photos, site_id
        self._failure: WastelensError | None = None

    def __iter__(self) -> Iterator[classification_pb2.TeachRequest]:
        for number, (category, image) in enumerate(self._photos, 1):
            name = f"photo {number}" if isinstance(image, bytes) else printable(image)
            try:
                data = image_bytes(image)
            except (OSError, WastelensError) as error:
                self._failure = invalid(f"{name}: {error}")
                # The server refuses an empty photo, so that half a lesson is never taught.
                data = b""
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
        start_time=_with_zone("start", start),  # type: ignore[arg-type]
        end_time=_with_zone("end", end),  # type: ignore[arg-type]
        site_id=site_id,
    )


def _with_zone(name: str, time: datetime | None) -> datetime | None:
    if time is not None and time.utcoffset() is None:
        raise invalid(f"{name}: expected a time with a time zone, got {time.isoformat()}")
    return time
