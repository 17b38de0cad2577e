"""One job's life: claimed under a lease, committed under its attempt number, and finished.

Every step after the claim is fenced: it does nothing unless the claim is still the job's latest.
Every step may be repeated, as it must be when a connection drops during a commit.
The three that every job takes (`claim`, `commit`, `finish`) are one statement each on PostgreSQL.
"""

import random
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Update, bindparam, case, exists, select, update
from sqlalchemy.orm import Session

from groundqa.generation.progress import Stage
from groundqa.remote_calls import RemoteCall
from groundqa.steps import Step
from groundqa_common.db.database import Now, now, storable, take_control
from groundqa_common.db.tables import CLOSING, Batch, Job, JobState, Status
from groundqa_common.queue import batches, stages
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.presence import live_workers
from groundqa_common.queue.work import NextStage
from groundqa_common.settings import ClusterSettings

FIRST_PAUSE_S = 0.5
STALLS_PER_WORKER, MAX_WORKERS_TRIED = 4, 4
LONGEST_PAUSE_BEFORE_FAILING_S = 2
STALLS_AWAITING_MODELS = 45  # about ten minutes, in which the operator may restore them


@dataclass(frozen=True)
class Claim:
    batch_id: str
    position: int
    attempt: int
    attempts_used: int
    committed_attempt: int | None  # an earlier attempt that got this far, and must be published
    stage: Stage | None


# Every job runs these, and building a statement costs more than running it.
_CLAIMED = (Job.attempt, Job.attempts_used, Job.committed_attempt, Job.stage)
_THE_JOB = update(Job).where(Job.batch_id == bindparam("batch"), Job.position == bindparam("at"))
_CLAIM = (
    _THE_JOB.where(Job.state == JobState.dispatched)
    .values(
        state=JobState.running,
        attempt=Job.attempt + 1,
        attempts_used=Job.attempts_used + 1,
        due_at=Now() + bindparam("lease_s"),
        started_at=Now(),
        worker=bindparam("claimant"),
        silent_model=None,
        silent_since=None,
        step=None,
    )
    .returning(*_CLAIMED)
)
_FENCED = _THE_JOB.where(Job.attempt == bindparam("claimed"), Job.state == JobState.running)
_COMMIT = _FENCED.values(committed_attempt=Job.attempt)
_FINISH = _FENCED.values(state=JobState.done, error=None, finished_at=Now())
# A job that ends during a pause began before it, so it does not show that the outage is over.
_IS_PAUSED = Batch.resume_at > Now()
_COUNT = (
    update(Batch)
    .where(Batch.id == bindparam("batch"))
    .values(
        waiting=case((_IS_PAUSED, Batch.waiting)), stalls=case((_IS_PAUSED, Batch.stalls), else_=0)
    )
)
_COUNT_DONE = _COUNT.values(done=Batch.done + 1)
_COUNT_FAILED = _COUNT.values(failed=Batch.failed + 1)
_FINISH_AND_COUNT = _COUNT_DONE.where(_FINISH.returning(Job.position).cte().select().exists())


def claim(connection: Connection, key: JobKey, worker: str, lease_s: float) -> Claim | None:
    """None if the job was cancelled, or this is a second message about it."""
    given = {"batch": key.batch_id, "at": key.position, "claimant": worker, "lease_s": lease_s}
    claimed = connection.execute(_CLAIM, given).first()
    return Claim(key.batch_id, key.position, *claimed) if claimed else None


def renew(session: Session, claim: Claim, lease_s: float, silent: RemoteCall | None = None) -> bool:
    """Extend the lease, and note the call that the job has been waiting on, if any."""
    return _fenced(
        session,
        claim,
        due_at=Now() + lease_s,
        silent_model=storable(silent.callee) if silent else None,
        silent_since=Now() - silent.age_s if silent else None,
    )


def note_step(session: Session, claim: Claim, step: Step) -> None:
    _fenced(session, claim, step=step._asdict())


def commit(connection: Connection, claim: Claim) -> bool:
    """Make this attempt's staged files the job's result. If False, they must not be published."""
    return _changes(connection, claim, _COMMIT)


def finish(connection: Connection, claim: Claim) -> None:
    if connection.dialect.name == "postgresql":
        _changes(connection, claim, _FINISH_AND_COUNT)
    elif _changes(connection, claim, _FINISH):
        _changes(connection, claim, _COUNT_DONE)


def advance(session: Session, claim: Claim, following: NextStage) -> None:
    """Finish the closing job of one stage, and begin the next."""
    take_control(session)
    if _fenced(session, claim, state=JobState.done, error=None):
        stages.advance(session, _locked_batch(session, claim), following)


def close(session: Session, claim: Claim, result: dict[str, Any]) -> None:
    """Finish the closing job, and with it the batch."""
    take_control(session)
    if not _fenced(session, claim, state=JobState.done, error=None):
        return
    batch = _locked_batch(session, claim)
    batch.result = result
    if batch.ending_as is None and batch.failed and not batch.done:
        first_error = next(iter(failures(session, batch.id, limit=1).values()))
        batch.error = f"nothing succeeded; the first failure was: {first_error}"
        batch.ending_as = Status.failed
    _end(batch, batch.ending_as or Status.succeeded)


def fail(session: Session, claim: Claim, error: object) -> None:
    """Give the job up. The rest of its batch goes on."""
    if claim.position != CLOSING:
        if _fenced(session, claim, state=JobState.failed, error=storable(error), finished_at=Now()):
            _changes(session.connection(), claim, _COUNT_FAILED)
        return
    take_control(session)
    if _fenced(session, claim, state=JobState.failed, error=storable(error)):
        batch = _locked_batch(session, claim)
        batch.error = batch.error or f"the results could not be written: {storable(error)}"
        _end(batch, batch.ending_as or Status.failed)


def spend_attempt(session: Session, claim: Claim, error: object, settings: ClusterSettings) -> None:
    """Try again after a while, unless that was the last attempt."""
    # What has been committed gets one more, which only has to publish it.
    if claim.attempts_used >= settings.max_attempts + (claim.committed_attempt is not None):
        fail(session, claim, f"{error} (attempt {claim.attempts_used}, the last)")
        return
    delay_s = _pause_s(claim.attempts_used, settings.lease_s / 2) * random.uniform(0.5, 1)
    _fenced(session, claim, state=JobState.pending, due_at=Now() + delay_s, error=storable(error))


def release(session: Session, claim: Claim, delay_s: float = 0) -> bool:
    """Hand the job back, and the attempt with it."""
    return _fenced(
        session,
        claim,
        state=JobState.pending,
        due_at=Now() + delay_s,
        attempts_used=Job.attempts_used - 1,
    )


def wait(
    session: Session,
    claim: Claim,
    reason: object,
    settings: ClusterSettings,
    at_least_s: float = 0,
) -> None:
    """Hand the job back and pause its batch, for longer each time."""
    if release(session, claim, _pause_s(claim.attempt, settings.lease_s / 2)):
        _stall(session, claim, reason, settings.lease_s / 2, at_least_s)


def refuse(
    session: Session, claim: Claim, reason: object, settings: ClusterSettings, *, patient: bool
) -> bool:
    """Hand back a job that this worker cannot do, and return whether another worker can.

    If none can, the batch pauses, and in the end fails with this reason: within seconds, or if
    `patient` within minutes.
    """
    take_control(session)
    if _advances_elsewhere(session, claim, settings):
        return release(session, claim)
    # Any worker may get each try, so a sound one among several needs more tries to be met.
    workers = min(max(len(live_workers(session)), 1), MAX_WORKERS_TRIED)
    stalls = session.scalar(select(Batch.stalls).where(Batch.id == claim.batch_id)) or 0
    if stalls + 1 >= (STALLS_AWAITING_MODELS if patient else STALLS_PER_WORKER * workers):
        give_up(session, claim, reason)
    elif release(session, claim):
        longest_s = settings.lease_s / 2 if patient else LONGEST_PAUSE_BEFORE_FAILING_S
        _stall(session, claim, reason, longest_s)
    return False


def give_up(session: Session, claim: Claim, reason: object) -> None:
    """End the whole batch as failed, with this reason."""
    take_control(session)
    if claim.position == CLOSING:
        fail(session, claim, reason)
    elif release(session, claim):
        batches.stop(
            session, session.get_one(Batch, claim.batch_id), Status.failed, storable(reason)
        )


def reap(session: Session, settings: ClusterSettings) -> list[Claim]:
    """Take back the jobs whose leases have run out."""
    take_control(session)
    expired = session.execute(
        select(Job.batch_id, Job.position, *_CLAIMED)
        .where(Job.state == JobState.running, Job.due_at < Now())
        .with_for_update(skip_locked=True)
    )
    claims = [Claim(*row) for row in expired]
    for lost in claims:
        spend_attempt(session, lost, "its worker died, froze or ran out of time", settings)
    return claims


def failures(session: Session, batch_id: str, limit: int | None = None) -> dict[int, str]:
    """Why each failed position failed."""
    failed = (Job.state == JobState.failed, Job.batch_id == batch_id, Job.position != CLOSING)
    rows = select(Job.position, Job.error).where(*failed).order_by(Job.position).limit(limit)
    return {position: error or "" for position, error in session.execute(rows)}


def _fenced(session: Session, claim: Claim, **values: Any) -> bool:
    return _changes(session.connection(), claim, _FENCED.values(values))


def _changes(connection: Connection, claim: Claim, statement: Update) -> bool:
    given = {"batch": claim.batch_id, "at": claim.position, "claimed": claim.attempt}
    return connection.execute(statement, given).rowcount == 1


def _advances_elsewhere(session: Session, claim: Claim, settings: ClusterSettings) -> bool:
    """That another job is running shows little: it may be about to be refused too."""
    own, lately = Job.batch_id == claim.batch_id, Now() - settings.lease_s
    running = exists().where(Job.state == JobState.running, own, Job.position != claim.position)
    finished_lately = exists().where(own, Job.finished_at > lately)
    return session.scalars(
        select(running & (finished_lately | running.where(Job.started_at < lately)))
    ).one()


def _stall(
    session: Session, claim: Claim, reason: object, longest_s: float, at_least_s: float = 0
) -> None:
    batch, now_s = _locked_batch(session, claim), now(session)
    batch.waiting = storable(reason)
    if batch.resume_at <= now_s:  # the jobs that were in flight together count as one stall
        batch.stalls += 1
        batch.resume_at = now_s + _pause_s(batch.stalls, longest_s)
    batch.resume_at = max(batch.resume_at, now_s + at_least_s)


def _pause_s(times: int, longest_s: float) -> float:
    return min(FIRST_PAUSE_S * 2.0 ** min(times - 1, 20), longest_s)


def _locked_batch(session: Session, claim: Claim) -> Batch:
    return session.get_one(Batch, claim.batch_id, with_for_update={"of": Batch, "key_share": True})


def _end(batch: Batch, status: Status) -> None:
    batch.status, batch.ending_as, batch.finished_at = status, None, Now()
    batch.waiting, batch.stalls, batch.resume_at = None, 0, 0
