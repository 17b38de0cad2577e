"""Ending a batch: making its counts agree with the disk, and closing it when no worker does."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, case, select, update
from sqlalchemy.orm import Session

from groundqa_common.db.database import count, now, take_control
from groundqa_common.db.tables import ACTIVE, CLOSING, Batch, Job, JobState
from groundqa_common.queue import leases
from groundqa_common.queue.backlog import closing_job
from groundqa_common.queue.leases import Claim
from groundqa_common.settings import ClusterSettings

REMOVED = "its files were removed each time that they were written"
MISSED_BEATS_OF_THE_DEAD = 2.5


def done_positions(session: Session, batch_id: str) -> Sequence[int]:
    done = (Job.state == JobState.done, Job.batch_id == batch_id, Job.position != CLOSING)
    return session.scalars(select(Job.position).where(*done)).all()


def cancelled_commits(session: Session, batch_id: str) -> dict[int, int]:
    """The committed attempt at each position that was cancelled before it could finish."""
    rows = select(Job.position, Job.committed_attempt).where(
        Job.state == JobState.cancelled, Job.batch_id == batch_id, Job.committed_attempt > 0
    )
    return {position: attempt or 0 for position, attempt in session.execute(rows)}


def recount(
    session: Session,
    claim: Claim,
    found: Sequence[int],
    missing: Sequence[int],
    settings: ClusterSettings,
) -> bool:
    """Count results that were found as done, and have missing ones made again.

    Returns whether the batch can be closed now. If not, it gets another closing job later.
    """
    take_control(session)
    if not leases.renew(session, claim, settings.lease_s):
        return False
    batch = session.get_one(Batch, claim.batch_id)
    undone: dict[str, Any] = {"state": JobState.cancelled}
    if not batch.ending_as:
        is_spent = Job.attempts_used >= settings.max_attempts
        undone = {
            "state": case((is_spent, JobState.failed), else_=JobState.pending),
            "error": case((is_spent, REMOVED)),
        }
    _change(session, batch, found, state=JobState.done)
    _change(session, batch, missing, committed_attempt=None, finished_at=None, due_at=0, **undone)
    batch.done, batch.failed = (_count(session, batch, s) for s in (JobState.done, JobState.failed))
    if batch.ending_as or not _count(session, batch, JobState.pending):
        return True
    _change(session, batch, [CLOSING], state=JobState.cancelled)
    return False


def stopped_batches(session: Session) -> set[str]:
    """Those that were cancelled or have failed, and are not closed yet."""
    stopped = select(Batch.id).where(Batch.status.in_(ACTIVE), Batch.ending_as.is_not(None))
    return set(session.scalars(stopped))


def take_over(session: Session, batch_id: str, settings: ClusterSettings) -> bool:
    """Make a stopped batch's closing job claimable, unless a live process is at it."""
    take_control(session)
    job = session.get(Job, (batch_id, CLOSING), with_for_update=True)
    if batch_id not in stopped_batches(session):
        return False
    if job and job.state == JobState.running:
        unrenewed_s = now(session) - (job.due_at - settings.lease_s)
        if unrenewed_s < MISSED_BEATS_OF_THE_DEAD * settings.heartbeat_s:
            return False
    job = closing_job(session, batch_id)
    job.state = JobState.dispatched
    session.add(job)
    return True


def _change(session: Session, batch: Batch, positions: Sequence[int], **values: Any) -> None:
    if positions:
        one = update(Job).where(Job.batch_id == batch.id, Job.position == bindparam("at"))
        session.connection().execute(one.values(values), [{"at": at} for at in positions])


def _count(session: Session, batch: Batch, state: JobState) -> int:
    return count(session, Job.state == state, Job.batch_id == batch.id, Job.position != CLOSING)
