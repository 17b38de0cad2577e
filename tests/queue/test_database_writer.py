from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import func, select

from groundqa_common.queue import leases
from groundqa_worker.database_writer import DatabaseWriter

only_postgresql = pytest.mark.parametrize(
    "settings", [pytest.param("postgresql", marks=pytest.mark.services)], indirect=True
)


@pytest.fixture
def writer(queue):
    queue.add_slots(16)
    with closing(DatabaseWriter(queue.database)) as writer:
        yield writer


def test_jobs_that_finish_at_once_and_twice_are_each_counted_once(queue, writer):
    run = queue.submit("ada", 32)
    claims = [writer.statement(leases.claim, key, "w", 600) for key in queue.dispatch()]
    with ThreadPoolExecutor(8) as pool:
        twice = [claim for claim in claims for _ in range(2)]
        list(pool.map(lambda claim: queue.advance(leases.finish, claim), twice))
    assert queue.batch(run).done == 32


def test_a_transaction_after_a_single_statement_still_rolls_back(queue, writer):
    queue.submit("ada", 1)
    [key] = queue.dispatch()
    claim = writer.statement(leases.claim, key, "w", 600)

    def fail_and_crash(session):
        leases.fail(session, claim, "half done")
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        writer.transaction(fail_and_crash)
    assert queue.job(key).state == "running"


@only_postgresql
def test_it_never_holds_a_second_connection(queue, writer):
    writer.statement(lambda connection: connection.scalar(select(1)))

    def connections_in_use(session):
        session.connection()
        return queue.database.engine.pool.checkedout()

    assert writer.transaction(connections_in_use) == 1


@only_postgresql
def test_a_dropped_connection_is_replaced(queue, writer):
    run = queue.submit("ada", 1)
    claim = writer.statement(leases.claim, *queue.dispatch(), "w", 600)
    backend = writer.statement(lambda connection: connection.scalar(select(func.pg_backend_pid())))
    assert queue.do(
        lambda session: session.scalar(select(func.pg_terminate_backend(backend, 9000)))
    )
    assert writer.statement(leases.commit, claim)
    writer.statement(leases.finish, claim)
    assert queue.batch(run).done == 1
