"""The storage service's tables. Times are UTC, and each `record` is a serialised message."""

from sqlalchemy import (
    Column,
    DateTime,
    Float,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

from wastelens.runtime.database import BIG_ID

metadata = MetaData()

sites = Table(
    "sites",
    metadata,
    Column("site_id", String, primary_key=True),
    Column("rule_set_toml", String, nullable=False),
    Column("wrong_bin_rate", Float, nullable=False),
    # The taught model in service, or empty.
    Column("model_version", String, nullable=False),
    # New at each change.
    Column("etag", String, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("version", String, primary_key=True),
    # Counts all models in the order of their arrival.
    Column("position", Integer, nullable=False, unique=True),
    # Empty for a bundle that any site may use.
    Column("site_id", String, nullable=False, index=True),
    Column("kind", Integer, nullable=False),
    Column("sha256", String, nullable=False, index=True),
    Column("record", LargeBinary, nullable=False),
)

# The files that a taught model holds small copies of.
model_pictures = Table(
    "model_pictures",
    metadata,
    Column("picture_id", String, primary_key=True),
    Column("version", ForeignKey("models.version"), primary_key=True),
)

# For each site and kind a stack of bundles, whose top is in service.
promotions = Table(
    "promotions",
    metadata,
    # Empty for all sites.
    Column("site_id", String, primary_key=True),
    Column("kind", Integer, primary_key=True),
    Column("height", Integer, primary_key=True),
    Column("version", ForeignKey("models.version"), nullable=False),
)

devices = Table(
    "devices",
    metadata,
    Column("device_id", String, primary_key=True),
    Column("key_sha256", String, nullable=False),
    Column("record", LargeBinary, nullable=False),
)

# Each issue and revocation, for replicas to follow.
key_changes = Table(
    "key_changes",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    # Random, so that a number from before a restore is not mistaken for this one.
    Column("tag", String, nullable=False),
    Column("record", LargeBinary, nullable=False),
)

# Everything that may be in the object store.
objects = Table(
    "objects",
    metadata,
    Column("sha256", String, primary_key=True),
    Column("touched_at", DateTime(timezone=True), nullable=False),
)

# The one row names an object that marks this database's object store.
store_marks = Table("store_marks", metadata, Column("name", String, primary_key=True))

pictures = Table(
    "pictures",
    metadata,
    Column("id", BIG_ID, primary_key=True),
    Column("observation_key", String, nullable=False, unique=True),
    Column("picture_id", String, nullable=False, index=True),
    Column("site_id", String, nullable=False, index=True),
    Column("device_id", String, nullable=False, index=True),
    Column("captured_at", DateTime(timezone=True), nullable=False, index=True),
    Column("received_at", DateTime(timezone=True), nullable=False, index=True),
    Column("record", LargeBinary, nullable=False),
)

# The files that review pictures were made from.
picture_sources = Table(
    "picture_sources",
    metadata,
    Column("source_sha256", String, primary_key=True),
    Column("picture_id", String, primary_key=True, index=True),
)

# The photos that each made picture shows parts of. One with none has an empty source.
made_pictures = Table(
    "made_pictures",
    metadata,
    Column("picture_id", String, primary_key=True),
    Column("source_id", String, primary_key=True, index=True),
)

# So that a copy which is still in some replica's outbox is not stored later, nor a file that is
# imported or taught again.
erasures = Table(
    "erasures",
    metadata,
    Column("sha256", String, primary_key=True),
    # Empty for all sites.
    Column("site_id", String, primary_key=True),
)

datasets = Table(
    "datasets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", String, nullable=False, index=True),
    # Null until all of it has arrived. A deleted version keeps its number from being used again.
    Column("number", Integer),
    # "arriving", "ready" or "deleted".
    Column("state", String, nullable=False),
    Column("site_id", String, nullable=False),
    Column("touched_at", DateTime(timezone=True), nullable=False),
    Column("record", LargeBinary, nullable=False),
)

dataset_images = Table(
    "dataset_images",
    metadata,
    Column("dataset_id", ForeignKey("datasets.id"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("picture_id", String, nullable=False, index=True),
    Column("split", String, nullable=False),
    Column("box_count", Integer, nullable=False),
    Column("record", LargeBinary, nullable=False),
)
