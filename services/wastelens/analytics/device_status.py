"""How each device is doing."""

from typing import Any

from sqlalchemy import Connection, column, select, table, tuple_, union

from wastelens.analytics import periods
from wastelens.analytics.devices import READINGS
from wastelens.analytics.places import Places
from wastelens.analytics.selection import Selection
from wastelens.analytics.tables import contacts, places
from wastelens.runtime.callers import checked_id
from wastelens.runtime.database import among
from wastelens.runtime.pages import next_token, page_size
from wastelens.v1 import analytics_pb2 as messages
from wastelens.v1.types_pb2 import Readings

# The view that other tools read too. It has the devices that were heard from.
status = table(
    "waste_devices",
    *map(column, ("district", "latitude", "longitude", "intended_stream", "retired", *READINGS)),
    *(column(n, contacts.c[n].type) for n in ("device_id", "site_id", "is_belt", "clock_wrong")),
    column("last_seen_at", contacts.c.received_at.type),
)


def status_page(
    connection: Connection, request: messages.ListDeviceStatusRequest
) -> messages.ListDeviceStatusResponse:
    """Also of those that are only set up: they may be dead, or misspelt."""
    size = page_size(request.page_size)
    site_id, _, device_id = request.page_token.partition(" ")
    after = checked_id("page_token", device_id), checked_id("page_token", site_id)
    selection = Selection.of_places(request.site_id, request.district)

    def names_in(own: Any) -> Any:
        key = own.device_id, own.site_id
        return select(*key).where(tuple_(*key) > after, own.device_id != "", *selection.among(own))

    if request.only_belts:
        listing = names_in(contacts.c).where(contacts.c.is_belt)
    else:
        listing = union(names_in(contacts.c), names_in(places.c))
    rows = connection.execute(listing.order_by("device_id", "site_id").limit(size + 1)).all()
    keys = [(row.site_id, row.device_id) for row in rows[:size]]
    wanted = select(status).where(
        among(connection, status.c.site_id, {site_id for site_id, _ in keys}),
        among(connection, status.c.device_id, {device_id for _, device_id in keys}),
    )
    heard = {(row.site_id, row.device_id): _of_heard(row) for row in connection.execute(wanted)}
    known = Places.of(connection, [key for key in keys if key not in heard])
    return messages.ListDeviceStatusResponse(
        devices=[heard.get(key) or _of_unheard(known, *key) for key in keys],
        next_page_token=next_token(rows, size, lambda row: f"{row.site_id} {row.device_id}"),
    )


def _of_heard(row: Any) -> messages.DeviceStatus:
    return messages.DeviceStatus(
        device_id=row.device_id,
        site_id=row.site_id,
        last_seen_at=row.last_seen_at,
        clock_wrong=row.clock_wrong,
        readings=Readings(fill_percent=row.fill_percent, weight_grams=row.weight_grams),
        intended_stream=row.intended_stream,
        retired=bool(row.retired),
        is_belt=row.is_belt,
    )


def _of_unheard(known: Places, site_id: str, device_id: str) -> messages.DeviceStatus:
    return messages.DeviceStatus(
        device_id=device_id,
        site_id=site_id,
        readings=Readings(),
        intended_stream=known.intended(site_id, device_id, periods.now()),
        retired=known.get(site_id, device_id).retired,
    )
