"""A replay, as the API takes and shows it."""

from datetime import datetime
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from groundqa_common.db.database import moment
from groundqa_common.db.tables import Batch, Status
from groundqa_common.queue.progress import progress_of
from groundqa_eval.replays.work import ReplayPlan


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(max_length=500, description="One of `GET /evals/models`.")


class ReplaySummary(BaseModel):
    changed: int = Field(description="Ticks whose output differs from the logged one.")
    errored: int
    missing: int = Field(description="Ticks that were not asked, after a cancel or a failure.")
    first_error: str | None
    logged_median_ms: float | None
    median_ms: float | None
    changed_by_question: list[int]


class Replay(BaseModel):
    id: str
    log_id: str
    model: str
    picture_host: str
    status: Status
    ending_as: Status | None = Field(description="Set while a stopped replay is counted up.")
    ticks: int
    done: int
    time_left_s: float | None
    waiting: str | None = Field(description="Why the replay is not advancing.")
    error: str | None = Field(description="Why the replay as a whole failed.")
    summary: ReplaySummary | None = Field(description="Once it has ended.")
    reports: list[str] = Field(description="The URL of each question's player.")
    created_at: datetime


def replay_view(session: Session, batch: Batch) -> Replay:
    plan, progress = ReplayPlan.model_validate(batch.payload), progress_of(session, batch)
    summary = ReplaySummary.model_validate(batch.result) if batch.result else None
    ticks = sum(question.tick_count for question in plan.questions)
    finished = sum(len(indices) for _, indices in plan.jobs[: batch.done + batch.failed])
    path = f"/tick-logs/{plan.log_id}/replays/{batch.id}/reports"
    return Replay(
        id=batch.id,
        log_id=plan.log_id,
        model=plan.setup.model,
        picture_host=urlsplit(plan.setup.endpoint).netloc,
        status=batch.status,
        ending_as=batch.ending_as,
        ticks=ticks,
        done=ticks - summary.missing if summary else finished,
        time_left_s=progress.time_left_s,
        waiting=progress.waiting,
        error=batch.error,
        summary=summary,
        reports=[f"{path}/{number}" for number in range(1, len(plan.questions) + 1)],
        created_at=moment(batch.created_at),
    )
