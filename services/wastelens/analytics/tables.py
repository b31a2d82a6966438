"""The analytics service's tables. Times are UTC."""

from pathlib import Path
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    false,
)
from sqlalchemy.types import TypeEngine

from wastelens.runtime.database import BIG_ID

MIGRATIONS = Path(__file__).parent / "migrations"
metadata = MetaData()

observations = Table(
    "observations",
    metadata,
    Column("id", BIG_ID, primary_key=True),
    Column("key", String, nullable=False, unique=True),
    Column("device_id", String, nullable=False),
    Column("site_id", String, nullable=False),
    Column("request_id", String, nullable=False),
    Column("captured_at", DateTime(timezone=True), nullable=False, index=True),
    Column("received_at", DateTime(timezone=True), nullable=False),
    Column("state", String, nullable=False),
    Column("stream", String, nullable=False),
    Column("hazard", Boolean, nullable=False),
    Column("profile", String, nullable=False),
    Column("model_version", String, nullable=False),
    Column("rule_set_version", String, nullable=False),
    Column("clock_wrong", Boolean, nullable=False, server_default=false()),
)

items = Table(
    "items",
    metadata,
    Column("observation_id", ForeignKey("observations.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("category", String, nullable=False),
    Column("grade", String, nullable=False),
    Column("stream", String, nullable=False),
    Column("confidence", Float, nullable=False),
    Column("unsure", Boolean, nullable=False),
    Column("hazard", Boolean, nullable=False),
    *(Column(f"box_{edge}", Float, nullable=False) for edge in ("left", "top", "right", "bottom")),
)

# From pictures and heartbeats alike.
readings = Table(
    "readings",
    metadata,
    Column("key", String, primary_key=True),
    Column("device_id", String, nullable=False),
    Column("site_id", String, nullable=False),
    Column("captured_at", DateTime(timezone=True), nullable=False),
    Column("fill_percent", Float),
    Column("weight_grams", Float),
    Index("ix_readings_by_device", "device_id", "site_id", "captured_at"),
)

# Each device's last message at each site.
contacts = Table(
    "contacts",
    metadata,
    Column("device_id", String, primary_key=True),
    Column("site_id", String, primary_key=True),
    Column("received_at", DateTime(timezone=True), nullable=False),
    Column("clock_wrong", Boolean, nullable=False),
    Column("number", Integer, nullable=False, server_default="0"),
    # Of its first message, as in `device_days`. Null until that is counted.
    Column("first_day", Integer),
    Column("is_belt", Boolean, nullable=False, server_default=false()),
)


def _required(kind: type[TypeEngine[Any]], *names: str, key: bool = False) -> list[Column[Any]]:
    return [
        Column(name, kind, nullable=False, primary_key=key, autoincrement=False) for name in names
    ]


# The local days on which each device sent anything. A day is a date's ordinal.
device_days = Table(
    "device_days", metadata, *_required(Integer, "day", "number", key=True), sqlite_with_rowid=False
)

# A site's own row has an empty device.
places = Table(
    "places",
    metadata,
    *_required(String, "site_id", "device_id", key=True),
    *_required(String, "name", "district", "time_zone", "intended_stream"),
    Column("latitude", Double),
    Column("longitude", Double),
    Column("retired", Boolean, nullable=False),
    # When `intended_stream` was set, and each earlier one as [until, stream]. In microseconds.
    Column("intended_at", BigInteger, nullable=False),
    Column("earlier_streams", JSON, nullable=False),
)

rule_sets = Table(
    "rule_sets",
    metadata,
    Column("version", String, primary_key=True),
    Column("rules", String, nullable=False),  # as JSON
)

# Changes to the default masses. An empty site stands for all.
unit_masses = Table(
    "unit_masses",
    metadata,
    *_required(String, "site_id", "category", "grade", key=True),
    Column("grams", Double, nullable=False),
    Column("source", String, nullable=False),
)

# Each picture that was kept. Those never reviewed tell how well the audit covers the rest.
reviews = Table(
    "reviews",
    metadata,
    Column("observation_id", ForeignKey("observations.id"), primary_key=True),
    Column("key", String, nullable=False, unique=True),
    *_required(String, "site_id", "device_id", "model_version"),
    *_required(BigInteger, "captured_us", "received_us"),
    Column("reason", Integer, nullable=False),
    # "waiting", "reviewed", or "gone" if the picture is.
    Column("state", String, nullable=False),
    Column("on_belt", Boolean, nullable=False),
    # A KeptPicture.
    Column("kept", LargeBinary, nullable=False),
    # The reviewer's items: category, grade, stream and box.
    Column("labels", JSON(none_as_null=True)),
    Column("reviewer", String, nullable=False, server_default=""),
    Index("ix_reviews_in_order", "reason", "state", "key"),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", BIG_ID, primary_key=True),
    *_required(Integer, "kind", "count"),
    *_required(String, "site_id", "device_id", "message"),
    Column("raised_at", DateTime(timezone=True), nullable=False),
    Column("announced_at", DateTime(timezone=True), nullable=False),
    Column("ended_at", DateTime(timezone=True), index=True),
    Column("acknowledged", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

# Alerts that wait for the webhook or the broker. Those with one `message_id` go out together.
notices = Table(
    "notices",
    metadata,
    Column("id", BIG_ID, primary_key=True),
    Column("channel", String, nullable=False),
    Column("message_id", String),
    Column("made_at", DateTime(timezone=True), nullable=False),
    Column("alert", JSON, nullable=False),
)

# Work that one replica does for all, and when it is next due, in microseconds.
duties = Table(
    "duties",
    metadata,
    Column("name", String, primary_key=True),
    Column("due_us", BigInteger, nullable=False),
    Column("failures", Integer, nullable=False),
)

# The tables below are derived from those above.

# What an item is counted as. A review adds kinds of its own, which hold its difference.
kinds = Table(
    "kinds",
    metadata,
    Column("id", Integer, primary_key=True),
    *_required(String, "model_version", "category", "grade", "stream", "intended_stream"),
    *_required(Boolean, "unsure", "by_review"),
    Index("ix_kinds_by_model", "model_version"),
)

# Whose items are summed: a time zone, a district in it, a site in that, or a device.
holders = Table(
    "holders",
    metadata,
    Column("id", Integer, primary_key=True),
    *_required(String, "scope", "time_zone", "district", "site_id", "device_id"),
    # A device's row names the three above it.
    *(Column(f"{scope}_holder", Integer) for scope in ("zone", "district", "site")),
    Index("ix_holders_by_place", "scope", "site_id", "device_id"),
)

SUMS = ("item_count", "milligrams", "picture_count", "confidence_permille")

# An observation's items by kind. One of its rows has its picture.
facts = Table(
    "facts",
    metadata,
    *_required(BigInteger, "observation_id", key=True),
    *_required(Integer, "kind_id", key=True),
    Column("holder_id", Integer, nullable=False),
    Column("captured_us", BigInteger, nullable=False, index=True),
    # Keys of the local periods.
    *_required(BigInteger, "hour", "day", "month"),
    *_required(BigInteger, *SUMS),
    sqlite_with_rowid=False,
)

# Always the sums of `facts`: both change in one transaction.
rollups = Table(
    "rollups",
    metadata,
    *_required(Integer, "level", key=True),
    *_required(BigInteger, "period", key=True),
    *_required(Integer, "holder_id", "kind_id", key=True),
    *_required(BigInteger, *SUMS),
    sqlite_with_rowid=False,
)

# Sites whose facts must be derived again, for the observations from `next_id` to `last_id`.
backlog = Table(
    "backlog",
    metadata,
    Column("site_id", String, primary_key=True),
    *_required(BigInteger, "next_id", "last_id"),
    # They have no facts yet, so every total would be short.
    Column("uncounted", Boolean, nullable=False),
)
