"""Observations and their items."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    big_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    texts = ("device_id", "site_id", "request_id", "state", "stream", "profile")
    op.create_table(
        "observations",
        sa.Column("id", big_id, primary_key=True),
        sa.Column("key", sa.String, nullable=False, unique=True),
        sa.Column("captured_at", sa.DateTime(timezone=True), nullable=False, index=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("hazard", sa.Boolean, nullable=False),
        *(
            sa.Column(n, sa.String, nullable=False)
            for n in (*texts, "model_version", "rule_set_version")
        ),
    )
    numbers = ("confidence", "box_left", "box_top", "box_right", "box_bottom")
    op.create_table(
        "items",
        sa.Column("observation_id", big_id, sa.ForeignKey("observations.id"), primary_key=True),
        sa.Column("position", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("category", "grade", "stream")),
        *(sa.Column(name, sa.Boolean, nullable=False) for name in ("unsure", "hazard")),
        *(sa.Column(name, sa.Float, nullable=False) for name in numbers),
    )
