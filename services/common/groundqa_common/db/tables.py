"""The tables. Times are seconds since 1970 on the database's clock, so hosts need not agree."""

from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, Double, Enum, ForeignKey, Index, MetaData, Text, UniqueConstraint, true
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from groundqa.generation.progress import Stage

CLOSING = -1  # the position of the job that runs after all the others


class UserRole(StrEnum):
    admin = "admin"
    member = "member"


class Status(StrEnum):
    queued = "queued"
    running = "running"
    succeeded = "succeeded"
    failed = "failed"
    cancelled = "cancelled"


class JobState(StrEnum):
    pending = "pending"
    dispatched = "dispatched"
    running = "running"
    done = "done"
    failed = "failed"
    cancelled = "cancelled"


class Pool(StrEnum):
    """Slots come in two kinds, so that waiting for someone's endpoint never idles a GPU."""

    compute = "compute"  # frames, and models that the worker runs itself
    remote = "remote"  # jobs that need no model of their own: endpoints' requests, and tasks


ACTIVE = (Status.queued, Status.running)
IN_FLIGHT = (JobState.dispatched, JobState.running)


class Base(DeclarativeBase):
    # Later migrations can only alter a constraint that has a name.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        dict[str, Any]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=16),
    }


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[UserRole]
    weight: Mapped[float]
    quota_mb: Mapped[int | None]  # None for the server's default, and 0 for no limit
    removed_at: Mapped[float | None]  # the row stays, since it owns what they made

    @property
    def is_admin(self) -> bool:
        return self.role == UserRole.admin


class Token(Base):
    __tablename__ = "tokens"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    created_at: Mapped[float]


class Dataset(Base):
    """A folder of cases. Sharing it shares its runs, and ranks everyone's evaluations together."""

    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    name: Mapped[str]
    path: Mapped[str | None] = mapped_column(unique=True)  # None once it is deleted
    shared: Mapped[bool] = mapped_column(default=False)
    created_by: Mapped[str | None]  # the run that made the folder, until another one writes to it
    created_at: Mapped[float]


class Batch(Base):
    __tablename__ = "batches"
    __table_args__ = (UniqueConstraint("user_id", "idempotency_key"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    pool: Mapped[Pool] = mapped_column(server_default=Pool.compute)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    user: Mapped[User] = relationship(lazy="joined", innerjoin=True)
    # The dataset that a run writes, or that an evaluation reads.
    dataset_id: Mapped[str | None] = mapped_column(ForeignKey("datasets.id"), index=True)
    output: Mapped[str] = mapped_column(index=True)  # the folder; one active batch writes to it
    payload: Mapped[dict[str, Any]]
    result: Mapped[dict[str, Any] | None]
    idempotency_key: Mapped[str | None]
    request_sha256: Mapped[str | None]
    # A batch has no jobs until a task, whose parent it is, has planned them.
    planned: Mapped[bool] = mapped_column(server_default=true())
    parent_id: Mapped[str | None] = mapped_column(index=True)

    status: Mapped[Status] = mapped_column(default=Status.queued, index=True)
    ending_as: Mapped[Status | None]  # set when it is stopped early, until it has been closed
    error: Mapped[str | None]

    # Counters, so that neither submitting nor polling grows with the number of jobs.
    total: Mapped[int]
    cursor: Mapped[int] = mapped_column(default=0)  # positions from here on have no row yet
    done: Mapped[int] = mapped_column(default=0)
    failed: Mapped[int] = mapped_column(default=0)
    stage: Mapped[Stage | None]  # of a run. `done` counts the jobs that are through it
    done_by_stage: Mapped[dict[str, Any] | None]  # `done`, as it was on leaving each stage

    waiting: Mapped[str | None]
    stalls: Mapped[int] = mapped_column(default=0)  # pauses since a job last finished
    resume_at: Mapped[float] = mapped_column(default=0)

    created_at: Mapped[float]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]
    earlier_s: Mapped[float] = mapped_column(server_default="0")  # at work, before its last retry

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def took_s(self) -> float:
        """The time at work of every try that has ended."""
        if self.started_at and self.finished_at:
            return self.earlier_s + self.finished_at - self.started_at
        return self.earlier_s


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "state", "batch_id", "position"),
        Index(None, "batch_id", "finished_at"),
    )

    batch_id: Mapped[str] = mapped_column(
        ForeignKey("batches.id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    stage: Mapped[Stage | None]  # which of a run's stages the state is of
    state: Mapped[JobState]
    attempt: Mapped[int] = mapped_column(default=0)  # the fence: it rises with every claim
    attempts_used: Mapped[int] = mapped_column(default=0)  # waiting hands an attempt back
    committed_attempt: Mapped[int | None]  # whose staged files are to be published
    # Pending: not to be sent before. Dispatched: to be sent again at. Running: the lease's end.
    due_at: Mapped[float] = mapped_column(default=0)
    worker: Mapped[str | None]
    silent_model: Mapped[str | None]  # what a running job has waited a long time for
    silent_since: Mapped[float | None]
    step: Mapped[dict[str, Any] | None]  # how far a task has come
    error: Mapped[str | None]
    started_at: Mapped[float | None]
    finished_at: Mapped[float | None]


class Process(Base):
    """A scheduler or one slot of a worker, for as long as it keeps saying that it is alive."""

    __tablename__ = "processes"

    name: Mapped[str] = mapped_column(primary_key=True)
    worker: Mapped[str | None]  # None for a scheduler
    pool: Mapped[Pool] = mapped_column(server_default=Pool.compute)
    problem: Mapped[str | None]
    expires_at: Mapped[float]
