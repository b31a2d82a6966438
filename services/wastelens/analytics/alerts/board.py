"""The alerts themselves. One stands for all that a device does of its kind, so none floods."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from wastelens.analytics.selection import Selection
from wastelens.analytics.tables import alerts, notices
from wastelens.client.errors import not_found
from wastelens.client.plain import to_plain
from wastelens.runtime.callers import caller
from wastelens.runtime.pages import next_token, numbered_page, page_size
from wastelens.runtime.times import timestamp
from wastelens.v1 import alerts_pb2 as messages
from wastelens.v1.alerts_pb2 import ALERT_KIND_HAZARD

# A site and a device.
Device = tuple[str, str]

_QUIET, _KEPT = timedelta(hours=1), timedelta(days=90)
_IS_OPEN = alerts.c.ended_at.is_(None)


def _message(row: Any) -> messages.Alert:
    return messages.Alert(
        alert_id=row.id,
        raise_time=timestamp(row.raised_at),
        end_time=row.ended_at and timestamp(row.ended_at),
        **{
            name: row._mapping[name]
            for name in ("kind", "site_id", "device_id", "message", "count", "acknowledged")
        },
    )


class Board:
    """Its callers have the counting turn, so that no two raise the same alert."""

    def __init__(self, channels: Collection[str]) -> None:
        self._channels = channels

    def open_of(self, connection: Connection, kind: int) -> set[Device]:
        rows = select(alerts.c.site_id, alerts.c.device_id).where(_IS_OPEN, alerts.c.kind == kind)
        return set(map(tuple, connection.execute(rows)))

    def raise_all(
        self, connection: Connection, kind: int, found: Sequence[tuple[Device, str]]
    ) -> None:
        """A cause that comes back within the hour opens its last alert again, unannounced."""
        now = datetime.now(UTC)
        recent = (
            _IS_OPEN if kind == ALERT_KIND_HAZARD else _IS_OPEN | (alerts.c.ended_at > now - _QUIET)
        )
        rows = (
            connection.execute(select(alerts).where(recent, alerts.c.kind == kind)) if found else ()
        )
        earlier: dict[Device, Any] = {(row.site_id, row.device_id): row for row in rows}
        for (site_id, device_id), text in found:
            last = earlier.get((site_id, device_id))
            is_news = not last or (
                kind == ALERT_KIND_HAZARD and last.announced_at.replace(tzinfo=UTC) < now - _QUIET
            )
            values: dict[str, object] = {"message": text} | (
                {"announced_at": now} if is_news else {}
            )
            change: Any
            if last:
                values |= {"count": alerts.c.count + 1, "ended_at": None}
                change = update(alerts).filter_by(id=last.id)
            else:
                values |= {"kind": kind, "site_id": site_id, "device_id": device_id}
                values |= {"count": 1, "raised_at": now, "acknowledged": False}
                change = insert(alerts)
            row = connection.execute(change.values(values).returning(alerts)).one()
            earlier[site_id, device_id] = row
            if is_news and self._channels:
                notice = {"made_at": now, "alert": to_plain(_message(row))}
                connection.execute(
                    insert(notices), [notice | {"channel": c} for c in self._channels]
                )

    def settle(self, connection: Connection, kind: int, causes: Mapping[Device, str]) -> None:
        """Leaves open just the alerts that have a cause."""
        now, still_open = datetime.now(UTC), self.open_of(connection, kind)
        self.raise_all(
            connection, kind, [one for one in causes.items() if one[0] not in still_open]
        )
        for site_id, device_id in still_open - causes.keys():
            ended = update(alerts).filter_by(kind=kind, site_id=site_id, device_id=device_id)
            connection.execute(ended.where(_IS_OPEN).values(ended_at=now))
        connection.execute(delete(alerts).where(alerts.c.ended_at < now - _KEPT))


def acknowledge(connection: Connection, alert_id: int) -> messages.Alert:
    row = connection.execute(select(alerts).filter_by(id=alert_id)).first()
    if row is None or not caller().covers(row.site_id):
        raise not_found(f"no alert {alert_id}: see `wastelens alert list`")
    ended_at = row.ended_at or (datetime.now(UTC) if row.kind == ALERT_KIND_HAZARD else None)
    change = update(alerts).filter_by(id=alert_id).values(acknowledged=True, ended_at=ended_at)
    return _message(connection.execute(change.returning(alerts)).one())


def page(
    connection: Connection, request: messages.ListAlertsRequest
) -> messages.ListAlertsResponse:
    size, before = page_size(request.page_size), numbered_page(request.page_token)
    chosen = Selection.of_places(request.site_id, request.district).among(alerts.c)
    waiting = select(func.count()).where(_IS_OPEN, ~alerts.c.acknowledged, *chosen)
    chosen += [
        *([] if request.with_ended else [_IS_OPEN]),
        *([alerts.c.id < before] if before else []),
    ]
    listing = select(alerts).where(*chosen).order_by(alerts.c.id.desc()).limit(size + 1)
    rows = connection.execute(listing).all()
    return messages.ListAlertsResponse(
        alerts=map(_message, rows[:size]),
        next_page_token=next_token(rows, size, lambda row: row.id),
        waiting_count=connection.execute(waiting).scalar_one(),
    )
