"""Times from the wire."""

from datetime import UTC, datetime
from typing import Any, Protocol

from google.protobuf.timestamp_pb2 import Timestamp

from wastelens.client.errors import invalid


def checked_time(name: str, time: Timestamp) -> datetime:
    try:
        return time.ToDatetime(UTC)
    except ValueError:
        raise invalid(f"{name}: expected a time in the years 1 to 9999") from None


def timestamp(time: datetime) -> Timestamp:
    """A time with no zone, as SQLite gives it, is in UTC."""
    message = Timestamp()
    message.FromDatetime(time)
    return message


class _Ranged(Protocol):
    @property
    def start_time(self) -> Timestamp: ...

    @property
    def end_time(self) -> Timestamp: ...

    def HasField(self, name: Any, /) -> bool: ...


def checked_range(request: _Ranged) -> tuple[datetime | None, datetime | None]:
    start = checked_time("from", request.start_time) if request.HasField("start_time") else None
    end = checked_time("to", request.end_time) if request.HasField("end_time") else None
    if start and end and start > end:
        raise invalid(
            f"the range is reversed: from {start.isoformat()} is after to {end.isoformat()}"
        )
    return start, end
