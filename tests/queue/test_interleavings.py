"""Rows that change while another transaction is deciding about them, at every point of that one.

Only on PostgreSQL, since SQLite has one writer at a time.
"""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import pytest
from sqlalchemy import event, text, update

from groundqa.generation.progress import Stage
from groundqa_api.datasets.building import Merge
from groundqa_api.datasets.schemas import dataset_view
from groundqa_common import datasets
from groundqa_common.accounts import users
from groundqa_common.accounts.removal import remove_user
from groundqa_common.db.database import take_control
from groundqa_common.db.tables import CLOSING, IN_FLIGHT, Batch, JobState, Status
from groundqa_common.deletions import Deletion
from groundqa_common.errors import Conflict, Forbidden
from groundqa_common.queue import batches, closing, leases, presence, progress, tasks
from groundqa_common.settings import ClusterSettings
from groundqa_worker.stand_in import StandIn
from tests.support.eval_datasets import write_dataset
from tests.support.waiting import wait_for

pytestmark = pytest.mark.services
ENDINGS = {
    "closed": lambda session, claim: leases.close(session, claim, {}),
    "given up": lambda session, claim: leases.fail(session, claim, "the report crashed"),
}


@pytest.fixture
def settings(postgres):
    return ClusterSettings(database_url=postgres.new_database(), lease_s=600)


@pytest.fixture(autouse=True)
def _two_slots(queue):
    queue.add_slots(2)


def interleave(queue, step, rival, before):
    """Call `step`, with `rival` let in before its statement of that number, if it has so many.

    The step goes on once the rival has ended or waits for it. Returns whether they met: if not,
    the rival comes after it.
    """
    statements, rivals, own = count(), [], threading.current_thread()

    def waits_for_a_lock(session):
        return session.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    def let_in(*_):
        if threading.current_thread() is own and next(statements) == before:
            rivals.append(pool.submit(rival))
            wait_for(lambda: rivals[0].done() or queue.do(waits_for_a_lock), interval_s=0.002)

    event.listen(queue.database.engine, "before_cursor_execute", let_in)
    with ThreadPoolExecutor(1) as pool:
        step()
    event.remove(queue.database.engine, "before_cursor_execute", let_in)
    (rivals[0].result if rivals else rival)()
    return bool(rivals)


def outcomes(queue, race):
    """What `race(meet)` returns, for each point at which `meet(step, rival)` can let a rival in."""
    found, met = set(), []
    while all(met):
        found.add(race(lambda *both: met.append(interleave(queue, *both, before=len(met)))))
    assert len(met) > 1
    return found


def meeting_the_end(queue, meet, step, ending, *, stopped):
    """A batch as it is after `step(session, id)` has met the end of its closing job."""
    batch_id = queue.submit("ada", 1)
    [key] = queue.dispatch()
    if stopped:
        queue.change(batches.stop, batch_id, Status.cancelled)
    else:
        queue.complete(key)
    [key] = queue.dispatch()
    end = partial(queue.do, ENDINGS[ending], queue.claim(key))
    meet(partial(queue.do, step, batch_id), end)
    assert queue.job((batch_id, CLOSING)).state not in IN_FLIGHT
    return queue.batch(batch_id)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cancelled_batch_is_never_closed_a_second_time(queue, ending):
    take_over = partial(closing.take_over, settings=queue.settings)

    def race(meet):
        batch = meeting_the_end(queue, meet, take_over, ending, stopped=True)
        return batch.status, batch.ending_as

    assert outcomes(queue, race) == {("cancelled", None)}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cancel_is_either_refused_or_kept(queue, ending):
    refused = set()

    def cancel(session, batch_id):
        take_control(session)
        try:
            batches.stop(session, session.get_one(Batch, batch_id), Status.cancelled)
        except Conflict:
            refused.add(batch_id)

    def race(meet):
        batch = meeting_the_end(queue, meet, cancel, ending, stopped=False)
        return batch.id in refused, batch.status == "cancelled"

    assert outcomes(queue, race) == {(True, False), (False, True)}


def test_a_task_that_has_succeeded_is_not_cancelled_afterwards(queue):
    def cancel_if_active(session, batch_id):
        take_control(session)
        if (task := session.get_one(Batch, batch_id)).is_active:
            tasks.cancel(session, task)

    def race(meet):
        task = meeting_the_end(queue, meet, cancel_if_active, "closed", stopped=False)
        return task.status, task.result is not None

    assert outcomes(queue, race) == {("succeeded", True), ("cancelled", False)}


def asking_run(queue):
    """The key of a cancelled run's one frame, which has yet to be written out."""
    run = queue.submit("ada", 1)
    asking = {"stage": Stage.ask, "payload": {"spec": {"question_mode": "deterministic"}}}
    queue.do(lambda session: session.execute(update(Batch).where(Batch.id == run).values(asking)))
    [key] = queue.dispatch()
    queue.change(batches.stop, run, Status.cancelled)
    return key


@pytest.mark.parametrize("position", [0, CLOSING])
def test_a_job_that_a_worker_has_just_claimed_is_neither_taken_nor_overtaken(queue, position):
    def race(meet):
        key, taken = asking_run(queue), []
        if position == CLOSING:
            queue.complete(key)
            [key] = queue.dispatch()
        meet(
            lambda: taken.append(queue.do(closing.take_over, key.batch_id, queue.settings)),
            partial(queue.claim, key),
        )
        outcome = queue.job(key).state, taken[0] in (None, key)
        queue.change(tasks.cancel, key.batch_id)
        return outcome

    assert outcomes(queue, race) == {("running", True)}


@pytest.mark.parametrize("outcome", ["finished", "handed back"])
def test_a_batch_is_closed_only_after_its_last_job(queue, outcome):
    def race(meet):
        run, sent = queue.submit("ada", 1), []
        claim = queue.claim(*queue.dispatch())
        end = {
            "finished": partial(queue.advance, leases.finish, claim),
            "handed back": partial(queue.do, leases.release, claim),
        }
        meet(lambda: sent.extend(queue.dispatch()), end[outcome])
        positions = tuple(key.position for key in sent + queue.dispatch())
        queue.change(tasks.cancel, run)
        return positions

    assert outcomes(queue, race) == {(CLOSING if outcome == "finished" else 0,)}


def test_a_process_that_returns_as_it_is_forgotten_is_alive(queue):
    announce = partial(queue.do, presence.announce, "late/1", worker="late", problem=None)

    def race(meet):
        announce(-1)
        meet(partial(announce, 600), partial(queue.do, presence.forget_the_dead))
        return tuple(worker.name for worker in queue.do(presence.live_workers))

    assert outcomes(queue, race) == {("late", "w")}


def test_a_session_that_begins_as_its_token_is_revoked_ends_with_it(queue):
    user = queue.do(users.add_user, "ada")

    def race(meet):
        token, cookies = queue.do(users.issue_token, user), []
        meet(
            lambda: cookies.append(queue.do(users.begin_session, token)),
            partial(queue.do, users.revoke_tokens, user),
        )
        return cookies[0] and queue.do(users.authenticate_session, cookies[0])

    assert outcomes(queue, race) == {None}


def test_a_user_who_is_removed_as_they_submit_has_no_work_under_way(queue, home):
    names = (f"user{number}" for number in count())

    def race(meet):
        user = queue.do(users.add_user, next(names))
        run = {"payload": {}, "total": 1, "output": home / user.name, "max_active": 1}

        def submit():
            with suppress(Forbidden):
                queue.do(batches.submit, user, "run", **run)

        meet(submit, partial(remove_user, queue.settings, queue.database, user.name))
        return len(queue.do(batches.owners_of_active))

    assert outcomes(queue, race) == {0}


def test_a_page_of_jobs_agrees_with_its_total(queue):
    def race(meet):
        run, pages = queue.submit("ada", 1), []
        [key] = queue.dispatch()

        def read_page():
            with queue.database.read() as session:
                batch = session.get_one(Batch, run)
                pages.append(progress.list_jobs(session, batch, [(None, JobState.done)], 0, 9))

        meet(read_page, partial(queue.complete, key))
        queue.change(tasks.cancel, run)
        [(jobs, total)] = pages
        return len(jobs), total

    assert outcomes(queue, race) == {(1, 1), (0, 0)}


def test_a_merge_that_ends_while_it_is_shown_is_building_or_ready(queue, home):
    user, names = queue.do(users.add_user, "ada"), count()

    def race(meet):
        root, views = home / f"merged-{next(names)}", []
        dataset = queue.do(datasets.ensure, user, root)
        merge = Merge(datasets=[], test=[])
        queue.do(tasks.submit, user, merge, output=root, dataset_id=dataset.id)
        [key] = queue.dispatch()

        def show():
            with queue.database.read() as session:
                views.append(dataset_view(session, dataset))

        meet(show, lambda: (write_dataset(root, frames=1), queue.complete(key)))
        return views[0].status

    assert outcomes(queue, race) == {"building", "ready"}


def test_a_run_whose_planning_crashes_during_a_tidying_says_why(queue):
    stand_in, task = StandIn(queue.settings, queue.database, {}), Deletion()

    def race(meet):
        run = queue.submit("ada", 0)
        overdue = queue.do(tasks.submit, queue.batch(run).user, task)
        queue.change(tasks.submit_planning, run, task)
        claims = {key.batch_id == overdue.id: queue.claim(key) for key in queue.dispatch()}
        queue.do(leases.renew, claims[True], -2 * queue.settings.lease_s)
        meet(stand_in.tidy, partial(queue.do, leases.fail, claims[False], "it crashed"))
        stand_in.tidy()
        queue.change(tasks.cancel, overdue.id)
        return queue.batch(run).error

    assert outcomes(queue, race) == {"the results could not be written: it crashed"}
