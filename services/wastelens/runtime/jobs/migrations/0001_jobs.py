"""Jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("job_id", sa.String, nullable=False, unique=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("queue", "kind", "site_id")),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("request", "record")),
        sa.Column("state", sa.Integer, nullable=False, index=True),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("turn", "beats")),
    )
