"""The analytics service's tables. Times are UTC."""

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    false,
)

from wastelens.runtime.database import BIG_ID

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
)
