"""When each kind of alert holds. One that is open holds a little longer, so that it cannot flap."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from sqlalchemy import Connection, select

from wastelens.analytics import periods
from wastelens.analytics.alerts.board import Device
from wastelens.analytics.devices import status
from wastelens.analytics.dimensions import Kind
from wastelens.analytics.places import Places
from wastelens.analytics.selection import Selection
from wastelens.analytics.slicing import Streams
from wastelens.analytics.tally import Tallier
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
        judged, wrong = Counter[Device](), Counter[Device]()
        for device, kind, count, _ in self._counts(_RECENT_DAYS, None):
            if kind.category and kind.intended_stream not in ("", *self._streams.residual):
                judged[device] += count
                wrong[device] += count * (kind.stream != kind.intended_stream)
        limit = self._settings.alert_contamination_percent
        return {
            device: f"{percent:.0f}% of its last {count} items belong in another stream."
            for device, count in judged.items()
            if count >= _LEAST_ITEMS
            and (percent := 100 * wrong[device] / count)
            > limit - _CONTAMINATION_MARGIN * (device in alerted)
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
        sums: dict[tuple[Device, str], list[int]] = defaultdict(lambda: [0, 0])
        for device, kind, count, permille in self._counts(since, until):
            if not kind.by_review:
                sums[device, kind.model_version][0] += count
                sums[device, kind.model_version][1] += permille
        return {key: total / 1000 / n for key, (n, total) in sums.items() if n >= _LEAST_ITEMS}

    def _counts(self, since: int, until: int | None) -> Iterator[tuple[Device, Kind, int, int]]:
        """Both are in days before tomorrow."""
        start, end = (days and self._today + 1 - days for days in (since, until))
        tallier = Tallier(self._connection, Selection(start_day=start, end_day=end), "device")
        tally = tallier.tally(sums=("item_count", "confidence_permille"))
        columns = (one.tolist() for one in (tally.group, tally.kind, *tally.sums.values()))
        for group, kind, count, permille in zip(*columns, strict=True):
            _, site_id, device_id = tally.groups[group]
            yield (site_id, device_id), tally.kinds[kind], count, permille
