"""Datasets, which take over the sharing state from the runs that wrote them."""

import secrets
from pathlib import PurePath
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    table = op.create_table(
        "datasets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("path", sa.Text()),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name="fk_datasets_user_id"),
        sa.PrimaryKeyConstraint("id", name="pk_datasets"),
        sa.UniqueConstraint("path", name="uq_datasets_path"),
    )
    # In plain SQL, because Alembic would rebuild the table on SQLite, which deletes its jobs.
    op.execute(
        "ALTER TABLE batches ADD COLUMN dataset_id TEXT "
        "CONSTRAINT fk_batches_dataset_id REFERENCES datasets (id)"
    )
    op.create_index("ix_batches_dataset_id", "batches", ["dataset_id"])
    datasets, links = _datasets_of_batches()
    op.bulk_insert(table, datasets)
    for link in links:
        op.get_bind().execute(sa.text("UPDATE batches SET dataset_id = :to WHERE id = :id"), link)
    op.execute("ALTER TABLE batches DROP COLUMN shared")


def _datasets_of_batches() -> tuple[list[dict[str, Any]], list[dict[str, str]]]:
    """A dataset for each folder, and the dataset of each batch.

    One shared run already opened the whole folder to the lab, so it makes the dataset shared.
    """
    batches = sa.text(
        "SELECT id, kind, user_id, shared, output, payload, created_at FROM batches "
        "WHERE kind IN ('run', 'evaluation') ORDER BY kind DESC, created_at"
    ).columns(payload=sa.JSON)
    datasets: dict[Any, dict[str, Any]] = {}
    links: dict[str, str] = {}
    for batch in op.get_bind().execute(batches).all():
        is_run = batch.kind == "run"
        path = batch.output if is_run else batch.payload["dataset"]
        if not is_run and batch.payload["run_id"] in links:
            links[batch.id] = links[batch.payload["run_id"]]
            continue
        # An evaluation whose dataset is gone gets a deleted one of its owner's.
        key = path if is_run or path in datasets else (path, batch.user_id)
        new = {"id": secrets.token_hex(8), "user_id": batch.user_id, "shared": False}
        new |= {"name": PurePath(path).name, "path": path if is_run else None}
        dataset = datasets.setdefault(key, new | {"created_at": batch.created_at})
        dataset["shared"] |= is_run and bool(batch.shared)
        links[batch.id] = dataset["id"]
    return list(datasets.values()), [{"id": id, "to": to} for id, to in links.items()]
