"""Bins' readings, each device's last message, and the flag for a wrong clock."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    flag = sa.Column("clock_wrong", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("observations", flag)
    op.create_table(
        "readings",
        sa.Column("key", sa.String, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("device_id", "site_id")),
        sa.Column("captured_at", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Float) for name in ("fill_percent", "weight_grams")),
        sa.Index("ix_readings_by_device", "device_id", "site_id", "captured_at"),
    )
    op.create_table(
        "contacts",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("device_id", "site_id")),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("clock_wrong", sa.Boolean, nullable=False),
    )
    op.execute(
        """INSERT INTO contacts SELECT device_id, site_id, max(received_at), false
        FROM observations WHERE device_id != '' GROUP BY device_id, site_id"""
    )
