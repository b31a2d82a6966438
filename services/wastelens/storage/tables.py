"""The storage service's tables."""

from sqlalchemy import Column, Float, ForeignKey, Integer, LargeBinary, MetaData, String, Table

metadata = MetaData()

sites = Table(
    "sites",
    metadata,
    Column("site_id", String, primary_key=True),
    Column("rule_set_toml", String, nullable=False),
    Column("wrong_bin_rate", Float, nullable=False),
    # Empty while the shipped model is in service.
    Column("model_version", String, nullable=False),
    # New at each change.
    Column("etag", String, nullable=False),
)

models = Table(
    "models",
    metadata,
    Column("version", String, primary_key=True),
    Column("site_id", ForeignKey("sites.site_id"), nullable=False, index=True),
    Column("number", Integer, nullable=False),
    # A serialised wastelens.v1.Model.
    Column("record", LargeBinary, nullable=False),
)
