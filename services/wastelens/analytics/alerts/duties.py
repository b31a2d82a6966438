"""Work that any one replica does for all of them."""

from sqlalchemy import Connection, select

from wastelens.analytics import periods
from wastelens.analytics.tables import duties
from wastelens.runtime.database import Database


def is_due(connection: Connection, name: str) -> bool:
    return (connection.scalar(select(duties.c.due_us).filter_by(name=name)) or 0) <= periods.now()


def failures(connection: Connection, name: str) -> int:
    return connection.scalar(select(duties.c.failures).filter_by(name=name)) or 0


def put_off(
    database: Database, connection: Connection, name: str, seconds: float, failures: int = 0
) -> None:
    values = {"due_us": periods.now() + round(seconds * periods.SECOND), "failures": failures}
    change = database.insert(duties).on_conflict_do_update(index_elements=["name"], set_=values)
    connection.execute(change, values | {"name": name})


def claim(database: Database, name: str, seconds: float) -> bool:
    """If it is due, nobody else gets it for that long."""
    with database.writing(name) as connection:
        if due := is_due(connection, name):
            put_off(database, connection, name, seconds, failures(connection, name))
    return due
