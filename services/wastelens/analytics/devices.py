"""What devices say of themselves: that they are alive, and their readings."""

from collections.abc import Collection

from sqlalchemy import Connection, select, tuple_

from wastelens.analytics.tables import contacts, readings
from wastelens.runtime.callers import caller, checked_id
from wastelens.runtime.database import Database
from wastelens.runtime.pages import page_size
from wastelens.runtime.times import checked_time
from wastelens.v1 import analytics_pb2 as messages
from wastelens.v1.types_pb2 import Readings

_KINDS = ("fill_percent", "weight_grams")


def note(
    database: Database, connection: Connection, observations: Collection[messages.Observation]
) -> None:
    """Rows go in the order of their keys, so that two replicas never deadlock."""
    measured = [
        {
            "key": one.key,
            "device_id": one.device_id,
            "site_id": one.site_id,
            "captured_at": checked_time("captured_at", one.captured_at),
            **dict.fromkeys(_KINDS),
            **{field.name: value for field, value in one.readings.ListFields()},
        }
        for one in sorted(observations, key=lambda one: one.key)
        if one.readings.ListFields()
    ]
    if measured:
        connection.execute(database.insert(readings).on_conflict_do_nothing(), measured)

    by_arrival = sorted(observations, key=lambda one: one.received_at.ToNanoseconds())
    latest = {(one.device_id, one.site_id): one for one in by_arrival if one.device_id}
    rows = [
        {
            "device_id": device_id,
            "site_id": site_id,
            "received_at": checked_time("received_at", one.received_at),
            "clock_wrong": one.clock_wrong,
        }
        for (device_id, site_id), one in sorted(latest.items())
    ]
    add = database.insert(contacts)
    renew = add.on_conflict_do_update(
        index_elements=["device_id", "site_id"],
        set_={name: add.excluded[name] for name in ("received_at", "clock_wrong")},
        where=add.excluded.received_at > contacts.c.received_at,
    )
    if rows:
        connection.execute(renew, rows)


def status_page(
    connection: Connection, request: messages.ListDeviceStatusRequest
) -> messages.ListDeviceStatusResponse:
    size, order = page_size(request.page_size), (contacts.c.device_id, contacts.c.site_id)
    site_id, _, device_id = request.page_token.partition(" ")
    after = checked_id("page_token", device_id), checked_id("page_token", site_id)
    newest = (
        select(readings.c[kind])
        .filter_by(device_id=contacts.c.device_id, site_id=contacts.c.site_id)
        .where(readings.c[kind].is_not(None))
        .order_by(readings.c.captured_at.desc())
        .limit(1)
        .label(kind)
        for kind in _KINDS
    )
    page = select(contacts, *newest).where(tuple_(*order) > after).order_by(*order)
    if sites := caller().chosen_sites(request.site_id):
        page = page.where(contacts.c.site_id.in_(sites))
    rows = connection.execute(page.limit(size + 1)).all()
    last = rows[size - 1] if len(rows) > size else None
    return messages.ListDeviceStatusResponse(
        devices=[
            messages.DeviceStatus(
                device_id=row.device_id,
                site_id=row.site_id,
                last_seen_at=row.received_at,
                clock_wrong=row.clock_wrong,
                readings=Readings(fill_percent=row.fill_percent, weight_grams=row.weight_grams),
            )
            for row in rows[:size]
        ],
        next_page_token=f"{last.site_id} {last.device_id}" if last else "",
    )
