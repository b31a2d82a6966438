"""Places, masses, reviews, alerts, the rollups, and the views for other tools."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_BIG_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_TIME = sa.DateTime(timezone=True)
_SUMS = ("item_count", "milligrams", "picture_count", "confidence_permille")


def _required(kind: Any, *names: str, key: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(n, kind, nullable=False, primary_key=key, autoincrement=False) for n in names]


def upgrade() -> None:
    _add_devices_and_places()
    _add_reviews_and_alerts()
    _add_rollups()
    _add_views()


def _add_devices_and_places() -> None:
    op.add_column("contacts", sa.Column("number", sa.Integer, nullable=False, server_default="0"))
    op.add_column("contacts", sa.Column("first_day", sa.Integer))
    is_belt = sa.Column("is_belt", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("contacts", is_belt)
    op.execute(
        """UPDATE contacts SET number = counted.place FROM (
            SELECT device_id, site_id, row_number() OVER () AS place FROM contacts
        ) AS counted
        WHERE counted.device_id = contacts.device_id AND counted.site_id = contacts.site_id"""
    )
    op.create_table(
        "device_days", *_required(sa.Integer, "day", "number", key=True), sqlite_with_rowid=False
    )
    op.create_table(
        "places",
        *_required(sa.String, "site_id", "device_id", key=True),
        *_required(sa.String, "name", "district", "time_zone", "intended_stream"),
        *(sa.Column(name, sa.Double) for name in ("latitude", "longitude")),
        *_required(sa.Boolean, "retired"),
        *_required(sa.BigInteger, "intended_at"),
        *_required(sa.JSON, "earlier_streams"),
    )
    op.create_table(
        "rule_sets", *_required(sa.String, "version", key=True), *_required(sa.String, "rules")
    )
    op.create_table(
        "unit_masses",
        *_required(sa.String, "site_id", "category", "grade", key=True),
        *_required(sa.Double, "grams"),
        *_required(sa.String, "source"),
    )


def _add_reviews_and_alerts() -> None:
    op.create_table(
        "reviews",
        sa.Column("observation_id", _BIG_ID, sa.ForeignKey("observations.id"), primary_key=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        *_required(sa.String, "site_id", "device_id", "model_version", "state"),
        *_required(sa.BigInteger, "captured_us", "received_us"),
        *_required(sa.Integer, "reason"),
        *_required(sa.Boolean, "on_belt"),
        *_required(sa.LargeBinary, "kept"),
        sa.Column("labels", sa.JSON),
        sa.Column("reviewer", sa.String, nullable=False, server_default=""),
        sa.Index("ix_reviews_in_order", "reason", "state", "key"),
    )
    op.create_table(
        "alerts",
        sa.Column("id", _BIG_ID, primary_key=True),
        *_required(sa.Integer, "kind", "count"),
        *_required(sa.String, "site_id", "device_id", "message"),
        *_required(_TIME, "raised_at", "announced_at"),
        sa.Column("ended_at", _TIME, index=True),
        *_required(sa.Boolean, "acknowledged"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "notices",
        sa.Column("id", _BIG_ID, primary_key=True),
        *_required(sa.String, "channel"),
        sa.Column("message_id", sa.String),
        *_required(_TIME, "made_at"),
        *_required(sa.JSON, "alert"),
    )
    op.create_table(
        "duties",
        *_required(sa.String, "name", key=True),
        *_required(sa.BigInteger, "due_us"),
        *_required(sa.Integer, "failures"),
    )


def _add_rollups() -> None:
    op.create_table(
        "kinds",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.String, "model_version", "category", "grade", "stream", "intended_stream"),
        *_required(sa.Boolean, "unsure", "by_review"),
        sa.Index("ix_kinds_by_model", "model_version"),
    )
    op.create_table(
        "holders",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.String, "scope", "time_zone", "district", "site_id", "device_id"),
        *(sa.Column(f"{scope}_holder", sa.Integer) for scope in ("zone", "district", "site")),
        sa.Index("ix_holders_by_place", "scope", "site_id", "device_id"),
    )
    op.create_table(
        "facts",
        *_required(sa.BigInteger, "observation_id", key=True),
        *_required(sa.Integer, "kind_id", key=True),
        *_required(sa.Integer, "holder_id"),
        sa.Column("captured_us", sa.BigInteger, nullable=False, index=True),
        *_required(sa.BigInteger, "hour", "day", "month", *_SUMS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "rollups",
        *_required(sa.Integer, "level", key=True),
        *_required(sa.BigInteger, "period", key=True),
        *_required(sa.Integer, "holder_id", "kind_id", key=True),
        *_required(sa.BigInteger, *_SUMS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "backlog",
        *_required(sa.String, "site_id", key=True),
        *_required(sa.BigInteger, "next_id", "last_id"),
        *_required(sa.Boolean, "uncounted"),
    )
    op.execute(
        "INSERT INTO backlog SELECT site_id, 0, max(id), true FROM observations GROUP BY site_id"
    )


def _add_views() -> None:
    if op.get_bind().dialect.name == "postgresql":
        day = "DATE '0001-01-01' + (CAST(r.period AS integer) - 1)"
    else:
        day = "date(r.period + 1721424.5)"  # an ordinal as a Julian day
    for name, level, columns in (
        ("district", 4, "h.district"),
        ("site", 6, "h.district, h.site_id"),
        ("device", 8, "h.district, h.site_id, h.device_id"),
    ):
        op.execute(
            f"""CREATE VIEW waste_by_{name} AS
            SELECT {day} AS day, {columns}, k.model_version, k.category, k.grade, k.stream,
                k.intended_stream, k.unsure, r.item_count, r.picture_count,
                r.milligrams / 1000000.0 AS estimated_kg
            FROM rollups r JOIN holders h ON h.id = r.holder_id JOIN kinds k ON k.id = r.kind_id
            WHERE r.level = {level}"""
        )
    newest = """(SELECT {0} FROM readings r
        WHERE r.device_id = c.device_id AND r.site_id = c.site_id AND {0} IS NOT NULL
        ORDER BY captured_at DESC LIMIT 1) AS {0}"""
    op.execute(
        f"""CREATE VIEW waste_devices AS
        SELECT c.device_id, c.site_id, coalesce(s.district, '') AS district,
            coalesce(d.latitude, s.latitude) AS latitude,
            coalesce(d.longitude, s.longitude) AS longitude,
            coalesce(nullif(d.intended_stream, ''), s.intended_stream, '') AS intended_stream,
            coalesce(d.retired, false) AS retired, c.is_belt, c.clock_wrong,
            c.received_at AS last_seen_at,
            {newest.format("fill_percent")}, {newest.format("weight_grams")}
        FROM contacts c
        LEFT JOIN places d ON d.site_id = c.site_id AND d.device_id = c.device_id
        LEFT JOIN places s ON s.site_id = c.site_id AND s.device_id = ''"""
    )
    op.execute(
        """CREATE VIEW waste_alerts AS
        SELECT id AS alert_id, site_id, device_id, message, count, raised_at, ended_at,
            acknowledged,
            CASE kind WHEN 1 THEN 'hazard' WHEN 2 THEN 'contamination' WHEN 3 THEN 'full'
                WHEN 4 THEN 'silent' WHEN 5 THEN 'confidence' END AS kind
        FROM alerts"""
    )
