"""The places and the range that a question is about."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

from sqlalchemy import ColumnElement

from wastelens.analytics import periods
from wastelens.analytics.places import in_district
from wastelens.client.errors import invalid
from wastelens.runtime.callers import caller, checked_id
from wastelens.runtime.times import checked_range
from wastelens.v1.analytics_pb2 import GetCompositionRequest
from wastelens.v1.reports_pb2 import GetReportRequest


@dataclass(frozen=True)
class Selection:
    """What is empty or None is open."""

    site_ids: frozenset[str] = frozenset()
    district: str = ""
    device_id: str = ""
    start: int | None = None
    end: int | None = None
    # In place of those: local days, of which the last is not included.
    start_day: int | None = None
    end_day: int | None = None

    @classmethod
    def of(cls, request: GetReportRequest | GetCompositionRequest) -> Self:
        sites = caller().chosen_sites(request.site_id)
        start, end = (periods.instant(time) if time else None for time in checked_range(request))
        if isinstance(request, GetCompositionRequest):
            return cls(sites, start=start, end=end)
        first, last = _day("from", request.first_day), _day("to", request.last_day)
        if (first and start is not None) or (last and end is not None):
            raise invalid("give each end of the range either as a day or as a time")
        district, device_id = (
            checked_id(n, getattr(request, n)) for n in ("district", "device_id")
        )
        selection = cls(sites, district, device_id, start, end, first, last and last + 1)
        low, high = selection.range_in("UTC")
        if low is not None and high is not None and (first or last) and low >= high:
            since = request.first_day or request.start_time.ToJsonString()
            until = request.last_day or request.end_time.ToJsonString()
            raise invalid(f"the range is reversed: from {since} is after to {until}")
        return selection

    @classmethod
    def of_places(cls, site_id: str, district: str = "") -> Self:
        """For a listing, as far as the caller may see."""
        return cls(caller().chosen_sites(site_id), checked_id("district", district))

    def range_in(self, zone: str) -> tuple[int | None, int | None]:
        return (
            periods.start_of(zone, "day", self.start_day) if self.start_day else self.start,
            periods.start_of(zone, "day", self.end_day) if self.end_day else self.end,
        )

    def among(self, columns: Any) -> list[ColumnElement[bool]]:
        """For a table with a site and a device."""
        return [
            *([columns.site_id.in_(self.site_ids)] if self.site_ids else []),
            *([in_district(columns.site_id, self.district)] if self.district else []),
            *([columns.device_id == self.device_id] if self.device_id else []),
        ]


def within(column: Any, start: int | None, end: int | None) -> list[ColumnElement[bool]]:
    return [*([] if start is None else [column >= start]), *([] if end is None else [column < end])]


def _day(name: str, text: str) -> int | None:
    try:
        if text and not re.fullmatch(r"[12]\d{3}-\d\d-\d\d", text):
            raise ValueError
        return date.fromisoformat(text).toordinal() if text else None
    except ValueError:
        raise invalid(f"{name}: expected a day like 2027-01-31, got {text[:40]!r}") from None
