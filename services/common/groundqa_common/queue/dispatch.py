"""Choosing the jobs that go to the broker next. Each pool of slots is shared out by itself."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, defer

from groundqa_common.db.database import now, take_control
from groundqa_common.db.tables import ACTIVE, CLOSING, IN_FLIGHT, Batch, Job, JobState, Pool
from groundqa_common.queue.backlog import Backlog, InFlight
from groundqa_common.queue.fair_share import Contender, FairShare, max_min_shares
from groundqa_common.queue.presence import live_slots
from groundqa_common.settings import ClusterSettings

# One job running and one waiting per slot: a slot never idles, and a newcomer waits one round.
WINDOW_PER_SLOT = 2
LEAST_CHARGE_S = 0.01  # for each job, since the quickest begin and end between two rounds
LONGEST_ROUND_S = 1  # a longer gap was an outage, which is charged to no one


class JobKey(NamedTuple):
    batch_id: str
    position: int


# Every round runs these, and building a statement costs more than running it.
_IN_FLIGHT = select(*(getattr(Job, name) for name in InFlight._fields)).where(
    Job.state.in_(IN_FLIGHT)
)
_ACTIVE = (
    select(Batch, exists().where(Job.state == JobState.pending, Job.batch_id == Batch.id))
    .where(Batch.status.in_(ACTIVE), Batch.planned)
    .order_by(Batch.created_at)
    .options(defer(Batch.payload))
)


class Dispatcher:
    """Any number may run at once: they take turns, and each sees all the time that is held."""

    def __init__(self, settings: ClusterSettings) -> None:
        self.slots: dict[Pool, int] = {}  # alive at the last dispatch
        self._resend_after_s = settings.lease_s / 3
        self._pools = {pool: _PoolDispatcher(settings) for pool in Pool}

    def dispatch(self, session: Session) -> dict[Pool, list[JobKey]]:
        """Fill the windows. Send the jobs once the transaction is committed."""
        take_control(session)
        self.slots, now_s = live_slots(session), now(session)
        in_flight: defaultdict[str, list[InFlight]] = defaultdict(list)
        for row in session.connection().execute(_IN_FLIGHT):
            in_flight[row.batch_id].append(InFlight(*row))
        active = session.execute(_ACTIVE).all()
        chosen = {}
        for pool, slots in self.slots.items():
            window = slots * WINDOW_PER_SLOT
            backlogs = [
                Backlog(session, batch, has_pending, in_flight[batch.id], window, now_s)
                for batch, has_pending in active
                if batch.pool == pool
            ]
            jobs = _undelivered(session, backlogs, slots, now_s)
            jobs += self._pools[pool].choose(session, backlogs, slots, now_s)
            for job in jobs:
                job.state, job.due_at = JobState.dispatched, now_s + self._resend_after_s
            session.add_all(jobs)
            chosen[pool] = [JobKey(job.batch_id, job.position) for job in jobs]
        return chosen


class _Limit(NamedTuple):
    """These batches together may have so many jobs in flight."""

    backlogs: Sequence[Backlog]
    jobs: int

    @property
    def excess(self) -> int:
        return sum(backlog.jobs_out for backlog in self.backlogs) - self.jobs


class _PoolDispatcher:
    """Shares slot time between users by weight, and then evenly between one user's batches."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._slow_after_s = settings.lease_s / 3
        self._preempt_after_s = settings.lease_s
        self._users: FairShare[int] = FairShare()
        self._batches: defaultdict[int, FairShare[str]] = defaultdict(FairShare)
        self._slow_until: dict[str, float] = {}
        self._charged_until = math.inf

    def choose(
        self, session: Session, backlogs: list[Backlog], slots: int, now_s: float
    ) -> list[Job]:
        round_s = min(max(now_s - self._charged_until, 0), LONGEST_ROUND_S)
        self._charged_until = now_s
        for backlog in backlogs:
            self._charge(backlog.batch, len(backlog.running) * round_s)
        users = _by_user(backlogs)
        limits = _limits(users, self._slow(backlogs, now_s), slots)
        for limit in limits:
            if limit.excess > 0:
                _take_back(session, limit, now_s - self._preempt_after_s)

        chosen: list[Job] = []
        room = slots * WINDOW_PER_SLOT - sum(backlog.jobs_out for backlog in backlogs)
        while True:
            full = {one for limit in limits if limit.excess >= 0 for one in limit.backlogs}
            ready = _by_user([one for one in backlogs if one.jobs_ready and one not in full])
            self._users.rebase(ready)
            if not ready or len(chosen) >= room:
                return chosen
            user_id = self._users.choose({user: _in_flight(users[user]) for user in ready})
            own, turns = {one.batch.id: one for one in ready[user_id]}, self._batches[user_id]
            turns.rebase(own)
            backlog = own[turns.choose({id: Contender(1, one.jobs_out) for id, one in own.items()})]
            self._charge(backlog.batch, LEAST_CHARGE_S)
            chosen.append(backlog.take())

    def _charge(self, batch: Batch, held_s: float) -> None:
        self._users.charge(batch.user_id, held_s, batch.user.weight)
        self._batches[batch.user_id].charge(batch.id, held_s)

    def _slow(self, backlogs: list[Backlog], now_s: float) -> set[Backlog]:
        """The batches with long jobs, and beside others also those that have yet to finish one."""
        self._slow_until = {id: until for id, until in self._slow_until.items() if until > now_s}
        for backlog in backlogs:
            longest_s = max((now_s - job.started_at for job in backlog.running), default=0)
            if longest_s > self._slow_after_s:
                self._slow_until[backlog.batch.id] = now_s + longest_s
        return {
            backlog
            for backlog in backlogs
            if backlog.batch.id in self._slow_until
            or (len(backlogs) > 1 and not backlog.batch.done)
        }


def _by_user(backlogs: Sequence[Backlog]) -> dict[int, list[Backlog]]:
    users = defaultdict(list)
    for backlog in backlogs:
        users[backlog.batch.user_id].append(backlog)
    return users


def _in_flight(own: Sequence[Backlog]) -> Contender:
    return Contender(own[0].batch.user.weight, sum(backlog.jobs_out for backlog in own))


def _wanted(own: Sequence[Backlog]) -> Contender:
    weight, jobs_out = _in_flight(own)
    return Contender(weight, jobs_out + sum(backlog.jobs_ready for backlog in own))


def _limits(users: dict[int, list[Backlog]], slow: set[Backlog], slots: int) -> list[_Limit]:
    """Hold slow batches to their share of the slots, and their users to theirs.

    Taking turns is fair only in the end: without this, long jobs could fill every slot meanwhile.
    Nor do they queue behind each other, since it is when a slot comes free that the turn is known.
    """
    limits = []
    for user_id, share in max_min_shares(slots, {id: _wanted(users[id]) for id in users}).items():
        if own_slow := [backlog for backlog in users[user_id] if backlog in slow]:
            shares = max_min_shares(share, {one: _wanted([one]) for one in users[user_id]})
            limits += [_limit([backlog], shares[backlog]) for backlog in own_slow]
            limits.append(_limit(own_slow, share))
    return [*limits, _Limit(list(slow), slots)] if slow else limits


def _limit(backlogs: Sequence[Backlog], share: float) -> _Limit:
    """A slot that is only partly theirs is not given to those who wait for a silent model."""
    is_silent = any(job.silent_since for backlog in backlogs for job in backlog.running)
    return _Limit(backlogs, max(1, (math.floor if is_silent else math.ceil)(round(share, 6))))


def _take_back(session: Session, limit: _Limit, silent_before: float) -> None:
    """Withdraw the excess: jobs that have not started, then the newest with a silent model.

    Neither loses an attempt. A slot that loses its job stops it at its next heartbeat.
    """
    backlogs = {backlog.batch.id: backlog for backlog in limit.backlogs}
    is_unstarted = Job.state == JobState.dispatched
    is_silent = (Job.state == JobState.running) & (Job.silent_since < silent_before)
    excess = (
        select(Job)
        .where(Job.batch_id.in_(backlogs), Job.position != CLOSING, is_unstarted | is_silent)
        .order_by(is_unstarted.desc(), Job.started_at.desc())
        .limit(limit.excess)
    )
    for job in session.scalars(excess.with_for_update(skip_locked=True)).all():
        job.attempts_used -= job.state == JobState.running
        job.state, job.due_at = JobState.pending, 0
        backlogs[job.batch_id].jobs_out -= 1


def _undelivered(session: Session, backlogs: list[Backlog], slots: int, now_s: float) -> list[Job]:
    """Jobs that nobody has claimed although a slot is free: the broker may have lost them.

    A second message is harmless, because only one claim succeeds.
    """
    late = {
        job.batch_id
        for backlog in backlogs
        for job in backlog.in_flight
        if job.state == JobState.dispatched and job.due_at <= now_s
    }
    if not late or sum(len(backlog.running) for backlog in backlogs) >= slots:
        return []
    overdue = select(Job).where(
        Job.state == JobState.dispatched, Job.batch_id.in_(late), Job.due_at <= now_s
    )
    return list(session.scalars(overdue.with_for_update(skip_locked=True)))
