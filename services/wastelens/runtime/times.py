"""Times from the wire."""

from datetime import UTC, datetime

from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.client.errors import invalid


def checked_time(name: str, time: Timestamp) -> datetime:
    try:
        return time.ToDatetime(UTC)
    except ValueError:
        raise invalid(f"{name}: expected a time in the years 1 to 9999") from None
