"""A service's database, in SQLite or PostgreSQL, at its newest schema."""

import sqlite3
import threading
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import (
    ARRAY,
    URL,
    BigInteger,
    ColumnElement,
    Connection,
    Engine,
    Integer,
    Table,
    any_,
    create_engine,
    event,
    exc,
    func,
    literal,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from wastelens.client.errors import unavailable
from wastelens.runtime.settings import Settings

# SQLite counts up only a key of the type INTEGER, which there has 64 bits.
BIG_ID = BigInteger().with_variant(Integer, "sqlite")
_ALEMBIC_ENVIRONMENT = Path(__file__).parent / "alembic"
_WAIT_SECONDS = 30
_POSTGRESQL_CONNECTION = {
    "connect_timeout": 3,
    # Without these, a server that vanishes holds a thread for hours.
    "keepalives_idle": 30,
    "tcp_user_timeout": 1000 * _WAIT_SECONDS,
}
# Alembic keeps its context in module globals.
_migrating = threading.Lock()


class Database:
    """Connects and migrates on first use, so a service can start while PostgreSQL is down."""

    def __init__(self, settings: Settings, migrations: Path) -> None:
        """`migrations` is a folder of Alembic revisions inside the service that owns the tables."""
        self.service, self._migrations, self._migrated = migrations.parent.name, migrations, False
        if settings.database_url:
            self.engine = _postgresql_engine(settings.database_url.get_secret_value())
        else:
            self.engine = _sqlite_engine(settings.data_dir / f"{self.service}.sqlite")
        self.is_postgresql = self.engine.dialect.name == "postgresql"

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Sees one state of the database, and keeps no writer waiting."""
        options = {"isolation_level": "REPEATABLE READ"} if self.is_postgresql else {}
        with self._connection() as connection:
            yield connection.execution_options(read_only=True, **options)

    @contextmanager
    def writing(self, in_turn: str = "") -> Iterator[Connection]:
        """One transaction. Those with the same `in_turn` run one at a time, across replicas."""
        with self._connection() as connection, connection.begin():
            if in_turn:
                self.wait_for_turn(connection, in_turn)
            yield connection

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """An insert that takes ON CONFLICT."""
        return postgresql.insert(table) if self.is_postgresql else sqlite.insert(table)

    def append(self, connection: Connection, table: Table, rows: Sequence[Sequence[Any]]) -> None:
        """Many rows, with their values in the order of the table's columns."""
        name = f"{table.name} ({', '.join(table.c.keys())})"
        if self.is_postgresql:
            driver: Any = connection.connection.driver_connection
            with driver.cursor() as cursor, cursor.copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif rows:
            dialect, columns = self.engine.dialect, list(zip(*rows, strict=True))
            for place, column in enumerate(table.c):
                if as_stored := column.type.dialect_impl(dialect).bind_processor(dialect):
                    columns[place] = tuple(map(as_stored, columns[place]))
            statement = f"INSERT INTO {name} VALUES ({', '.join('?' * len(columns))})"
            connection.exec_driver_sql(statement, list(zip(*columns, strict=True)))

    def check(self) -> None:
        with self.reading() as connection:
            connection.scalar(select(1))

    def close(self) -> None:
        self.engine.dispose()

    def wait_for_turn(self, connection: Connection, name: str) -> None:
        if self.is_postgresql:  # SQLite has one writer at a time anyway
            lock = zlib.crc32(f"wastelens {name}".encode())
            connection.execute(select(func.pg_advisory_xact_lock(lock)))

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            if not self._migrated:
                self._migrate()
            with self.engine.connect() as connection:
                yield connection
        except (
            exc.OperationalError,
            exc.InterfaceError,
            exc.TimeoutError,
            self.engine.dialect.loaded_dbapi.OperationalError,  # from `append`
        ) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise unavailable(f"the {self.service} database cannot be used: {cause}") from None

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("path_separator", "newline")
        for option, folder in (
            ("script_location", _ALEMBIC_ENVIRONMENT),
            ("version_locations", self._migrations),
        ):
            config.set_main_option(option, str(folder).replace("%", "%%"))
        with self.engine.connect() as connection, _migrating, connection.begin():
            self.wait_for_turn(connection, "migrations")
            config.attributes.update(connection=connection, service=self.service)
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                message = f"the {self.service} database is of a newer wastelens: {error}"
                raise unavailable(message) from None
        self._migrated = True


def among(connection: Connection, column: Any, values: Collection[Any]) -> ColumnElement[bool]:
    """As IN, for hundreds of values. In PostgreSQL they are one array, and so one statement."""
    if connection.dialect.name == "postgresql":
        return cast(ColumnElement[bool], column == any_(literal(list(values), ARRAY(column.type))))
    return cast(ColumnElement[bool], column.in_(values))


def _postgresql_engine(text: str) -> Engine:
    if not text.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise ValueError("database_url: expected postgresql://USER:PASSWORD@HOST/DATABASE")
    try:
        url = make_url(text).set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        raise ValueError("database_url: not a URL; percent-encode the password") from None
    options = {name: v for name, v in _POSTGRESQL_CONNECTION.items() if name not in url.query}
    engine = create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
    event.listen(engine, "connect", _set_up_session)
    return engine


def _set_up_session(connection: Any, _: object) -> None:
    # In another zone, a time in the year 1 or 9999 could not be read back.
    connection.execute("SET TIME ZONE 'UTC'")
    # Compiling a report's query takes longer than running it.
    connection.execute("SET jit = off")
    # A plan that ignores its values searches a long array item by item, for each row.
    connection.execute("SET plan_cache_mode = force_custom_plan")
    connection.commit()


def _sqlite_engine(path: Path) -> Engine:
    path.parent.mkdir(parents=True, exist_ok=True)
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _WAIT_SECONDS})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    return engine


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Python's own transaction handling leaves reads and schema changes outside transactions.
    connection.isolation_level = None
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON")


def _begin(connection: Connection) -> None:
    reads = connection.get_execution_options().get("read_only")
    connection.exec_driver_sql("BEGIN" if reads else "BEGIN IMMEDIATE")
