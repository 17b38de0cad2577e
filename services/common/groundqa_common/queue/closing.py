"""Ending a batch: making its counts agree with the disk, and closing it when no worker does."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import case, select
from sqlalchemy.orm import Session

from groundqa_common.db.database import count, now, take_control
from groundqa_common.db.tables import ACTIVE, CLOSING, IN_FLIGHT, Batch, Job, JobState
from groundqa_common.queue import leases, stages
from groundqa_common.queue.backlog import closing_job
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.leases import Claim
from groundqa_common.queue.stages import change_positions
from groundqa_common.settings import ClusterSettings

REMOVED = "its files were removed each time that they were written"
MISSED_BEATS_OF_THE_DEAD = 2.5


def done_positions(session: Session, batch_id: str) -> Sequence[int]:
    done = (Job.state == JobState.done, Job.batch_id == batch_id, Job.position != CLOSING)
    return session.scalars(select(Job.position).where(*done)).all()


def cancelled_commits(session: Session, claim: Claim) -> dict[int, int]:
    """The committed attempt at each position of this stage that was cancelled before its end."""
    rows = select(Job.position, Job.committed_attempt).where(
        Job.state == JobState.cancelled,
        Job.batch_id == claim.batch_id,
        Job.committed_attempt > 0,
        Job.stage == claim.stage,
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
            "stage": stages.first_stage(batch),
        }
    change_positions(session, batch, found, state=JobState.done)
    change_positions(
        session, batch, missing, committed_attempt=None, finished_at=None, due_at=0, **undone
    )
    batch.done, batch.failed = (_count(session, batch, s) for s in (JobState.done, JobState.failed))
    if batch.ending_as or not _count(session, batch, JobState.pending):
        return True
    stages.enter(batch, stages.first_stage(batch))
    change_positions(session, batch, [CLOSING], state=JobState.cancelled)
    return False


def stopped_batches(session: Session) -> set[str]:
    """Those that were cancelled or have failed, and are not closed yet."""
    stopped = select(Batch.id).where(Batch.status.in_(ACTIVE), Batch.ending_as.is_not(None))
    return set(session.scalars(stopped))


def take_over(session: Session, batch_id: str, settings: ClusterSettings) -> JobKey | None:
    """Make a stopped batch's next job claimable, unless a live process is at one of its jobs."""
    take_control(session)
    batch = session.get(Batch, batch_id)
    if not (batch and batch.is_active and batch.ending_as):
        return None
    own = select(Job).where(Job.batch_id == batch_id).order_by(Job.position).with_for_update()
    # One statement locks them all: a job that was claimed between two would be seen by neither.
    in_flight = session.scalars(own.where(Job.state.in_(IN_FLIGHT))).all()
    renewed_since = now(session) - MISSED_BEATS_OF_THE_DEAD * settings.heartbeat_s
    running = (job for job in in_flight if job.state == JobState.running)
    if any(job.due_at - settings.lease_s > renewed_since for job in running):
        return None
    pending = own.where(Job.state == JobState.pending, Job.position != CLOSING).limit(1)
    job = (
        next((job for job in in_flight if job.position != CLOSING), None)
        or session.scalar(pending)
        or closing_job(session, batch)
    )
    job.state = JobState.dispatched
    session.add(job)
    return JobKey(batch_id, job.position)


def _count(session: Session, batch: Batch, state: JobState) -> int:
    return count(session, Job.state == state, Job.batch_id == batch.id, Job.position != CLOSING)
