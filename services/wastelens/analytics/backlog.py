"""Counting a site's past again after a change, a little at a time so that recording goes on."""

import time
from collections.abc import Collection

from sqlalchemy import Connection, delete, func, select, update

from wastelens.analytics import devices, rollups
from wastelens.analytics.counting import COUNTING, recount
from wastelens.analytics.tables import backlog, holders, observations
from wastelens.runtime.database import Database

_AT_ONCE = 1000


def add(database: Database, connection: Connection, site_ids: Collection[str] | None) -> None:
    """None stands for all sites."""
    counted = set(connection.scalars(select(holders.c.site_id).filter_by(scope="site")))
    again = {"next_id": 0, "last_id": connection.scalar(select(func.max(observations.c.id)))}
    if stale := counted if site_ids is None else counted & set(site_ids):
        restart = database.insert(backlog).on_conflict_do_update(
            index_elements=["site_id"], set_=again
        )
        rows = [again | {"site_id": site_id, "uncounted": False} for site_id in stale]
        connection.execute(restart, rows)


def waiting(connection: Connection) -> list[bool]:
    """Empty if nothing waits. It holds True while some answers are not counted at all."""
    return list(connection.scalars(select(backlog.c.uncounted).distinct()))


def work(database: Database, seconds: float) -> None:
    with database.reading() as connection:
        more = bool(waiting(connection))
    until = time.monotonic() + seconds
    while more and time.monotonic() < until:
        with database.writing(COUNTING) as connection:
            more = _step(database, connection)


def _step(database: Database, connection: Connection) -> bool:
    """Sites that have got equally far share one pass over the observations."""
    first = connection.scalar(select(func.min(backlog.c.next_id)))
    if first is None:
        return False
    group, own = backlog.c.next_id == first, observations.c
    last = connection.scalar(select(func.max(backlog.c.last_id)).where(group))
    later = select(own.id).where(own.id.between(first, last)).order_by(own.id).limit(_AT_ONCE)
    # As an expression, so that the planner walks the ids and does not sort all of a site's.
    theirs = (own.site_id + "").in_(select(backlog.c.site_id).where(group))
    if ids := list(connection.scalars(later.where(theirs))):
        answers, places = recount(database, connection, ids)
        if True in waiting(connection):
            sent = [
                (one.site_id, one.device_id, one.captured_us, one.received_us) for one in answers
            ]
            devices.note_days(database, connection, sent, places)
        connection.execute(update(backlog).where(group).values(next_id=ids[-1] + 1))
        return True
    connection.execute(delete(backlog).where(group))
    if not (more := bool(waiting(connection))):
        rollups.drop_empty(connection)
    return more
