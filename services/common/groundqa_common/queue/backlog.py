"""One batch as a round of dispatching sees it: its jobs in flight, and those that could start."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from groundqa_common.db.tables import CLOSING, Batch, Job, JobState, Status

# A job that has lost this many attempts may be what kills its workers. Such jobs run one at a
# time, so that the guilty one cannot use up the attempts of its neighbours.
SUSPECT_AFTER_ATTEMPTS = 2


class InFlight(NamedTuple):
    batch_id: str
    state: JobState
    attempts_used: int
    due_at: float
    started_at: float
    silent_since: float | None


class Backlog:
    """Earlier jobs are taken again before new ones, and the closing job comes last."""

    def __init__(
        self,
        session: Session,
        batch: Batch,
        has_pending: bool,
        in_flight: list[InFlight],
        window: int,
        now_s: float,
    ) -> None:
        self.batch = batch
        self.in_flight = in_flight
        self.running = [job for job in in_flight if job.state == JobState.running]
        self.jobs_out = len(in_flight)  # with those taken in this round
        self._now_s = now_s
        self._again: deque[Job] = deque()
        # After an outage, one job finds out whether it is over. It is a new one, or else the one
        # that has waited longest, so that a job that causes outages cannot hold up the others.
        self._most_out = 0 if batch.resume_at > now_s else 1 if batch.stalls else batch.total + 1
        if self.jobs_out >= self._most_out:
            return
        if has_pending and not (batch.stalls and self._new_jobs):
            due = (
                select(Job)
                .where(Job.state == JobState.pending, Job.batch_id == batch.id, Job.due_at <= now_s)
                .order_by(Job.due_at if batch.stalls else Job.position)
            )
            self._again = _one_suspect(session.scalars(due.limit(window)).all(), in_flight)
        if not (self._new_jobs or has_pending or in_flight):
            self._again.append(closing_job(session, batch))

    @property
    def jobs_ready(self) -> int:
        return max(0, min(self._most_out - self.jobs_out, len(self._again) + self._new_jobs))

    @property
    def _new_jobs(self) -> int:
        return 0 if self.batch.ending_as else self.batch.total - self.batch.cursor

    def take(self) -> Job:
        self.jobs_out += 1
        if self.batch.status == Status.queued:
            self.batch.status, self.batch.started_at = Status.running, self._now_s
        if self._again:
            return self._again.popleft()
        self.batch.cursor += 1
        return Job(batch_id=self.batch.id, position=self.batch.cursor - 1, stage=self.batch.stage)


def closing_job(session: Session, batch: Batch) -> Job:
    """The job that closes the batch or its stage, with all its attempts."""
    job = session.get(Job, (batch.id, CLOSING)) or Job(batch_id=batch.id, position=CLOSING)
    job.attempts_used, job.stage = 0, batch.stage
    return job


def _one_suspect(due: Sequence[Job], in_flight: list[InFlight]) -> deque[Job]:
    # A running job's count includes the attempt that it is on.
    has_suspect = any(
        job.attempts_used - (job.state == JobState.running) >= SUSPECT_AFTER_ATTEMPTS
        for job in in_flight
    )
    allowed: deque[Job] = deque()
    for job in due:
        is_suspect = job.attempts_used >= SUSPECT_AFTER_ATTEMPTS
        if not (is_suspect and has_suspect):
            allowed.append(job)
            has_suspect |= is_suspect
    return allowed
