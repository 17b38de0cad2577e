"""The stages of a run."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for table in ("batches", "jobs"):
        op.add_column(table, sa.Column("stage", sa.String(16)))
    op.add_column("batches", sa.Column("done_by_stage", sa.JSON(none_as_null=True)))

    batches = sa.table("batches", *map(sa.column, ("id", "kind", "status", "stage")))
    jobs = sa.table("jobs", *map(sa.column, ("batch_id", "state", "stage")))
    is_run, is_active = batches.c.kind == "run", batches.c.status.in_(["queued", "running"])
    # An earlier run's finished frames have been asked, and the rest have not been observed.
    op.execute(
        batches.update().where(is_run).values(stage=sa.case((is_active, "observe"), else_="ask"))
    )
    op.execute(
        jobs.update()
        .where(jobs.c.batch_id.in_(sa.select(batches.c.id).where(is_run)))
        .values(stage=sa.case((jobs.c.state == "done", "ask"), else_="observe"))
    )
