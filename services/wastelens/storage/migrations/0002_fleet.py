"""Bundles in the registry, devices, pictures and data sets."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from wastelens.v1.storage_pb2 import MODEL_KIND_TAUGHT, Model

revision = "0002"
down_revision = "0001"


def _text(name: str, **options: bool) -> sa.Column[str]:
    return sa.Column(name, sa.String, nullable=False, **options)  # type: ignore[arg-type]


def _whole(name: str, **options: bool) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, **options)  # type: ignore[arg-type]


def _time(name: str, index: bool = False) -> sa.Column[datetime]:
    return sa.Column(name, sa.DateTime(timezone=True), nullable=False, index=index)


def _record() -> sa.Column[bytes]:
    return sa.Column("record", sa.LargeBinary, nullable=False)


def upgrade() -> None:
    _upgrade_models()
    op.create_table("devices", _text("device_id", primary_key=True), _text("key_sha256"), _record())
    op.create_table(
        "key_changes",
        _whole("number", primary_key=True, autoincrement=False),
        _text("tag"),
        _record(),
    )
    op.create_table(
        "pictures",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        _text("observation_key", unique=True),
        *(_text(name, index=True) for name in ("picture_id", "site_id", "device_id")),
        *(_time(name, index=True) for name in ("captured_at", "received_at")),
        _record(),
    )
    op.create_table(
        "picture_sources",
        _text("source_sha256", primary_key=True),
        _text("picture_id", primary_key=True, index=True),
    )
    op.create_table("erasures", *(_text(name, primary_key=True) for name in ("sha256", "site_id")))
    op.create_table(
        "made_pictures",
        _text("picture_id", primary_key=True),
        _text("source_id", primary_key=True, index=True),
    )
    op.create_table("store_marks", _text("name", primary_key=True))
    op.create_table(
        "datasets",
        _whole("id", primary_key=True),
        _text("name", index=True),
        sa.Column("number", sa.Integer),
        _text("state"),
        _text("site_id"),
        _time("touched_at"),
        _record(),
    )
    op.create_table(
        "dataset_images",
        sa.Column("dataset_id", sa.Integer, sa.ForeignKey("datasets.id"), primary_key=True),
        _whole("position", primary_key=True),
        _text("picture_id", index=True),
        _text("split"),
        _whole("box_count"),
        _record(),
    )


def _upgrade_models() -> None:
    records = op.get_bind().scalars(sa.text("SELECT record FROM models ORDER BY site_id, number"))
    taught = [Model.FromString(record) for record in records]
    op.drop_table("models")
    models = op.create_table(
        "models",
        _text("version", primary_key=True),
        _whole("position", unique=True),
        _text("site_id", index=True),
        _whole("kind"),
        _text("sha256", index=True),
        _record(),
    )
    objects = op.create_table("objects", _text("sha256", primary_key=True), _time("touched_at"))
    for position, model in enumerate(taught, 1):
        model.kind = MODEL_KIND_TAUGHT
        row = (model.version, position, model.site_id, model.kind, model.content_sha256)
        op.execute(models.insert().values((*row, model.SerializeToString())))
    for sha256 in {model.content_sha256 for model in taught}:
        op.execute(objects.insert().values(sha256=sha256, touched_at=datetime.now(UTC)))
    op.create_table(
        "model_pictures",
        _text("picture_id", primary_key=True),
        sa.Column("version", sa.String, sa.ForeignKey("models.version"), primary_key=True),
    )
    op.create_table(
        "promotions",
        _text("site_id", primary_key=True),
        _whole("kind", primary_key=True),
        _whole("height", primary_key=True),
        sa.Column("version", sa.String, sa.ForeignKey("models.version"), nullable=False),
    )
