"""Local hours, days and months. An instant is in microseconds since 1970.

A day's key is its ordinal, and a month's that of its first day. An hour's is the minute since 1970
at which it starts, so the hour that comes twice in autumn has two.
"""

import time
from datetime import UTC, date, datetime, timedelta
from functools import cache, lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from wastelens.client.errors import invalid

Grain = Literal["hour", "day", "month"]
SECOND = 10**6
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_DAY = _EPOCH.toordinal()
# Clear of the calendar's ends, where an offset would overflow.
_EARLIEST, _LATEST = (
    (day.toordinal() - _EPOCH_DAY) * DAY for day in (date(1, 3, 1), date(9999, 10, 1))
)


class Keys(NamedTuple):
    hour: int
    day: int
    month: int


def now() -> int:
    return time.time_ns() // 1000


def instant(moment: datetime) -> int:
    """SQLite gives its times back without their zone."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def moment(instant: int) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def checked_zone(text: str) -> str:
    if not (name := _zone_names().get(text.strip().lower().replace(" ", "_"))):
        raise invalid(f"unknown time zone {text[:80]!r}: expected a name like Europe/Berlin")
    return name


def keys_at(zone: str, instant: int) -> Keys:
    return _keys_at(zone, min(max(instant, _EARLIEST), _LATEST) // MINUTE)


@lru_cache(4096)
def _keys_at(zone: str, minute: int) -> Keys:
    local = moment(minute * MINUTE).astimezone(ZoneInfo(zone))
    return Keys(minute - local.minute, local.toordinal(), local.toordinal() - local.day + 1)


def start_of(zone: str, grain: Grain, key: int) -> int:
    if grain == "hour":
        return key * MINUTE
    return instant(datetime.fromordinal(key).replace(tzinfo=ZoneInfo(zone)))


def month_of(day: int) -> int:
    return day - date.fromordinal(day).day + 1


def following(grain: Grain, key: int) -> int:
    return month_of(key + 31) if grain == "month" else key + (60 if grain == "hour" else 1)


class Span(NamedTuple):
    """Whole periods by their keys, or with no grain, instants. The end is not in it."""

    grain: Grain | None
    start: int | None
    end: int | None


def cover(zone: str, start: int | None, end: int | None, grains: list[Grain]) -> list[Span]:
    """A range as the fewest spans. `grains` come coarsest first."""
    if start is not None and end is not None and start >= end:
        return []
    if not grains or not all(_EARLIEST < t < _LATEST for t in (start, end) if t is not None):
        return [Span(None, start, end)]
    grain, *finer = grains
    first = last = None
    if start is not None:
        first = getattr(keys_at(zone, start), grain)
        first = first if start_of(zone, grain, first) == start else following(grain, first)
    if end is not None:
        last = getattr(keys_at(zone, end), grain)
    edges = [key for key in (first, last) if key is not None]
    # Where clocks move by half an hour, an hour may not start where its key says.
    are_real = all(getattr(keys_at(zone, start_of(zone, grain, k)), grain) == k for k in edges)
    if not are_real or (len(edges) == 2 and edges[0] >= edges[1]):
        return cover(zone, start, end, finer)
    before = [] if first is None else cover(zone, start, start_of(zone, grain, first), finer)
    after = [] if last is None else cover(zone, start_of(zone, grain, last), end, finer)
    return [*before, Span(grain, first, last), *after]
