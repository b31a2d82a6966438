"""What devices say of themselves: that they are alive, and their readings."""

from collections.abc import Collection, Iterable
from datetime import UTC
from typing import Any

from sqlalchemy import (
    Connection,
    bindparam,
    delete,
    func,
    select,
    update,
)

from wastelens.analytics import periods
from wastelens.analytics.places import Places
from wastelens.analytics.tables import contacts, device_days, readings
from wastelens.runtime.database import Database, among
from wastelens.runtime.times import checked_time
from wastelens.v1 import analytics_pb2 as messages

READINGS = ("fill_percent", "weight_grams")


def note(
    database: Database,
    connection: Connection,
    observations: Collection[messages.Observation],
    places: Places,
) -> None:
    measured = [
        {
            "key": one.key,
            "device_id": one.device_id,
            "site_id": one.site_id,
            "captured_at": checked_time("captured_at", one.captured_at),
            **dict.fromkeys(READINGS),
            **{field.name: value for field, value in one.readings.ListFields()},
        }
        for one in observations
        if one.readings.ListFields()
    ]
    if measured:
        # A counter that starts again at each wake repeats a key, with a reading that is new.
        add = database.insert(readings)
        later = add.excluded.captured_at
        renew = add.on_conflict_do_update(
            index_elements=["key"],
            set_={"captured_at": later},
            where=later > readings.c.captured_at,
        )
        connection.execute(renew, measured)
    if named := [one for one in observations if one.device_id]:
        _note_contacts(database, connection, named)
        sent = [
            (
                one.site_id,
                one.device_id,
                *(t.seconds * 10**6 for t in (one.captured_at, one.received_at)),
            )
            for one in named
        ]
        note_days(database, connection, sent, places)


def _note_contacts(
    database: Database, connection: Connection, observations: list[messages.Observation]
) -> None:
    """Rows are replaced whole, which is several times as fast as an upsert of each."""
    own = contacts.c
    named = among(connection, own.device_id, {one.device_id for one in observations})
    known = {row[:2]: row._asdict() for row in connection.execute(select(contacts).where(named))}
    highest = None
    for one in observations:
        received_at = checked_time("received_at", one.received_at)
        if (row := known.get((one.device_id, one.site_id))) is None:
            highest = 1 + (highest or connection.scalar(select(func.max(own.number))) or 0)
            new = one.device_id, one.site_id, received_at, one.clock_wrong, highest, None, False
            row = known[new[:2]] = dict(zip(own.keys(), new, strict=True))
        if received_at >= row["received_at"].replace(tzinfo=UTC):
            row.update(received_at=received_at, clock_wrong=one.clock_wrong)
        row["is_belt"] |= one.on_belt
    connection.execute(delete(contacts).where(named))
    database.append(connection, contacts, [list(row.values()) for row in known.values()])


def note_days(
    database: Database,
    connection: Connection,
    sent: Iterable[tuple[Any, ...]],
    places: Places,
) -> None:
    """Each message is a site, a device, and the instants of its capture and its arrival.

    A device's first day goes by arrival, or one wrong date would make it look dead for years.
    """
    days = {
        (site_id, device_id, *(periods.keys_at(places.get(site_id).zone, at).day for at in times))
        for site_id, device_id, *times in sent
        if device_id
    }
    own = contacts.c
    listing = select(own.site_id, own.device_id, own.number, own.first_day)
    listing = listing.where(
        among(connection, own.device_id, {device_id for _, device_id, *_ in days})
    )
    known = {(s, d): (number, first) for s, d, number, first in connection.execute(listing)}
    changes = []
    for site_id, device_id, _, day in sorted(days):
        number, first_day = known[site_id, device_id]
        if first_day is None or day < first_day:
            known[site_id, device_id] = number, day
            changes.append({"s": site_id, "d": device_id, "first_day": day})
    if changes:
        one = update(contacts).filter_by(site_id=bindparam("s"), device_id=bindparam("d"))
        connection.execute(one, changes)
    in_use = {(day, known[s, d][0]) for s, d, day, _ in days if day >= known[s, d][1]}
    noted = select(device_days).where(
        among(connection, device_days.c.day, {day for day, _ in in_use}),
        among(connection, device_days.c.number, {number for _, number in in_use}),
    )
    if new := in_use - set(map(tuple, connection.execute(noted))):
        database.append(connection, device_days, list(new))
