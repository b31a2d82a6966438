"""Opening a service's database at its newest schema."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import URL, Connection, Engine, create_engine, event

_ALEMBIC_ENVIRONMENT = Path(__file__).parent / "alembic"


def open_database(path: Path, migrations: Path) -> Engine:
    """`migrations` is a folder of Alembic revisions inside the service that owns the tables."""
    path.parent.mkdir(parents=True, exist_ok=True)
    engine = create_engine(URL.create("sqlite", database=str(path)), connect_args={"timeout": 30})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    config = Config()
    config.set_main_option("path_separator", "newline")
    for option, folder in (
        ("script_location", _ALEMBIC_ENVIRONMENT),
        ("version_locations", migrations),
    ):
        config.set_main_option(option, str(folder).replace("%", "%%"))
    with engine.begin() as connection:
        config.attributes.update(connection=connection, service=migrations.parent.name)
        command.upgrade(config, "head")
    return engine


def read_only(engine: Engine) -> Connection:
    """A connection that sees one state of the database and keeps no writer waiting."""
    return engine.connect().execution_options(read_only=True)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Python's own transaction handling leaves reads and schema changes outside transactions.
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON")


def _begin(connection: Connection) -> None:
    reads = connection.get_execution_options().get("read_only")
    connection.exec_driver_sql("BEGIN" if reads else "BEGIN IMMEDIATE")
