"""Sites and their model versions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "sites",
        sa.Column("site_id", sa.String, primary_key=True),
        sa.Column("wrong_bin_rate", sa.Float, nullable=False),
        *(
            sa.Column(n, sa.String, nullable=False)
            for n in ("rule_set_toml", "model_version", "etag")
        ),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.String, primary_key=True),
        sa.Column("site_id", sa.String, sa.ForeignKey("sites.site_id"), nullable=False, index=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("record", sa.LargeBinary, nullable=False),
    )
