"""The share of devices that reported, so that a dead one does not pass for less waste."""

import numpy as np
from sqlalchemy import Connection, and_, func, select

from wastelens.analytics import periods
from wastelens.analytics.selection import Selection
from wastelens.analytics.tables import contacts, device_days, places
from wastelens.analytics.tally import as_array


class Presence:
    """A device is expected from its first message on, and if retired up to its last."""

    def __init__(self, connection: Connection, selection: Selection, zone: str) -> None:
        own, (start, end) = contacts.c, selection.range_in(zone)
        same = and_(places.c.site_id == own.site_id, places.c.device_id == own.device_id)
        chosen = [own.first_day.is_not(None), *selection.among(own)]
        starts = select(own.first_day, func.count()).where(*chosen).group_by(own.first_day)
        first_days, counts = as_array(connection.execute(starts), 2).T
        self._today = periods.keys_at(zone, periods.now()).day
        self.first = int(first_days.min(initial=self._today))
        self.last = self._today
        if start is not None:
            self.first = max(self.first, periods.keys_at(zone, start).day)
        if end is not None:
            self.last = min(self.last, periods.keys_at(zone, end - 1).day)
        days = np.arange(self.first, self.last + 1)

        retired = select(own.received_at).join(places, same).where(places.c.retired, *chosen)
        ends = [periods.keys_at(zone, periods.instant(t)).day for t in connection.scalars(retired)]
        self._expected = np.searchsorted(np.sort(first_days.repeat(counts)), days, "right")
        self._expected -= np.searchsorted(sorted(ends), days, "left")

        day = device_days.c.day
        heard = select(day, func.count()).where(day.between(self.first, self.last)).group_by(day)
        if len(chosen) > 1:
            heard = heard.where(device_days.c.number.in_(select(own.number).where(*chosen)))
        heard_days, heard_counts = as_array(connection.execute(heard), 2).T
        self._heard = np.zeros(len(days))
        self._heard[heard_days - self.first] = heard_counts

    def share(self, first_day: int, last_day: int) -> float | None:
        """Today counts only by itself: most devices have yet to report."""
        first, last = max(first_day, self.first), min(last_day, self.last)
        last -= first < last == self._today
        days = slice(first - self.first, max(0, last - self.first + 1))
        expected = self._expected[days].sum()
        return min(1.0, float(self._heard[days].sum() / expected)) if expected else None
