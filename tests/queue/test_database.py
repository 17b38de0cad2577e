import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, text

from groundqa.errors import InputError, Outage
from groundqa_common.accounts import users
from groundqa_common.db.database import Database, now
from groundqa_common.db.migrations import upgrade
from groundqa_common.db.tables import Base
from groundqa_common.settings import ClusterSettings
from tests.support.cli import groundqa
from tests.support.job_queue import JobQueue
from tests.support.ports import free_port


def test_the_migrations_build_exactly_the_tables(queue):
    with queue.database.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Base.metadata) == []


def test_batches_under_way_at_the_first_revision_survive_and_get_their_pool(settings):
    payloads = {
        "run": ("run", {}),
        "hosted": ("evaluation", {"run_id": "run", "setup": {"model": "gpt-4o"}}),
        "local": ("evaluation", {"run_id": "run", "setup": {"model": "hf:a/b"}}),
    }
    with closing(Database(settings)) as database, database.write() as session:
        upgrade(session.connection(), "0001")
        old = MetaData()
        old.reflect(session.connection())

        def insert(table, **row):
            session.execute(old.tables[table].insert().values(row))

        insert("users", id=1, name="ada", role="member", weight=1)
        zeros = dict.fromkeys(("done", "failed", "stalls", "resume_at", "created_at"), 0)
        for id, (kind, payload) in payloads.items():
            row = {"id": id, "kind": kind, "payload": payload | {"dataset": "/run"}, **zeros}
            insert(
                "batches",
                user_id=1,
                shared=False,
                output=f"/{id}",
                status="running",
                total=2,
                cursor=1,
                **row,
            )
            insert(
                "jobs",
                batch_id=id,
                position=0,
                state="pending",
                attempt=1,
                attempts_used=1,
                due_at=0,
            )

    queue = JobQueue(settings)
    assert [queue.batch(id).pool for id in payloads] == ["compute", "remote", "compute"]
    queue.add_slots(1)
    queue.drain()
    assert {(queue.batch(id).status, queue.batch(id).done) for id in payloads} == {("succeeded", 2)}
    queue.database.close()


def test_several_processes_may_meet_an_empty_database_at_once(settings):
    env = {"GROUNDQA_DATABASE_URL": settings.database_url or ""}
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: groundqa("users", "add", name, env=env), "abc"))
    assert [result.returncode for result in results] == [0, 0, 0]


def test_a_newer_database_is_refused(queue, settings):
    queue.do(lambda session: session.execute(text("UPDATE alembic_version SET version_num='9'")))
    with pytest.raises(InputError, match="revision 9, from a newer GroundQA"):
        Database.migrated(settings)


def test_the_clock_counts_seconds_since_1970(queue):
    before, during, after = time.time(), queue.do(now), time.time()
    assert before - 0.01 <= during <= after + 0.01


def test_an_unreachable_server_is_an_outage_that_hides_the_password():
    settings = ClusterSettings(database_url=f"postgres://me:hunter2@127.0.0.1:{free_port()}/db")
    with pytest.raises(Outage, match="is unavailable") as raised:
        Database.migrated(settings)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", ["nonsense", "mysql://host/db", "sqlite://", "postgres://h:x/db"])
def test_other_addresses_are_refused(url):
    with pytest.raises(InputError, match="GROUNDQA_DATABASE_URL must be"):
        Database(ClusterSettings(database_url=url))


def test_a_foreign_file_is_refused_and_left_alone(home):
    (home / "groundqa.sqlite").write_text("notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        Database.migrated(ClusterSettings())
    assert (home / "groundqa.sqlite").read_text() == "notes " * 100


@pytest.mark.services
def test_a_frozen_transaction_loses_its_locks(postgres):
    url = postgres.new_database()
    database = Database.migrated(ClusterSettings(database_url=url, lease_s=600))
    impatient = Database(ClusterSettings(database_url=url, lease_s=3))
    frozen = impatient.write()
    users.add_user(frozen.__enter__(), "frozen")
    with database.write() as session:
        users.add_user(session, "next")
    with pytest.raises(Outage):
        frozen.__exit__(None, None, None)
    impatient.close()
    database.close()
