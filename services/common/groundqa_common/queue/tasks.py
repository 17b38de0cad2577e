"""Tasks: long work that is one job, such as a merge, an upload, a deletion or planning.

A task is a batch with no job but the closing one, so it has a lease, attempts and a fair share
like any other. Most need no model, and so run in the remote pool, or in the API if no worker takes
them. One that needs the vision models waits for a slot of the compute pool.
"""

import re
import secrets
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel
from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session, aliased

from groundqa.errors import GroundQAError
from groundqa.perception.protocol import Perception
from groundqa.steps import Abandoned
from groundqa_common.db.database import Database, count, now, storable, take_control
from groundqa_common.db.tables import ACTIVE, Batch, Job, JobState, Pool, Status, User
from groundqa_common.errors import LimitReached, NotFound
from groundqa_common.queue import batches, leases
from groundqa_common.queue.leases import Claim
from groundqa_common.queue.work import WorkKinds
from groundqa_common.settings import ClusterSettings

MAX_ACTIVE_BUILDS = 32  # for each user


class TaskKind(StrEnum):
    merge = "merge"
    dataset_upload = "dataset_upload"
    recording_upload = "recording_upload"
    indexing = "indexing"
    relabelling = "relabelling"
    deletion = "deletion"
    run_planning = "run_planning"
    name_finding = "name_finding"
    name_preview = "name_preview"
    evaluation_planning = "evaluation_planning"


IS_TASK = Batch.kind.in_([kind.value for kind in TaskKind])
IS_ACTIVE_TASK = IS_TASK & Batch.status.in_(ACTIVE)
BUILDS_A_DATASET = Batch.kind.in_([TaskKind.merge.value, TaskKind.dataset_upload.value])
_BUILDS = BUILDS_A_DATASET | (Batch.kind == TaskKind.recording_upload.value)


@dataclass(frozen=True)
class Attempt:
    """One try at a task. It may lose its lease at any moment, and another try may begin."""

    settings: ClusterSettings
    database: Database
    batch: Batch
    claim: Claim
    perception: Callable[[], Perception]  # only for a task of the compute pool

    @property
    def is_repeat(self) -> bool:
        return self.claim.attempt > 1

    @contextmanager
    def fenced(self) -> Iterator[Session]:
        """Open a transaction, or raise `Abandoned` if the task was cancelled or given to another.

        Files are renamed after this, under their area's lock, which no later attempt can pass.
        """
        with self.database.write() as session:
            take_control(session)
            if not leases.renew(session, self.claim, self.settings.lease_s):
                raise Abandoned
            yield session

    def check_is_held(self) -> None:
        with self.fenced():
            pass


class Task(BaseModel):
    """A subclass's fields are all that a worker needs, and are stored as the batch's payload."""

    kind: ClassVar[TaskKind]
    pool: ClassVar[Pool] = Pool.remote

    @abstractmethod
    def run(self, attempt: Attempt) -> None:
        """Do the work, or what a killed attempt left of it, and report it through `steps`.

        An `Outage` or `BeingWritten` makes it wait, another `GroundQAError` fails it, and anything
        else uses an attempt.
        """

    @classmethod
    def of(cls, batch: Batch, _: ClusterSettings) -> Self:
        return cls.model_validate(batch.payload)


def work_kinds(*classes: type[Task]) -> WorkKinds:
    return {task.kind: task.of for task in classes}


def submit(
    session: Session,
    user: User,
    task: Task,
    *,
    output: Path | None = None,
    dataset_id: str | None = None,
) -> Batch:
    """Queue a task. Nothing else may write to `output` until it has ended."""
    take_control(session)
    batch = Batch(
        id=secrets.token_hex(8),
        kind=task.kind.value,
        pool=task.pool,
        user=session.get_one(User, user.id),
        dataset_id=dataset_id,
        output=str(output or ""),
        payload=task.model_dump(mode="json"),
        total=0,
        created_at=now(session),
    )
    session.add(batch)
    session.flush()
    return batch


def submit_planning(session: Session, parent: Batch, task: Task) -> None:
    """Hold back a batch that was just submitted, until this task has planned its jobs."""
    parent.planned = False
    submit(session, parent.user, task).parent_id = parent.id


def check_may_build(session: Session, user: User) -> None:
    if count(session, Batch.user_id == user.id, IS_ACTIVE_TASK, _BUILDS) >= MAX_ACTIVE_BUILDS:
        raise LimitReached(
            f"you already have {MAX_ACTIVE_BUILDS} merges and uploads under way; "
            "wait for one to end"
        )


def get_own(session: Session, user: User, task_id: str) -> Batch:
    if re.fullmatch("[0-9a-f]{16}", task_id):
        task = latest(session, Batch.id == task_id)
        if task and (user.is_admin or task.user_id == user.id):
            return task
    raise NotFound(f"you have no task with the id {task_id[:40]!r}")


def latest(session: Session, *conditions: ColumnElement[bool]) -> Batch | None:
    wanted = select(Batch).where(IS_TASK, *conditions).order_by(Batch.created_at.desc())
    return session.scalar(wanted.limit(1))


def planning_of(session: Session, batch: Batch) -> Batch | None:
    """Return the task that plans a run or an evaluation, unless it has been planned."""
    return None if batch.planned else latest(session, Batch.parent_id == batch.id)


def active(session: Session, *conditions: ColumnElement[bool]) -> Sequence[Batch]:
    wanted = select(Batch).where(IS_ACTIVE_TASK, *conditions).order_by(Batch.created_at)
    return session.scalars(wanted).all()


def cancel(session: Session, task: Batch) -> None:
    """End a task at once. Its attempt notices at its next heartbeat, and removes its draft."""
    session.execute(update(Job).where(Job.batch_id == task.id).values(state=JobState.cancelled))
    task.status, task.finished_at, task.waiting = Status.cancelled, now(session), None


def refuse(session: Session, claim: Claim, error: GroundQAError) -> None:
    """Fail a task, and keep what a request that waits for it needs to raise the same error."""
    take_control(session)
    if leases.renew(session, claim, lease_s=0):
        kinds = [kind.__name__ for kind in type(error).__mro__]
        leases.close(session, claim, {"errors": kinds, "code": error.code, "field": error.field})
        task = session.get_one(Batch, claim.batch_id)
        task.status, task.error = Status.failed, storable(error)
        settle_planning(session)


def settle_planning(session: Session) -> None:
    """Cancel the planning of what was stopped, and fail what could not be planned."""
    take_control(session)
    other = aliased(Batch)
    is_wanted = exists().where(other.id == Batch.parent_id, other.status.in_(ACTIVE))
    for task in active(session, Batch.parent_id.is_not(None), ~is_wanted):
        cancel(session, task)
    has_planner = exists().where(other.parent_id == Batch.id, other.status.in_(ACTIVE))
    stranded = select(Batch).where(Batch.status.in_(ACTIVE), ~Batch.planned, ~has_planner)
    for batch in session.scalars(stranded).all():
        planning = planning_of(session, batch)
        batches.stop(session, batch, Status.failed, planning.error if planning else None)


def withdraw(session: Session, batch: Batch) -> None:
    """Forget a batch whose planning has failed, unless another request already has."""
    settle_planning(session)
    if stored := session.get(Batch, batch.id):
        batches.delete(session, stored)


def unplanned_parent(session: Session, attempt: Attempt) -> Batch:
    """Return what the task plans, or raise `Abandoned` if that no longer awaits a plan."""
    parent = session.get(Batch, attempt.batch.parent_id)
    if not parent or parent.planned or not parent.is_active:
        raise Abandoned
    return parent


def hand_on(session: Session, attempt: Attempt, task: Task) -> None:
    """End a planning task, and leave the rest of the planning to another."""
    submit_planning(session, unplanned_parent(session, attempt), task)
    leases.close(session, attempt.claim, {})


def record_plan(session: Session, attempt: Attempt, plan: BaseModel, jobs: int) -> Batch:
    """Give the parent its jobs, end the task, and return the parent."""
    parent = unplanned_parent(session, attempt)
    parent.payload, parent.total, parent.planned = plan.model_dump(mode="json"), jobs, True
    leases.close(session, attempt.claim, {})
    return parent
