"""Batches that evaluate a model on a dataset."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import ColumnElement, select, true
from sqlalchemy.orm import Session

from groundqa.scoring.store import DatasetRecord, Setup
from groundqa_common.db.database import newest_first
from groundqa_common.db.tables import Batch, Dataset, Status, User
from groundqa_common.errors import Conflict
from groundqa_common.queue import batches

EVALUATION = "evaluation"  # their kind. The payload is an EvaluationPlan, and the result a Summary.

_RUN_ID = Batch.payload["run_id"].as_string()


class EvaluationPlan(BaseModel):
    run_id: str  # the run or the dataset that the request named
    dataset: Path
    split: str | None
    setup: Setup
    source: str  # as `Answerer.source` was at submission
    # These are known once it is planned.
    case_count: int = 0
    chunk_cases: int = 0
    questions_sha256: str = ""
    cases: DatasetRecord | None = None  # None too if an earlier release planned it


def list_own(
    session: Session, user: User, of: str | None, offset: int, limit: int
) -> tuple[Sequence[Batch], int]:
    """One page, newest first, and how many there are in all. `of` is a run's or a dataset's id."""
    chosen = true() if of is None else (of == _RUN_ID) | (Batch.dataset_id == of)
    wanted = (Batch.kind == EVALUATION) & _own(user) & chosen
    return newest_first(session, Batch, wanted, offset, limit)


def finished_on(session: Session, user: User, dataset: Dataset) -> Sequence[Batch]:
    """Oldest first. Everyone's, if the dataset is shared."""
    finished = select(Batch).where(
        Batch.kind == EVALUATION,
        Batch.status == Status.succeeded,
        Batch.dataset_id == dataset.id,
        true() if dataset.shared else _own(user),
    )
    return session.scalars(finished.order_by(Batch.finished_at)).all()


def retry(session: Session, batch: Batch, max_active: int) -> None:
    """Queue every job again, since one that is done may still hold a case that errored."""
    has_gaps = bool(batch.result and (batch.result["errored"] or batch.result["missing"]))
    if batch.status == Status.succeeded and not has_gaps:
        raise Conflict("every case of this evaluation is answered; there is nothing to retry")
    batches.retry_all(session, batch, max_active, has_gaps=has_gaps)


def _own(user: User) -> ColumnElement[bool]:
    return true() if user.is_admin else Batch.user_id == user.id
