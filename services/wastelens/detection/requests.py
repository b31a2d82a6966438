"""Checking requests, and filling in what they leave to their key or to the server."""

import math
import time
import uuid

from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.client.errors import invalid
from wastelens.runtime.callers import Role, caller, checked_id, denied
from wastelens.runtime.tracing import name_request
from wastelens.v1.analytics_pb2 import Observation
from wastelens.v1.detection_pb2 import DetectRequest, HeartbeatRequest, StreamSettings
from wastelens.v1.types_pb2 import PROFILE_ACCURATE, Profile

# A clock that was never set starts in 1970, or in 2000 on many chips.
_OLDEST_SECONDS = 10 * 365 * 86_400
_MOST_AHEAD_SECONDS = 600
_MAX_TILES = 6
_MIN_REGION_SIDE = 0.02


def _name_sender(request: DetectRequest | HeartbeatRequest | StreamSettings) -> None:
    request.device_id = caller().device(request.device_id)
    request.site_id = caller().site(request.site_id)


def _complete_asking(request: DetectRequest | StreamSettings) -> None:
    if request.profile not in Profile.values():
        raise invalid(f"profile: expected fast or accurate, got {request.profile}")
    request.profile = request.profile or PROFILE_ACCURATE
    request.record = request.record or not request.HasField("record")
    if request.record and caller().role is Role.VIEWER:
        raise denied("a viewer's key can only try a picture: set record=false")


def _complete_message(request: DetectRequest | HeartbeatRequest) -> None:
    _name_sender(request)
    request.request_id = checked_id("request_id", request.request_id) or uuid.uuid4().hex
    name_request(request.request_id, request.device_id)
    if not 0 <= request.readings.fill_percent <= 100:
        raise invalid(f"fill_percent: expected 0 to 100, got {request.readings.fill_percent:g}")
    # An empty scale drifts a little below zero.
    if not math.isfinite(request.readings.weight_grams):
        raise invalid(f"weight_grams: expected a number, got {request.readings.weight_grams:g}")


def complete_detect(request: DetectRequest) -> None:
    if not 0 <= request.min_confidence <= 1:
        raise invalid(f"min_confidence: expected 0 to 1, got {request.min_confidence:g}")
    if request.max_items < 0:
        raise invalid(f"max_items: expected 0 or more, got {request.max_items}")
    _complete_asking(request)
    _complete_message(request)


def complete_heartbeat(request: HeartbeatRequest) -> None:
    _complete_message(request)
    if not request.device_id:
        raise invalid("a heartbeat needs a device: send a key, or device_id where none is needed")


def complete_stream(settings: StreamSettings) -> None:
    _complete_asking(settings)
    _name_sender(settings)
    if not settings.HasField("region"):
        settings.region.right = settings.region.bottom = 1
    region, start, end = settings.region, settings.line.start, settings.line.end
    for low, high in ((region.left, region.right), (region.top, region.bottom)):
        if not 0 <= low <= high - _MIN_REGION_SIDE <= 1 - _MIN_REGION_SIDE:
            raise invalid("region: expected left, top, right and bottom as shares from 0 to 1")
    is_line = all(0 <= share <= 1 for share in (start.x, start.y, end.x, end.y)) and start != end
    if settings.HasField("line") and not is_line:
        raise invalid("line: expected two different points, in shares of the frame from 0 to 1")
    is_outside = any(
        max(ends) < low or min(ends) > high
        for ends, low, high in (
            ((start.x, end.x), region.left, region.right),
            ((start.y, end.y), region.top, region.bottom),
        )
    )
    if settings.HasField("line") and is_outside:
        raise invalid("line: it lies outside the region, so nothing would be counted")
    if not 0 <= settings.tiles <= _MAX_TILES:
        raise invalid(f"tiles: expected up to {_MAX_TILES}, got {settings.tiles}")
    if not 0 <= settings.millimetres_per_pixel < math.inf:
        raise invalid(f"millimetres_per_pixel: got {settings.millimetres_per_pixel:g}")


def timed(claimed: Timestamp | None) -> Observation:
    """An observation with only its times, and whether the device's clock is wrong."""
    now = Timestamp()
    now.FromNanoseconds(time.time_ns())
    if claimed is None:
        return Observation(captured_at=now, received_at=now)
    right = -_OLDEST_SECONDS <= claimed.seconds - now.seconds <= _MOST_AHEAD_SECONDS
    right &= 0 <= claimed.nanos < 10**9
    return Observation(
        captured_at=claimed if right else now, received_at=now, clock_wrong=not right
    )


def arrival(request: DetectRequest | HeartbeatRequest) -> Observation:
    observation = timed(request.captured_at if request.HasField("captured_at") else None)
    observation.device_id, observation.site_id = request.device_id, request.site_id
    observation.request_id = request.request_id
    observation.readings.CopyFrom(request.readings)
    return observation
