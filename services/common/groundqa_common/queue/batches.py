"""What users do with batches: submit, find, stop, retry and delete them.

Job rows are always changed before their batch's row, here and in `leases`, so that no two
transactions wait for each other.
"""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, exists, select, true, update
from sqlalchemy.orm import Session

from groundqa.errors import InputError
from groundqa.generation.progress import Stage
from groundqa_common.db.database import count, newest_first, now, take_control
from groundqa_common.db.tables import (
    ACTIVE,
    CLOSING,
    IN_FLIGHT,
    Batch,
    Dataset,
    Job,
    JobState,
    Pool,
    Status,
    User,
)
from groundqa_common.errors import Conflict, Forbidden, LimitReached, NotFound
from groundqa_common.queue import stages
from groundqa_common.queue.runs import RUN

# What puts a job back in the queue with all its attempts.
AFRESH = {"state": JobState.pending, "attempts_used": 0, "due_at": 0, "finished_at": None}
_UNFINISHED = (JobState.pending, *IN_FLIGHT)
_ID = re.compile(r"[0-9a-f]{16}")


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_sha256: str

    @classmethod
    def of(cls, key: str | None, request: BaseModel) -> "Idempotency | None":
        content = request.model_dump_json(exclude_defaults=True).encode()
        return cls(key, hashlib.sha256(content).hexdigest()) if key else None


def submit(
    session: Session,
    user: User,
    kind: str,
    *,
    payload: dict[str, Any],
    total: int,
    output: Path,
    max_active: int,
    idempotency: Idempotency | None = None,
    dataset_id: str | None = None,
    pool: Pool = Pool.compute,
    stage: Stage | None = None,
) -> Batch:
    """Queue `total` jobs. Their rows are made later, as they are dispatched."""
    take_control(session)
    if earlier := submitted_before(session, user, idempotency):
        return earlier
    if count(session, User.id == user.id, User.removed_at.is_not(None)):
        raise Forbidden(f"{user.name} has just been removed; ask an admin")
    check_may_start(session, user, kind, str(output), max_active)
    batch = Batch(
        id=secrets.token_hex(8),
        kind=kind,
        pool=pool,
        stage=stage,
        user=session.get_one(User, user.id),
        dataset_id=dataset_id,
        output=str(output),
        payload=payload,
        total=total,
        idempotency_key=idempotency and idempotency.key,
        request_sha256=idempotency and idempotency.request_sha256,
        created_at=now(session),
    )
    session.add(batch)
    session.flush()
    return batch


def submitted_before(session: Session, user: User, idempotency: Idempotency | None) -> Batch | None:
    if idempotency is None:
        return None
    earlier = session.scalar(
        select(Batch).where(Batch.user_id == user.id, Batch.idempotency_key == idempotency.key)
    )
    if earlier and earlier.request_sha256 != idempotency.request_sha256:
        raise InputError("this Idempotency-Key was used for another request; choose a new key")
    return earlier


def get_visible(session: Session, user: User, kind: str, batch_id: str) -> Batch:
    wanted = select(Batch).where(Batch.id == batch_id, Batch.kind == kind, _visible_to(user))
    if _ID.fullmatch(batch_id) and (batch := session.scalar(wanted)):
        return batch
    raise NotFound(f"you have no {kind} with the id {batch_id[:40]!r}")


def get_controlled(session: Session, user: User, kind: str, batch_id: str) -> Batch:
    """The batch, for a change by its owner or an admin."""
    take_control(session)
    batch = get_visible(session, user, kind, batch_id)
    if not user.is_admin and batch.user_id != user.id:
        raise Forbidden(f"only {batch.user.name} or an admin can change this {kind}")
    return batch


def list_visible(
    session: Session, user: User, kind: str, *, status: Status | None, offset: int, limit: int
) -> tuple[Sequence[Batch], int]:
    """One page, newest first, and how many there are in all."""
    chosen = Batch.status == status if status else true()
    wanted = (Batch.kind == kind) & _visible_to(user) & chosen
    return newest_first(session, Batch, wanted, offset, limit)


def stop(session: Session, batch: Batch, status: Status, error: str | None = None) -> None:
    """Drop the jobs that are not finished. A batch that had started is still closed.

    A cancel spares the jobs that only write out what was observed. A failure drops those too.
    """
    if batch.status == status:
        return
    if not batch.is_active:
        raise Conflict(f"this {batch.kind} has already {batch.status}; there is nothing to stop")
    if status == Status.failed or not stages.goes_on_when_stopped(batch):
        change_jobs(session, batch, _UNFINISHED, state=JobState.cancelled)
    session.refresh(batch, with_for_update={"of": Batch, "key_share": True})
    batch.error = batch.error or error
    batch.waiting, batch.stalls, batch.resume_at = None, 0, 0
    if batch.status == Status.queued:
        batch.status, batch.finished_at = status, now(session)
    else:
        batch.ending_as = batch.ending_as or status


def pause_all(session: Session, user: User, reason: object, for_s: float) -> None:
    """Start no more of the user's jobs for a while. What has none left to start is still closed.

    A run that was stopped cannot wait, so it drops the frames that it has yet to write out.
    """
    take_control(session)
    is_writing_out = exists().where(
        Job.state.in_(_UNFINISHED), Job.batch_id == Batch.id, Job.position != CLOSING
    )
    stopped = select(Batch).where(Batch.user_id == user.id, Batch.ending_as.is_not(None))
    for batch in session.scalars(stopped.where(is_writing_out)).all():
        stop(session, batch, Status.failed, str(reason))
    until_s = now(session) + for_s
    session.execute(
        update(Batch)
        .where(Batch.user_id == user.id, Batch.status.in_(ACTIVE), Batch.ending_as.is_(None))
        .where(Batch.done + Batch.failed < Batch.total, Batch.resume_at < until_s)
        .values(waiting=str(reason), resume_at=until_s),
        execution_options={"synchronize_session": False},
    )


def owners_of_active(session: Session) -> Sequence[User]:
    owners = select(Batch.user_id).where(Batch.status.in_(ACTIVE))
    return session.scalars(select(User).where(User.id.in_(owners))).all()


def check_retryable(batch: Batch) -> None:
    _check_not_writing_out(batch)
    if batch.is_active:
        raise Conflict(f"this {batch.kind} is still {batch.status}; retry it once it has ended")
    if not batch.planned:
        raise Conflict(f"this {batch.kind} ended before it was planned; submit it again")
    if batch.status == Status.succeeded and not batch.failed:
        raise Conflict(f"nothing in this {batch.kind} failed, so there is nothing to retry")


def retry(session: Session, batch: Batch, max_active: int) -> None:
    """Queue the jobs that failed or never ran, with all their attempts."""
    check_retryable(batch)
    check_may_start(session, batch.user, batch.kind, batch.output, max_active)
    stages.enter(batch, stages.first_stage(batch))
    unfinished = (JobState.failed, JobState.cancelled)
    change_jobs(session, batch, unfinished, **AFRESH, stage=batch.stage, error=None)
    batch.status, batch.failed, batch.earlier_s = Status.queued, 0, batch.took_s
    batch.error = batch.result = batch.started_at = batch.finished_at = None


def retry_all(session: Session, batch: Batch, max_active: int, *, has_gaps: bool) -> None:
    """Queue every job again, for work in which a job that is done may still hold a failure."""
    if batch.status == Status.succeeded and has_gaps:
        batch.status = Status.failed
    retry(session, batch, max_active)
    change_jobs(session, batch, [JobState.done], **AFRESH, committed_attempt=None)
    batch.done = 0


def change_jobs(session: Session, batch: Batch, states: Sequence[JobState], **values: Any) -> None:
    """Change the jobs that are in these states, but never the closing job."""
    session.execute(
        update(Job)
        .where(Job.state.in_(states), Job.batch_id == batch.id, Job.position != CLOSING)
        .values(values),
        execution_options={"synchronize_session": False},
    )


def delete(session: Session, batch: Batch) -> bool:
    """Forget a batch that has ended. Returns whether it was the last to use its output."""
    _check_not_writing_out(batch)
    if batch.is_active:
        raise Conflict(f"this {batch.kind} is still {batch.status}; cancel it first")
    session.delete(batch)
    return count(session, Batch.output == batch.output) == 0


def active_of_kind(session: Session, kind: str) -> Sequence[Batch]:
    return session.scalars(select(Batch).where(Batch.kind == kind, Batch.status.in_(ACTIVE))).all()


def check_not_being_written(session: Session, output: str) -> None:
    writer = session.scalar(select(Batch).where(Batch.output == output, Batch.status.in_(ACTIVE)))
    if writer:
        _check_not_writing_out(writer)
        raise Conflict(
            f"{writer.kind} {writer.id} is writing to {Path(output).name}; "
            "wait for it, or cancel it"
        )


def check_may_start(session: Session, user: User, kind: str, output: str, max_active: int) -> None:
    check_not_being_written(session, output)
    active = count(session, Batch.user_id == user.id, Batch.kind == kind, Batch.status.in_(ACTIVE))
    if active >= max_active:
        raise LimitReached(
            f"{user.name} is at the limit of {max_active} active {kind}s; "
            "wait for one to end, or cancel one"
        )


def _check_not_writing_out(batch: Batch) -> None:
    if batch.ending_as:
        raise Conflict(
            f"{batch.kind} {batch.id} has stopped, and is writing out what it finished; "
            "try again when that is done"
        )


def _visible_to(user: User) -> ColumnElement[bool]:
    shared = (Batch.kind == RUN) & Batch.dataset_id.in_(select(Dataset.id).where(Dataset.shared))
    return true() if user.is_admin else (Batch.user_id == user.id) | shared
