"""When each kind of alert holds. One that is open holds a little longer, so that it cannot flap."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, case, func, select

from wastelens.analytics import periods
from wastelens.analytics.alerts.board import Device
from wastelens.analytics.device_status import status
from wastelens.analytics.places import Places
from wastelens.analytics.rollups import LEVELS, UNJUDGED, VERDICT, WRONG
from wastelens.analytics.selection import within
from wastelens.analytics.slicing import Streams
from wastelens.analytics.tables import holders, kinds, rollups
from wastelens.runtime.settings import Settings
from wastelens.v1.analytics_pb2 import Observation

_FULL_MARGIN, _CONTAMINATION_MARGIN = 10, 5
_LEAST_ITEMS = 30
_RECENT_DAYS, _USUAL_DAYS = 3, 14
_CONFIDENCE_DROP = 0.1


def hazards(
    observations: Iterable[Observation], places: Places, streams: Streams
) -> Iterator[tuple[Device, str]]:
    """But not in a bin that is meant for it."""
    for one in (one for one in observations if one.decision.hazard):
        intended = places.intended(one.site_id, one.device_id, one.captured_at.ToMicroseconds())
        risky = [item for item in one.items if item.hazard]
        named = sorted({item.category for item in risky} & streams.hazardous)
        if not (
            intended in streams.for_hazards and all(i.stream == intended or i.unsure for i in risky)
        ):
            what = f" ({', '.join(named)})" if named else ""
            when = one.captured_at.ToJsonString()[:16].replace("T", " ")
            yield (one.site_id, one.device_id), f"A possibly hazardous item{what} at {when} UTC."


class Causes:
    """Each method takes the devices with an open alert, and gives a message for each cause."""

    def __init__(self, connection: Connection, settings: Settings, streams: Streams) -> None:
        self._connection, self._settings, self._streams = connection, settings, streams
        self._today = periods.keys_at("UTC", periods.now()).day

    def full(self, alerted: Collection[Device]) -> dict[Device, str]:
        limit, own = self._settings.alert_full_percent, status.c
        rows = select(own.site_id, own.device_id, own.fill_percent).filter_by(retired=False)
        return {
            (site_id, device_id): f"It is {fill:.0f}% full."
            for site_id, device_id, fill in self._connection.execute(rows)
            if fill and fill >= limit - _FULL_MARGIN * ((site_id, device_id) in alerted)
        }

    def silent(self, alerted: Collection[Device]) -> dict[Device, str]:
        hours, own = self._settings.alert_silent_hours, status.c
        since = periods.moment(periods.now() - round(hours * periods.HOUR))
        rows = select(own.site_id, own.device_id, own.last_seen_at).filter_by(retired=False)
        return {
            (site_id, device_id): f"Nothing has come from it since {at:%Y-%m-%d %H:%M} UTC."
            for site_id, device_id, at in self._connection.execute(
                rows.where(own.last_seen_at < since)
            )
        }

    def contamination(self, alerted: Collection[Device]) -> dict[Device, str]:
        """Residual waste takes anything, so it raises none."""
        judged = func.sum(rollups.c.item_count)
        wrong = func.sum(case((VERDICT == WRONG, rollups.c.item_count), else_=0))
        query = self._by_device(_RECENT_DAYS, None, judged, wrong).where(
            VERDICT != UNJUDGED, kinds.c.intended_stream.not_in(self._streams.residual)
        )
        limit = self._settings.alert_contamination_percent
        return {
            (
                site_id,
                device_id,
            ): f"{percent:.0f}% of its last {count} items belong in another stream."
            for site_id, device_id, count, strays in self._connection.execute(query)
            if (percent := 100 * strays / count)
            > limit - _CONTAMINATION_MARGIN * ((site_id, device_id) in alerted)
        }

    def confidence(self, alerted: Collection[Device]) -> dict[Device, str]:
        """Against the same model's on the same device, as when a lens has got dirty."""
        recent = self._mean_confidence(_RECENT_DAYS, None)
        usual = self._mean_confidence(_RECENT_DAYS + _USUAL_DAYS, _RECENT_DAYS) if recent else {}
        return {
            device: f"The model's confidence fell from {before:.0%} to {now:.0%}: check the camera."
            for (device, model), now in recent.items()
            if (before := usual.get((device, model), 0)) - now
            >= _CONFIDENCE_DROP / (1 + (device in alerted))
        }

    def _mean_confidence(self, since: int, until: int | None) -> dict[tuple[Device, str], float]:
        count, total = (func.sum(rollups.c[name]) for name in ("item_count", "confidence_permille"))
        query = self._by_device(since, until, count, total).add_columns(kinds.c.model_version)
        rows = self._connection.execute(
            query.where(~kinds.c.by_review).group_by(kinds.c.model_version)
        )
        return {
            ((site_id, device_id), model): float(permille / 1000 / items)
            for site_id, device_id, items, permille, model in rows
        }

    def _by_device(self, since: int, until: int | None, count: Any, other: Any) -> Any:
        """Two sums for each device with enough items. The range is in days before tomorrow."""
        start, end = (days and self._today + 1 - days for days in (since, until))
        device = holders.c.site_id, holders.c.device_id
        return (
            select(*device, count, other)
            .select_from(rollups)
            .join(holders, holders.c.id == rollups.c.holder_id)
            .join(kinds, kinds.c.id == rollups.c.kind_id)
            .where(
                rollups.c.level == LEVELS["device", "day"], *within(rollups.c.period, start, end)
            )
            .group_by(*device)
            .having(count >= _LEAST_ITEMS)
        )
