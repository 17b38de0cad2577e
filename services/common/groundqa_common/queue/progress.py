"""How far batches have come. Nothing that is polled reads more than a fixed number of rows."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from sqlalchemy import ColumnElement, case, func, or_, select
from sqlalchemy.orm import Session

from groundqa.generation.progress import Stage
from groundqa_common.db.database import Now, count, now
from groundqa_common.db.tables import (
    ACTIVE,
    CLOSING,
    IN_FLIGHT,
    Batch,
    Job,
    JobState,
    Pool,
    Status,
    User,
)
from groundqa_common.queue.presence import live_slots, why_nothing_runs
from groundqa_common.queue.stages import first_stage

JobKind = tuple[Stage | None, JobState]

RATE_SAMPLE_JOBS = 200
UNCLAIMED_TOO_LONG_S = 10
# A batch has stalled once it has finished nothing for this long, and for thrice its longest job.
STALLED_AFTER_S, STALLED_AFTER_JOBS = 30, 3


@dataclass(frozen=True)
class Progress:
    running: int = 0
    jobs_per_s: float | None = None
    time_left_s: float | None = None
    waiting: str | None = None


@dataclass(frozen=True)
class UserShare:
    name: str
    weight: float
    active: int  # runs, evaluations and tasks
    jobs_left: int
    jobs_running: int
    share: float  # of the compute slots' time from now on
    remote_share: float  # of the remote slots' time


def progress_of(session: Session, batch: Batch) -> Progress:
    """A batch that is held up has no rate and no time left. One that awaits its turn has both."""
    if not batch.is_active:
        return Progress()
    now_s, own = now(session), Job.batch_id == batch.id
    positions = session.scalars(
        select(Job.position).where(Job.state == JobState.running, own)
    ).all()
    began_at = _stage_began_at(session, batch) or now_s
    recent = _recent_jobs(session, batch, began_at)
    advanced_at = recent[0].finished_at if recent else began_at
    # A silent model holds the batch up only if no other job ended in the silence's second half.
    silence = _silence(session, own & ((Job.silent_since + now_s) / 2 > advanced_at))
    waiting = silence or batch.waiting
    if batch.ending_as:
        waiting = "its work has stopped, and what is finished is being written out"
    elif not positions:
        waiting = why_nothing_runs(session, batch.pool) or waiting
    rate = None if waiting else _jobs_per_s(recent, began_at, now_s)
    if not (waiting or positions):
        waiting = _why_not_its_turn(session, batch, now_s - advanced_at)
    time_left_s = (batch.total - batch.done - batch.failed) / rate if rate else None
    return Progress(sum(position >= 0 for position in positions), rate, time_left_s, waiting)


def _silence(session: Session, among: ColumnElement[bool]) -> str | None:
    """The model that has kept one of these running jobs waiting longest, if any is silent."""
    silent = (
        select(Job.silent_model, Now() - Job.silent_since)
        .where(Job.state == JobState.running, Job.silent_since.is_not(None), among)
        .order_by(Job.silent_since)
    )
    model, silent_s = session.execute(silent.limit(1)).first() or (None, 0)
    return model and f"{model} has not answered for {silent_s:.0f} s; check that it is running"


def _why_not_its_turn(session: Session, batch: Batch, idle_s: float) -> str:
    own = select(Job.position).where(Job.batch_id == batch.id).limit(1)
    sent, resting = (
        session.scalar(own.where(*condition)) is not None
        for condition in (
            [Job.state == JobState.dispatched],
            [Job.state == JobState.pending, Job.due_at > Now()],
        )
    )
    if resting and not sent and batch.cursor >= batch.total:
        return "what is left did not succeed just now, and will be tried again shortly"
    in_pool = Job.batch_id.in_(
        select(Batch.id).where(Batch.status.in_(ACTIVE), Batch.pool == batch.pool)
    )
    if count(session, Job.state == JobState.running, in_pool) >= live_slots(session)[batch.pool]:
        silence = _silence(session, in_pool)
        return f"every worker slot is busy, and {silence or 'its turn is coming'}"
    if sent and idle_s > UNCLAIMED_TOO_LONG_S:
        return "no worker has taken it yet; if this lasts, check the workers' GROUNDQA_BROKER_URL"
    return "its turn is coming"


class _Finished(NamedTuple):
    started_at: float
    finished_at: float


def _stage_began_at(session: Session, batch: Batch) -> float | None:
    """When the batch started, or when the stage before this one was being closed."""
    closer = session.get(Job, (batch.id, CLOSING)) if batch.stage else None
    if batch.started_at and closer and closer.started_at and closer.state == JobState.done:
        return max(batch.started_at, closer.started_at)
    return batch.started_at


def _recent_jobs(session: Session, batch: Batch, since: float) -> list[_Finished]:
    """The last that finished, newest first."""
    recent = (
        select(Job.started_at, Job.finished_at)
        .where(Job.batch_id == batch.id, Job.finished_at >= since)
        .order_by(Job.finished_at.desc())
    )
    return list(map(_Finished._make, session.execute(recent.limit(RATE_SAMPLE_JOBS))))


def _jobs_per_s(recent: list[_Finished], began_at: float, now_s: float) -> float | None:
    if not recent:
        return None
    longest_s = max(job.finished_at - job.started_at for job in recent)
    if now_s - recent[0].finished_at > max(STALLED_AFTER_S, STALLED_AFTER_JOBS * longest_s):
        return None
    since = recent[-1].finished_at if len(recent) == RATE_SAMPLE_JOBS else began_at
    return len(recent) / max(now_s - since, 1e-3)


def list_jobs(
    session: Session, run: Batch, kinds: Collection[JobKind] | None, offset: int, limit: int
) -> tuple[list[Job], int]:
    """One page of the jobs of these kinds, or of all, in order, and how many there are in all.

    Jobs that have no row yet are included, as pending or cancelled.
    """
    wanted = [Job.batch_id == run.id, Job.position >= 0, Job.position < run.cursor]
    if kinds is None:
        stored, page = run.cursor, select(Job).where(*wanted, Job.position >= offset)
    else:
        wanted.append(or_(*((Job.state == state) & (Job.stage == at) for at, state in kinds)))
        stored = count(session, *wanted)
        page = select(Job).where(*wanted).offset(offset)
    state = JobState.pending if run.is_active and not run.ending_as else JobState.cancelled
    stage = first_stage(run)
    is_listed = kinds is None or (stage, state) in kinds
    unborn = range(run.cursor, run.total) if is_listed else range(0)
    jobs = chain(
        session.scalars(page.order_by(Job.position).limit(limit)).all(),
        (
            Job(position=at, stage=stage, state=state, attempts_used=0)
            for at in unborn[max(offset - stored, 0) :]
        ),
    )
    return list(islice(jobs, limit)), stored + len(unborn)


def user_shares(session: Session) -> list[UserShare]:
    """Everyone with work under way."""
    running = select(func.count()).where(Job.state == JobState.running, Job.batch_id == Batch.id)
    jobs_left = Batch.total - Batch.done - Batch.failed
    rows = session.execute(
        select(
            User.name,
            User.weight,
            func.count(),
            func.sum(case((Batch.ending_as.is_(None), jobs_left), else_=0)),
            func.sum(running.scalar_subquery()),
            _claim_on(Pool.compute),
            _claim_on(Pool.remote),
        )
        .join_from(Batch, User)
        .where(Batch.status.in_(ACTIVE))
        .group_by(User.name, User.weight)
        .order_by(User.name)
    ).all()
    on_compute, on_remote = sum(row[-2] for row in rows) or 1, sum(row[-1] for row in rows) or 1
    return [
        UserShare(
            name, weight, active, int(left), int(busy), compute / on_compute, remote / on_remote
        )
        for name, weight, active, left, busy, compute, remote in rows
    ]


def _claim_on(pool: Pool) -> ColumnElement[float]:
    """A user's weight, if they have a batch in this pool that is not held up."""
    return func.max(case((Batch.waiting.is_(None) & (Batch.pool == pool), User.weight), else_=0))


def batches_by_status(session: Session) -> list[tuple[str, Status, int]]:
    rows = select(Batch.kind, Batch.status, func.count()).group_by(Batch.kind, Batch.status)
    return [(kind, status, number) for kind, status, number in session.execute(rows)]


def jobs_by_state(session: Session) -> dict[JobState, int]:
    flying = select(Job.state, func.count()).where(Job.state.in_(IN_FLIGHT)).group_by(Job.state)
    done, failed = session.execute(select(func.sum(Batch.done), func.sum(Batch.failed))).one()
    ended = {JobState.done: done or 0, JobState.failed: failed or 0}
    return dict.fromkeys(IN_FLIGHT, 0) | dict(session.execute(flying).all()) | ended
