import time
from collections import Counter, deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from groundqa.remote_calls import RemoteCall
from groundqa_common.db.tables import Pool
from groundqa_common.queue import dispatch, leases, progress
from groundqa_common.queue.dispatch import Dispatcher
from groundqa_common.queue.fair_share import LOOKAHEAD_S, Contender, FairShare, max_min_shares
from groundqa_common.settings import ClusterSettings

weights = st.sampled_from([0.5, 1, 2, 5])
# Each contender's weight, and the seconds that one of its jobs takes.
contenders = st.dictionaries(
    st.sampled_from("abcde"), st.tuples(weights, st.sampled_from([0.1, 1, 20])), min_size=1
)
histories = st.lists(st.tuples(contenders, st.integers(0, 200)), max_size=5)
LONGEST_TURN_S = 20 / 0.5


def share_one_slot(share, contenders, turns):
    held_s = Counter()
    for _ in range(turns):
        share.rebase(contenders)
        chosen = share.choose(
            {key: Contender(weight, 0) for key, (weight, _) in contenders.items()}
        )
        weight, job_s = contenders[chosen]
        share.charge(chosen, job_s, weight)
        held_s[chosen] += job_s
    return held_s


def after(history):
    share = FairShare()
    for contenders, turns in history:
        share_one_slot(share, contenders, turns)
    return share


@given(histories, contenders)
def test_time_held_follows_the_weights_whatever_went_before(history, contenders):
    held_s = share_one_slot(after(history), contenders, 2000)
    service = [held_s[key] / weight for key, (weight, _) in contenders.items()]
    assert max(service) - min(service) <= 2 * LONGEST_TURN_S + LOOKAHEAD_S


@given(histories, contenders)
def test_a_newcomer_waits_at_most_one_turn_of_each_other(history, contenders):
    everyone = contenders | {"new": (1, 1)}
    assert "new" in share_one_slot(after(history), everyone, len(everyone))


@given(
    st.integers(1, 64),
    st.dictionaries(st.integers(), st.builds(Contender, weights, st.integers(0, 99))),
)
def test_shares_waste_no_slot_and_favour_no_one(slots, wanted):
    shares = max_min_shares(slots, wanted)
    assert sum(shares.values()) == pytest.approx(
        min(slots, sum(one.jobs for one in wanted.values()))
    )
    most = max((shares[key] / one.weight for key, one in wanted.items()), default=0)
    for key, one in wanted.items():
        assert shares[key] == pytest.approx(min(one.jobs, most * one.weight))


def work_through(queue, broker, count):
    """Finish jobs in the broker's order, refilling after each. Returns their batches."""
    order = []
    for _ in range(count):
        broker.extend(queue.dispatch())
        queue.complete(key := broker.popleft())
        order.append(key.batch_id)
    return order


def test_a_newcomer_starts_within_two_rounds_behind_a_backlog(queue):
    queue.add_slots(4)
    broker = deque()
    backlog = queue.submit("ada", 10_000)
    work_through(queue, broker, 20)
    broker.extend(queue.dispatch())
    newcomer = queue.submit("bo", 20)
    # The first four of these are the round that is already running.
    assert newcomer in work_through(queue, broker, 4 + 2 * 4)
    assert queue.batch(backlog).cursor < 50


def test_users_share_by_weight_however_many_runs_they_submit(queue):
    queue.add_slots(2)
    many = [queue.submit("ada", 1000) for _ in range(3)]
    single, heavy = queue.submit("bo", 1000), queue.submit("cy", 1000, weight=2)
    turns = Counter(work_through(queue, deque(), 48))
    assert (turns[single], turns[heavy]) == pytest.approx((12, 24), abs=1)
    assert all(turns[run] >= 2 for run in many)
    shares = queue.do(progress.user_shares)
    assert [(user.name, user.share) for user in shares] == [
        ("ada", 0.25),
        ("bo", 0.25),
        ("cy", 0.5),
    ]


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("slots", "slow_s", "quick_s"), [(1, 8, 1), (2, 20, 1), (3, 4, 1), (1, 9, 3)]
)
def test_long_jobs_get_no_more_time_than_short_ones(queue, monkeypatch, slots, slow_s, quick_s):
    """Slots take the broker's messages in order, on a clock that goes a second each round."""
    queue.add_slots(slots)
    queue.dispatcher = Dispatcher(ClusterSettings(lease_s=6))  # to which 2 s is a long job
    job_s = {queue.submit("slow", 10_000): slow_s, queue.submit("quick", 10_000): quick_s}
    broker, running, held_s = deque(), {}, Counter()
    for second in range(100):
        monkeypatch.setattr(dispatch, "now", lambda _, at=second: at)
        broker.extend(queue.dispatch())
        for claim in [claim for claim, ends in running.items() if ends <= second]:
            queue.advance(leases.finish, claim)
            del running[claim]
        broker.extend(queue.dispatch())
        while broker and len(running) < slots:
            if claim := queue.claim(broker.popleft()):
                running[claim] = second + job_s[claim.batch_id]
                queue.set_start(claim, second)
        held_s.update(claim.batch_id for claim in running)
    assert held_s.total() >= 95 * slots
    assert [held / held_s.total() for held in held_s.values()] == pytest.approx([0.5, 0.5], abs=0.1)


def test_waiting_for_an_endpoint_takes_no_compute_slot(queue):
    queue.add_slots(2)
    evaluation = queue.submit("ada", 100, pool=Pool.remote)
    assert [queue.claim(key).batch_id for key in queue.dispatch()] == [evaluation] * 4
    run = queue.submit("bo", 100)
    assert [key.batch_id for key in queue.dispatch()] == [run] * 4
    shares = queue.do(progress.user_shares)
    assert [(user.share, user.remote_share) for user in shares] == [(0, 1), (1, 0)]


@pytest.mark.parametrize("newcomer", ["bo", "ada"])
@pytest.mark.parametrize(("is_silent", "kept"), [(True, 2), (False, 4)])
def test_a_silent_model_keeps_only_its_share_of_the_slots(queue, newcomer, is_silent, kept):
    queue.add_slots(4)
    queue.submit("ada", 100)
    keys = queue.dispatch()
    claims = [queue.claim(key) for key in keys[:4]]
    queue.age(1000)
    call = RemoteCall("the model", time.monotonic() - 1000) if is_silent else None
    for claim in claims:
        queue.do(leases.renew, claim, 600, call)
    assert queue.dispatch() == []
    assert [queue.job(key).state for key in keys] == ["running"] * 4 + ["pending"] * 4

    other = queue.submit(newcomer, 100)
    assert {key.batch_id for key in queue.dispatch()} == ({other} if is_silent else set())
    assert sum(queue.do(leases.renew, claim, 600, call) for claim in claims) == kept
    assert sum(queue.job(key).attempts_used for key in keys) == kept
