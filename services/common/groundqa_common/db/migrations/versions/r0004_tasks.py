"""Tasks with their steps, batches that await their plan, and the run that created a dataset."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    # Earlier releases did not record this, so no run deletes one of their datasets.
    op.add_column("datasets", sa.Column("created_by", sa.Text()))
    op.add_column("jobs", sa.Column("step", sa.JSON(none_as_null=True)))
    op.add_column(
        "batches", sa.Column("planned", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    op.add_column("batches", sa.Column("parent_id", sa.Text()))
    op.create_index("ix_batches_parent_id", "batches", ["parent_id"])
