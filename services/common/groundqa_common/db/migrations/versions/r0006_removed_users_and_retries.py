"""Users who were removed, and the time that a batch took before it was retried."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("users", sa.Column("removed_at", sa.Double()))
    op.add_column(
        "batches", sa.Column("earlier_s", sa.Double(), nullable=False, server_default="0")
    )
