"""Pools of slots, the silent model that a job waits for, and each user's disk quota."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("batches", "processes"):
        pool = sa.Column("pool", sa.String(16), nullable=False, server_default="compute")
        op.add_column(table, pool)
    op.add_column("jobs", sa.Column("silent_model", sa.Text()))
    op.add_column("jobs", sa.Column("silent_since", sa.Double()))
    op.add_column("users", sa.Column("quota_mb", sa.Integer()))

    batches = sa.table("batches", *map(sa.column, ("kind", "pool")), sa.column("payload", sa.JSON))
    is_local = batches.c.payload["setup", "model"].as_string().startswith("hf:")
    op.execute(
        batches.update().where(batches.c.kind == "evaluation", ~is_local).values(pool="remote")
    )
