"""What a kind of work must provide to run under leases and fair share."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from groundqa.errors import ModelMismatch
from groundqa.generation.progress import Stage
from groundqa_common.db.tables import Batch
from groundqa_common.settings import ClusterSettings

if TYPE_CHECKING:
    from groundqa_common.queue.tasks import Task

_Plan = TypeVar("_Plan", bound=BaseModel)


class NextStage(NamedTuple):
    stage: Stage
    skipped: set[int]  # the positions that an earlier batch has taken through it


class Work(Protocol):
    """One batch, or one stage of it, as a worker slot sees it. A slot keeps it for later jobs.

    What a method raises decides what happens next:

    - `FrameError`: this job has failed, and the others go on.
    - `Outage`, or a full disk: the batch waits. No attempt is used.
    - `InputError`: the job is left to other workers. If none can do it, the batch fails.
    - `ModelMismatch`: the same, but the batch first waits some minutes for the right worker.
    - `PlanOutdated`: the batch fails at once.
    - Anything else uses an attempt.

    `attempt` is a label that no other attempt at that position has. A worker that has lost its
    lease may still be in any of these methods.
    """

    def is_done(self, position: int) -> bool:
        """Whether the result is already published, by this batch or an earlier one."""

    def stage(self, position: int, attempt: str) -> None:
        """Do the job, and keep the result durably where only this attempt writes."""

    def publish(self, position: int, attempt: str) -> bool:
        """Make a committed attempt's result public, and return `is_done`. Safe to repeat."""

    def discard(self, position: int, attempt: str) -> None:
        """Remove whatever this attempt staged."""

    def missing(self, positions: Sequence[int]) -> list[int]:
        """Those of these finished positions whose results are gone or damaged."""

    def close(self, failures: Mapping[int, str]) -> dict[str, Any] | NextStage:
        """Gather what is published, also after a cancel.

        Returns the batch's result, as JSON, or the stage that its finished jobs go on to.
        """


# By a batch's kind, or by its stage if it has stages.
WorkKinds = Mapping[str, Callable[[Batch, ClusterSettings], "Work | Task"]]


def read_plan(kind: type[_Plan], batch: Batch) -> _Plan:
    """The batch's plan. One that this release cannot read is left to other workers."""
    try:
        return kind.model_validate(batch.payload)
    except ValidationError:
        raise ModelMismatch("this work was planned by another release of GroundQA") from None
