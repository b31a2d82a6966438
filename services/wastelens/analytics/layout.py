"""A report's rows: one for each group and period."""

from datetime import date
from zoneinfo import ZoneInfo

import numpy as np

from wastelens.analytics import periods
from wastelens.analytics.selection import Selection
from wastelens.analytics.tally import Period, Tallier, Tally, monday_of
from wastelens.client.errors import invalid

_MAX_ROWS = 20_000
_LENGTHS = {
    "hour": periods.HOUR,
    "day": periods.DAY,
    "week": 7 * periods.DAY,
    "month": 28 * periods.DAY,
}


class Layout:
    def __init__(self, tallier: Tallier, selection: Selection, period: Period, zone: str) -> None:
        """Refuses a report that would be too long, before anything is summed."""
        self._period, self._zone, (start, end) = period, zone, selection.range_in(zone)
        oldest = tallier.oldest() if period else 0
        self._start = start if start is not None and start > oldest else None
        self._end = periods.now() if end is None else min(end - 1, periods.now())
        length = 0
        if period:
            length = (self._end - (self._start or oldest)) // _LENGTHS[period]
        if (count := len(tallier.groups) * (length + 1)) > _MAX_ROWS:
            raise invalid(
                f"that would be about {count:,} rows, and the limit is {_MAX_ROWS:,}:"
                " choose a longer period, a shorter range or fewer places"
            )

    def arrange(self, tally: Tally) -> None:
        """Without a grouping, periods with no answers get rows too."""
        pairs = np.stack([tally.group, tally.period], 1)
        if tally.groups == [()]:
            keys = self._all_keys(tally.period.tolist()) if self._period else [0]
            pairs = np.concatenate(
                [pairs, np.array([(0, key) for key in keys], int).reshape(-1, 2)]
            )
        lowest = pairs[:, 1].min(initial=0)
        width = pairs[:, 1].max(initial=0) - lowest + 1
        codes, places = np.unique(pairs[:, 0] * width + pairs[:, 1] - lowest, return_inverse=True)
        self.group, self.key = codes // width, codes % width + lowest
        self.row_of = places[: len(tally.group)]

    def _key_at(self, instant: int) -> int:
        keys = periods.keys_at(self._zone, instant)
        return int(monday_of(keys.day) if self._period == "week" else getattr(keys, self._period))

    def _all_keys(self, present: list[int]) -> list[int]:
        if not present:
            return []
        first = min(present) if self._start is None else self._key_at(self._start)
        last = self._key_at(self._end)
        keys = [first]
        while keys[-1] < last:
            keys.append(self._following(keys[-1]))
        return keys

    def _following(self, key: int) -> int:
        if self._period == "hour":
            return max(key + 30, self._key_at((key + 60) * periods.MINUTE))
        return key + 7 if self._period == "week" else periods.following(self._period or "day", key)

    def label(self, key: int) -> str:
        if self._period == "hour":
            local = periods.moment(key * periods.MINUTE).astimezone(ZoneInfo(self._zone))
            return local.isoformat(timespec="minutes")
        return date.fromordinal(key).isoformat() if self._period else ""

    def days(self, key: int) -> tuple[int, int]:
        """A row's first and last."""
        if self._period == "hour":
            day = periods.keys_at(self._zone, key * periods.MINUTE).day
            return day, day
        return (key, self._following(key) - 1) if self._period else (0, date.max.toordinal())
