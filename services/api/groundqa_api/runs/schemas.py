"""A run and its frames, as the API shows them."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from groundqa.generation.progress import Stage
from groundqa_common.db.database import moment
from groundqa_common.db.tables import Batch, Dataset, Job, JobState, Status
from groundqa_common.queue import stages
from groundqa_common.queue.progress import JobKind, progress_of
from groundqa_common.queue.runs import frame_index
from groundqa_common.web.tasks import TaskState, planning_view, why_unplanned


class FrameStatus(StrEnum):
    queued = "queued"
    running = "running"
    observed = "observed"
    done = "done"
    failed = "failed"
    cancelled = "cancelled"


_WHILE_OBSERVING = {
    JobState.pending: FrameStatus.queued,
    JobState.dispatched: FrameStatus.queued,
    JobState.running: FrameStatus.running,
    JobState.done: FrameStatus.observed,
    JobState.failed: FrameStatus.failed,
    JobState.cancelled: FrameStatus.cancelled,
}
_WHILE_ASKING = _WHILE_OBSERVING | {
    JobState.pending: FrameStatus.observed,
    JobState.dispatched: FrameStatus.observed,
    JobState.done: FrameStatus.done,
}
FRAME_STATUS: dict[JobKind, FrameStatus] = {
    (stage, state): status
    for stage, statuses in ((Stage.observe, _WHILE_OBSERVING), (Stage.ask, _WHILE_ASKING))
    for state, status in statuses.items()
}


class FrameCounts(BaseModel):
    total: int
    observed: int = Field(description="Through the vision models. This includes those done.")
    done: int = Field(description="Asked about too, and in the dataset.")
    failed: int
    running: int


class Run(BaseModel):
    id: str
    owner: str
    status: Status
    ending_as: Status | None = Field(
        description="Set from the moment that it is stopped until its frames are written out. "
        "`status` then takes this value."
    )
    stage: Stage | None = Field(description="Null until it is planned, and once it has ended.")
    frames: FrameCounts
    frames_per_s: float | None = Field(description="In this stage.")
    time_left_s: float | None = Field(description="Of this stage.")
    took_s: float = Field(description="The time at work of every try that has ended.")
    why_no_questions: str | None = Field(description="Set if it left its dataset with no case.")
    waiting: str | None = Field(description="Why the run is not advancing.")
    error: str | None = Field(description="Why the run as a whole failed.")
    task: TaskState | None = Field(description="Its planning, until that has succeeded.")
    warnings: list[str] = Field(
        description="What is suspicious in the recording, and which families it cannot answer."
    )
    picture_hosts: dict[str, str] = Field(description="Where each language model gets the frames.")
    output: str = Field(description="The dataset's absolute path on the server.")
    dataset_id: str
    shared: bool = Field(description="Whether its dataset is shared.")
    spec: dict[str, Any] = Field(description="The spec, with all that it left open settled.")
    models: dict[str, str] = Field(description="The perception models pinned at submission.")
    summary: dict[str, Any] | None = Field(description="As in audit/run.json. Not given in lists.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Frame(BaseModel):
    index: int
    status: FrameStatus
    attempts: int
    worker: str | None
    error: str | None
    started_at: datetime | None
    finished_at: datetime | None


def run_view(session: Session, batch: Batch, *, with_summary: bool = True) -> Run:
    progress, dataset = progress_of(session, batch), session.get_one(Dataset, batch.dataset_id)
    done = stages.done_in(batch, Stage.ask)
    planning = planning_view(session, batch)
    models = batch.payload["identity"]["models"] if batch.planned else {}
    return Run(
        id=batch.id,
        owner=batch.user.name,
        status=batch.status,
        ending_as=batch.ending_as,
        stage=stages.shown_stage(batch),
        frames=FrameCounts(
            total=batch.total,
            observed=max(stages.done_in(batch, Stage.observe), done),
            done=done,
            failed=batch.failed,
            running=progress.running,
        ),
        frames_per_s=progress.jobs_per_s,
        time_left_s=progress.time_left_s,
        took_s=batch.took_s,
        why_no_questions=(batch.result or {}).get("why_no_questions"),
        waiting=why_unplanned(planning) or progress.waiting,
        error=batch.error,
        task=planning,
        warnings=batch.payload.get("warnings", []),
        picture_hosts=batch.payload.get("picture_hosts", {}),
        output=batch.output,
        dataset_id=dataset.id,
        shared=dataset.shared,
        spec=batch.payload["spec"],
        models={key: name for key, name in models.items() if name},
        summary=batch.result if with_summary else None,
        created_at=moment(batch.created_at),
        started_at=moment(batch.started_at),
        finished_at=moment(batch.finished_at),
    )


def frame_view(batch: Batch, job: Job) -> Frame:
    return Frame(
        index=frame_index(batch, job.position),
        status=FRAME_STATUS[job.stage, job.state],
        attempts=job.attempts_used,
        worker=job.worker,
        error=job.error,
        started_at=moment(job.started_at),
        finished_at=moment(job.finished_at),
    )
