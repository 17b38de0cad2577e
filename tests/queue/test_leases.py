import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from groundqa.remote_calls import RemoteCall
from groundqa_common.db.tables import CLOSING, JobState, Status
from groundqa_common.queue import batches, leases, progress


@pytest.fixture(autouse=True)
def _two_slots(queue):
    queue.add_slots(2)


def positions(keys):
    return [key.position for key in keys]


def test_the_window_is_bounded_and_the_closing_job_comes_last(queue):
    run = queue.submit("ada", 5)
    first = queue.dispatch()
    assert (positions(first), queue.dispatch()) == ([0, 1, 2, 3], [])
    for key in first:
        queue.complete(key)
    [last] = queue.dispatch()
    assert queue.dispatch() == []
    queue.complete(last)
    [closing] = queue.dispatch()
    assert (closing.position, queue.batch(run).status) == (CLOSING, "running")
    queue.complete(closing)
    assert (queue.batch(run).status, queue.batch(run).done) == ("succeeded", 5)


def test_of_several_deliveries_one_is_claimed(queue):
    queue.submit("ada", 1)
    [key] = queue.dispatch()
    with ThreadPoolExecutor(4) as pool:
        assert len([claim for claim in pool.map(queue.claim, [key] * 4) if claim]) == 1


def test_a_lost_message_is_sent_again_once_a_slot_is_free(queue):
    queue.submit("ada", 3)
    *running, lost = queue.dispatch()
    claims = [queue.claim(key) for key in running]
    queue.let_time_pass()
    assert queue.dispatch() == []
    queue.advance(leases.finish, claims[0])
    assert queue.dispatch() == [lost]


def test_a_worker_past_its_lease_can_change_nothing(queue):
    run = queue.submit("ada", 1)
    [key] = queue.dispatch()
    stale = queue.claim(key)
    queue.lose_running_jobs()
    fresh = queue.claim(*queue.dispatch())
    assert not queue.advance(leases.commit, stale)
    assert not queue.do(leases.renew, stale, 30)
    queue.do(leases.fail, stale, "too late")
    for claim in (stale, fresh, fresh):
        queue.advance(leases.finish, claim)
    assert (queue.batch(run).done, queue.batch(run).failed) == (1, 0)


def test_a_renewed_lease_is_not_reaped(queue):
    queue.submit("ada", 1)
    claim = queue.claim(*queue.dispatch())
    queue.let_time_pass()
    assert queue.do(leases.renew, claim, 600)
    assert queue.do(leases.reap, queue.settings) == []


def test_a_job_that_takes_its_whole_worker_down_fails_alone(queue):
    run = queue.submit("ada", 4)
    while keys := queue.dispatch():
        if 2 in positions(keys):
            for key in keys:
                queue.claim(key)
            queue.lose_running_jobs()
        else:
            for key in keys:
                queue.complete(key)
    batch = queue.batch(run)
    assert (batch.status, batch.done, batch.failed) == ("succeeded", 3, 1)
    assert queue.do(leases.failures, run) == {
        2: "its worker died, froze or ran out of time (attempt 4, the last)"
    }


def test_a_commit_on_the_last_attempt_is_still_published(queue):
    queue.submit("ada", 1)
    for attempt in range(1, 5):
        claim = queue.claim(*queue.dispatch())
        if attempt == 4:
            queue.advance(leases.commit, claim)
        queue.lose_running_jobs()
    assert queue.claim(*queue.dispatch()).committed_attempt == 4


def test_an_outage_pauses_only_its_batch_and_uses_no_attempt(queue):
    run = queue.submit("ada", 100)
    keys = queue.dispatch()
    for _ in range(10):
        for key in keys:
            queue.do(leases.wait, queue.claim(key), "Triton is down", queue.settings, 500)
        assert queue.dispatch() == []
        queue.let_time_pass()
        keys = queue.dispatch()
        assert len(keys) == 1
    assert queue.progress(run).waiting == "Triton is down"
    assert queue.job(keys[0]).attempts_used == 0
    other = queue.submit("bo", 2)
    queue.drain()
    assert queue.batch(other).done == 2

    queue.complete(keys[0])
    assert queue.batch(run).waiting is None
    assert len(queue.dispatch()) == 4


def test_jobs_that_always_cause_an_outage_do_not_hold_up_the_rest(queue):
    run = queue.submit("ada", 20)
    for _ in range(60):
        for key in queue.dispatch():
            if key.position < 6:
                queue.do(leases.wait, queue.claim(key), "it answered 500", queue.settings)
            else:
                queue.complete(key)
        queue.let_pauses_pass()
    assert queue.batch(run).done == 14
    queue.let_time_pass()
    for key in queue.dispatch():
        queue.do(leases.wait, queue.claim(key), "it answered 500", queue.settings)
    assert queue.progress(run).waiting == "it answered 500"


def test_a_run_says_that_its_last_job_is_backing_off(queue):
    run = queue.submit("ada", 1)
    [key] = queue.dispatch()
    queue.do(leases.release, queue.claim(key), delay_s=3600)
    assert "tried again shortly" in queue.progress(run).waiting


def test_refusals_that_overlap_still_pause_the_batch(queue):
    run = queue.submit("ada", 100)
    refused, *_ = [queue.claim(key) for key in queue.dispatch()]
    queue.do(leases.refuse, refused, "a wrong key", queue.settings, patient=False)
    assert (queue.dispatch(), queue.batch(run).waiting) == ([], "a wrong key")


def test_a_refusal_pauses_nothing_while_another_worker_can_go_on(queue):
    run = queue.submit("ada", 3)
    refused, finished, _ = (queue.claim(key) for key in queue.dispatch())
    queue.advance(leases.finish, finished)
    queue.do(leases.refuse, refused, "other models", queue.settings, patient=False)
    assert (positions(queue.dispatch()), queue.batch(run).waiting) == ([0], None)


def test_cancel_drops_every_unfinished_job_and_retry_goes_on(queue):
    run = queue.submit("ada", 10)
    keys = queue.dispatch()
    queue.complete(keys[0])
    committed, running = queue.claim(keys[1]), queue.claim(keys[2])
    queue.advance(leases.commit, committed)
    queue.change(batches.stop, run, Status.cancelled)
    assert not queue.advance(leases.commit, running)
    assert not queue.do(leases.renew, committed, 600)
    assert queue.claim(keys[3]) is None
    queue.drain()
    assert (queue.batch(run).status, queue.batch(run).done) == ("cancelled", 1)

    queue.change(batches.retry, run, 10)
    queue.drain()
    assert (queue.batch(run).status, queue.batch(run).done) == ("succeeded", 10)


def test_a_batch_fails_only_if_nothing_succeeded(queue):
    run = queue.submit("ada", 2)
    for key in queue.dispatch():
        queue.do(leases.fail, queue.claim(key), f"bad\0frame \ud800 {key.position}")
    queue.drain()
    assert queue.batch(run).status == "failed"
    assert queue.batch(run).error.endswith("the first failure was: bad frame \\ud800 0")


def test_pages_run_on_into_jobs_that_have_no_row(queue):
    run = queue.submit("ada", 100_000)
    queue.complete(queue.dispatch()[1])

    def page(states, offset):
        kinds = states and [(None, state) for state in states]
        jobs, total = queue.do(progress.list_jobs, queue.batch(run), kinds, offset, 3)
        return positions(jobs), total

    assert page(None, 2) == ([2, 3, 4], 100_000)
    assert page(None, 99_999) == ([99_999], 100_000)
    assert page([JobState.pending, JobState.dispatched], 1) == ([2, 3, 4], 99_999)
    assert page([JobState.done], 0) == ([1], 1)
    status = queue.progress(run)
    assert status.time_left_s == pytest.approx(99_999 / status.jobs_per_s)


def test_a_silent_model_is_named_to_all_who_wait_for_it_and_hides_the_rate(queue, monkeypatch):
    monkeypatch.setattr(progress, "STALLED_AFTER_S", 3000)  # so that the test's own time is nothing
    run = queue.submit("ada", 100)
    first, *keys = queue.dispatch()
    queue.complete(first)
    claims = [queue.claim(key) for key in keys[:2]]
    call = RemoteCall("the model slow", time.monotonic() - 2500)
    queue.do(leases.renew, claims[0], 600, call)
    assert queue.progress(run).waiting is None  # another job has only just finished

    queue.age(2500)
    queue.do(leases.renew, claims[0], 600, call)
    status = queue.progress(run)
    assert status.waiting.startswith("the model slow has not answered for 25")
    assert (status.jobs_per_s, status.time_left_s) == (None, None)
    assert "busy, and the model slow" in queue.progress(queue.submit("bo", 1)).waiting

    queue.do(leases.renew, claims[0], 600)
    assert queue.progress(run).waiting is None
    assert queue.progress(run).jobs_per_s > 0
    queue.age(60_000)
    assert queue.progress(run).jobs_per_s is None


def test_the_broker_is_blamed_only_when_a_free_slot_leaves_a_job_unclaimed(queue):
    run = queue.submit("ada", 1)
    queue.dispatch()
    assert queue.progress(run).waiting == "its turn is coming"
    queue.age(60)
    assert "GROUNDQA_BROKER_URL" in queue.progress(run).waiting
