"""Revision 0002, which makes datasets of the folders that runs wrote to."""

import json

import pytest
from alembic import command
from sqlalchemy import select, text

from groundqa_common.db.database import Database
from groundqa_common.db.tables import Batch, Dataset, Job

BATCHES = [  # id, kind, shared, output, payload
    ("shared", "run", True, "/a/street", {}),
    ("extension", "run", False, "/a/street", {}),
    ("private", "run", False, "/a/rooms", {}),
    ("of-run", "evaluation", False, "/e/1", {"run_id": "extension", "dataset": "/a/street"}),
    ("of-lost-run", "evaluation", False, "/e/2", {"run_id": "lost", "dataset": "/a/rooms"}),
    ("of-lost-dataset", "evaluation", False, "/e/3", {"run_id": "gone", "dataset": "/a/gone"}),
]
INSERT = text("""
    INSERT INTO batches (id, kind, user_id, shared, output, payload, status, total, cursor, done,
        failed, stalls, resume_at, created_at)
    VALUES (:id, :kind, 1, :shared, :output, :payload, 'succeeded', 1, 1, 1, 0, 0, 0, 0)
""")


@pytest.fixture
def released(settings, monkeypatch):
    """A database at revision 0001."""
    with monkeypatch.context() as patch:
        patch.setattr(
            command, "upgrade", lambda config, _, real=command.upgrade: real(config, "0001")
        )
        database = Database.migrated(settings)
    yield database
    database.close()


def test_runs_and_evaluations_join_their_datasets_and_keep_their_jobs(released, settings):
    with released.write() as session:
        session.execute(text("INSERT INTO users VALUES (1, 'ada', 'member', 1)"))
        for *row, payload in BATCHES:
            fields = dict(zip(("id", "kind", "shared", "output"), row, strict=True))
            session.execute(INSERT, fields | {"payload": json.dumps(payload)})
        session.execute(
            text(
                "INSERT INTO jobs (batch_id, position, state, attempt, attempts_used, due_at) "
                "VALUES ('shared', 0, 'done', 1, 1, 0)"
            )
        )
    Database.migrated(settings).close()
    with released.read() as session:
        rows = session.execute(
            select(Batch.id, Dataset.name, Dataset.path, Dataset.shared).join(
                Dataset, Batch.dataset_id == Dataset.id
            )
        )
        found = {id: tuple(dataset) for id, *dataset in rows}
        assert len(session.scalars(select(Dataset)).all()) == 3
        assert len(session.scalars(select(Job)).all()) == 1
    assert found == {
        **dict.fromkeys(("shared", "extension", "of-run"), ("street", "/a/street", True)),
        **dict.fromkeys(("private", "of-lost-run"), ("rooms", "/a/rooms", False)),
        "of-lost-dataset": ("gone", None, False),
    }
