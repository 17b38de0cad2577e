"""An evaluation, as the API takes and shows it."""

from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema
from sqlalchemy.orm import Session

from groundqa.chat.catalog import is_local
from groundqa.chat.points import LEAST_MAX_PIXELS, PointFormat
from groundqa.dataset.prompts import MAX_TEMPLATE_CHARS
from groundqa.files.images import MAX_PIXELS
from groundqa.reports.plots import Plot
from groundqa.scoring.advice import warnings_of
from groundqa.scoring.ranking import Board
from groundqa.scoring.summary import PAIRING_FIELDS, Summary, Usage
from groundqa_common.db.database import moment
from groundqa_common.db.tables import Batch, Status
from groundqa_common.queue.evaluations import EvaluationPlan
from groundqa_common.queue.progress import progress_of
from groundqa_common.web.tasks import TaskState, planning_view, why_unplanned


class EvaluationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    run_id: str = Field(
        max_length=64,
        validation_alias=AliasChoices("run_id", "dataset_id"),
        description="A dataset that you may see, or one of its runs. Also taken as `dataset_id`.",
    )
    model: str = Field(max_length=500, description="One of `GET /evals/models`.")
    blind: bool = Field(default=False, description="Withhold the images.")
    circular: bool = Field(default=False, description="Ask in every rotation of the choices.")
    split: str | None = Field(
        default=None, max_length=200, description="Such as `test`, or `test,balanced` for both."
    )
    max_tokens: int | None = Field(
        default=None, ge=1, le=65_536, description="A reply's budget: 1024, or 64 for `hf:` models."
    )
    prompt: str | None = Field(
        default=None,
        max_length=MAX_TEMPLATE_CHARS,
        pattern=r"^[^\x00]*$",
        description="A template with `{question}`, and perhaps `{choices}` and `{instruction}`.",
    )
    points: PointFormat | None = Field(default=None, description="How the model writes a point.")
    max_pixels: int | None = Field(
        default=None, ge=LEAST_MAX_PIXELS, le=MAX_PIXELS, description="Shrink larger images."
    )
    generated_labels: bool = Field(default=False, description="Ignore reviewers' corrections.")
    fresh: bool = Field(default=False, description="Ask every case again, and resume nothing.")
    reuse: bool = Field(
        default=False, description="The model is unchanged: keep a finished evaluation's replies."
    )


class DatasetEvaluationRequest(EvaluationRequest):
    run_id: SkipJsonSchema[str] = ""  # the path names the dataset


class CaseCounts(BaseModel):
    total: int
    done: int


class Evaluation(BaseModel):
    id: str
    owner: str
    status: Status
    ending_as: Status | None = Field(
        description="Set from the moment that it is stopped until its replies are scored. "
        "`status` then takes this value."
    )
    run_id: str = Field(description="The run or the dataset that the request named.")
    dataset_id: str | None
    dataset: str = Field(description="The dataset's name.")
    model: str
    picture_host: str | None = Field(description="Null if no picture leaves the server.")
    blind: bool
    circular: bool
    split: str | None
    cases: CaseCounts
    time_left_s: float | None
    waiting: str | None = Field(description="Why the evaluation is not advancing.")
    error: str | None = Field(description="Why the evaluation as a whole failed.")
    task: TaskState | None = Field(description="Its planning, until that has succeeded.")
    summary: dict[str, Any] | None = Field(description="As `groundqa eval --json` prints it.")
    warnings: list[str] = Field(description="What to know before trusting the summary.")
    report: str | None = Field(description="The report's URL, once there is one.")
    output: str = Field(description="The evaluation's absolute path on the server.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class ListedModel(BaseModel):
    name: str
    picture_host: str | None = Field(description="Null if the server's own workers run it.")


class PlottedBoard(Board):
    plots: list[Plot] = Field(description="Skill against latency and cost, where those are known.")


class Leaderboard(BaseModel):
    run_id: str = Field(description="The run or the dataset that the request named.")
    dataset_id: str
    dataset: str
    boards: list[PlottedBoard]


def report_url(batch: Batch) -> str:
    return f"/reports/evals/{batch.id}"


def evaluation_view(session: Session, batch: Batch) -> Evaluation:
    plan, progress = EvaluationPlan.model_validate(batch.payload), progress_of(session, batch)
    summary = batch.result and {k: v for k, v in batch.result.items() if k not in PAIRING_FIELDS}
    planning = planning_view(session, batch)
    sends_pictures = not (plan.setup.blind or is_local(plan.setup.model))
    if summary:
        summary |= Usage.model_validate(summary).model_dump()  # which drops an outdated latency
        done = summary["total"] - summary["missing"]
    else:
        done = min(plan.case_count, (batch.done + batch.failed) * plan.chunk_cases)
    return Evaluation(
        id=batch.id,
        owner=batch.user.name,
        status=batch.status,
        ending_as=batch.ending_as,
        run_id=plan.run_id,
        dataset_id=batch.dataset_id,
        dataset=plan.dataset.name,
        model=plan.setup.model,
        picture_host=urlsplit(plan.source).netloc if sends_pictures else None,
        blind=plan.setup.blind,
        circular=plan.setup.circular,
        split=plan.split,
        cases=CaseCounts(total=plan.case_count, done=done),
        time_left_s=progress.time_left_s,
        waiting=why_unplanned(planning) or progress.waiting,
        error=batch.error,
        task=planning,
        summary=summary,
        warnings=[one.text for one in warnings_of(Summary.model_validate(summary))]
        if summary
        else [],
        report=report_url(batch) if summary else None,
        output=batch.output,
        created_at=moment(batch.created_at),
        started_at=moment(batch.started_at),
        finished_at=moment(batch.finished_at),
    )
