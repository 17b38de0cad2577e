"""A batch that ends while another transaction is deciding about it, at every point of that one.

Only on PostgreSQL, since SQLite has one writer at a time.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import pytest
from sqlalchemy import event, text

from groundqa_common.db.database import take_control
from groundqa_common.db.tables import CLOSING, IN_FLIGHT, Batch, Status
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches, closing, leases, tasks
from groundqa_common.settings import ClusterSettings
from tests.support.waiting import wait_for

pytestmark = pytest.mark.services
ENDINGS = {
    "closed": lambda session, claim: leases.close(session, claim, {}),
    "given up": lambda session, claim: leases.fail(session, claim, "the report crashed"),
}


@pytest.fixture
def settings(postgres):
    return ClusterSettings(database_url=postgres.new_database(), lease_s=600)


def interleave(queue, step, rival, before):
    """Run `step`, with `rival` let in before its statement of that number, if it has so many."""
    statements, rivals = count(), []

    def waits_for_a_lock(session):
        return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    def let_in(*_):
        if next(statements) == before:
            rivals.append(pool.submit(queue.do, rival))
            wait_for(lambda: rivals[0].done() or queue.do(waits_for_a_lock), interval_s=0.002)

    with ThreadPoolExecutor(1) as pool, queue.database.write() as session:
        event.listen(session.connection(), "before_cursor_execute", let_in)
        step(session)
    for one in rivals:
        one.result()
    return bool(rivals)


def at_every_point(queue, step, ending, *, stopped):
    """Yield each batch as it is after `step(session, id)` has met the end of its closing job."""
    queue.add_slots(2)
    for before in count():
        batch_id = queue.submit("ada", 1)
        [key] = queue.dispatch()
        if stopped:
            queue.change(batches.stop, batch_id, Status.cancelled)
        else:
            queue.complete(key)
        [key] = queue.dispatch()
        end = partial(ENDINGS[ending], claim=queue.claim(key))
        if not interleave(queue, partial(step, batch_id=batch_id), end, before):
            assert before > 1
            return
        assert queue.job((batch_id, CLOSING)).state not in IN_FLIGHT
        yield queue.batch(batch_id)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cancelled_batch_is_never_closed_a_second_time(queue, ending):
    take_over = partial(closing.take_over, settings=queue.settings)
    ended = at_every_point(queue, take_over, ending, stopped=True)
    assert {(batch.status, batch.ending_as) for batch in ended} == {("cancelled", None)}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cancel_is_either_refused_or_kept(queue, ending):
    refused = set()

    def cancel(session, batch_id):
        take_control(session)
        try:
            batches.stop(session, session.get_one(Batch, batch_id), Status.cancelled)
        except Conflict:
            refused.add(batch_id)

    ended = at_every_point(queue, cancel, ending, stopped=False)
    outcomes = {(batch.id in refused, batch.status == "cancelled") for batch in ended}
    assert outcomes == {(True, False), (False, True)}


def test_a_task_that_has_succeeded_is_not_cancelled_afterwards(queue):
    def cancel_if_active(session, batch_id):
        take_control(session)
        if (task := session.get_one(Batch, batch_id)).is_active:
            tasks.cancel(session, task)

    ended = at_every_point(queue, cancel_if_active, "closed", stopped=False)
    outcomes = {(task.status, task.result is not None) for task in ended}
    assert outcomes == {("succeeded", True), ("cancelled", False)}
