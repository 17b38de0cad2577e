"""An uploaded tick log, as the API shows it."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field


class TickVerdict(BaseModel):
    label: str
    tone: str = Field(description="good, warn, bad or muted.")
    detail: str


class TickQuestion(BaseModel):
    number: int
    session: str
    name: str = Field(description="The question's folder.")
    question: str
    tick_count: int
    answer: str | None
    other_submission: str | None = Field(
        default=None, description="How the submitted answer differs from the ticks' last."
    )
    verdict: TickVerdict | None = Field(description="By ground truth or a map, if one was given.")
    marked_ticks: dict[str, int] = Field(
        description="By kind: answer, submitted, prompt, loop, error, stale."
    )
    notes: list[str] = Field(description="What is missing from the log, or damaged.")
    report_url: str
    map_url: str | None = Field(default=None, description="The verdict over the map, as an SVG.")


class TickLogSummary(BaseModel):
    id: str
    name: str
    created_at: datetime
    size_bytes: int = Field(description="When unpacked.")
    question_count: int
    tick_count: int
    warnings: list[str] = Field(default=[], description="What is amiss with the ground truth.")
    judged_by: str | None = Field(default=None, description="The dataset whose map judged it.")


class JudgingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset_id: str = Field(max_length=64, description="A dataset of the same place and frame.")


class TickLog(TickLogSummary):
    questions: list[TickQuestion]
