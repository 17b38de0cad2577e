"""An uploaded tick log, as the API shows it."""

from datetime import datetime

from pydantic import BaseModel, Field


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
    verdict: TickVerdict | None = Field(description="Given if the log came with ground truth.")
    marked_ticks: dict[str, int] = Field(
        description="By kind: answer, submitted, prompt, loop, error, stale."
    )
    notes: list[str] = Field(description="What is missing from the log, or damaged.")
    report_url: str


class TickLogSummary(BaseModel):
    id: str
    name: str
    created_at: datetime
    size_bytes: int = Field(description="When unpacked.")
    question_count: int
    tick_count: int
    warnings: list[str] = Field(default=[], description="What is amiss with the ground truth.")


class TickLog(TickLogSummary):
    questions: list[TickQuestion]
