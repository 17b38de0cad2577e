"""Reviews, as the API takes and shows them."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from groundqa.dataset.label_accuracy import Accuracy
from groundqa.dataset.reviews import Label, Verdict

Seed = Annotated[int, Field(ge=0, le=2**31 - 1)]


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str = Field(max_length=1000, description="The case.")
    verdict: Verdict
    correction: Label | None = Field(None, description="The right choice, number or [x, y].")
    radius_px: float | None = Field(
        None, ge=1, le=10_000, description="How far from a corrected point a reply is still right."
    )
    misnamed: str | None = Field(
        None,
        max_length=200,
        description="One of the case's `objects` that is something else. The verdict then "
        "covers every case of the frame about it, until you withdraw it or give this case another.",
    )
    seed: Seed = Field(0, description="Of the sample that you are working through.")


class QueuedCase(BaseModel):
    id: str
    family: str
    start: str = Field(description="Where /questions has it.")
    verdict: str | None = Field(description="Your own.")


class Disagreements(BaseModel):
    models: list[str] = Field(description="The two best, or none until two have been evaluated.")
    items: list[QueuedCase]
    total: int


class FamilyAccuracy(BaseModel):
    cases: int
    right: int
    wrong: int = Field(description="Disputed cases count here.")
    unclear: int
    added: int = Field(description="Cases that came after the sample was drawn.")
    replaced: int = Field(description="Of the wrong labels, those since changed or removed.")
    accuracy: Accuracy | None
    next_case: str | None = Field(description="The first with no verdict in the seed's order.")


class Agreement(BaseModel):
    cases: int = Field(description="Those on which two people or more said right or wrong.")
    agreed: int
    share: float


class ReviewSummary(BaseModel):
    accuracy: Accuracy | None = Field(description="Of the generated labels, with a 95% interval.")
    families: dict[str, FamilyAccuracy] = Field(description="Counts of the random sample alone.")
    verdicts: dict[str, int] = Field(description="Sampled or picked, and twins aside.")
    agreement: Agreement | None
    split_cases: int = Field(description="The size of the `reviewed` split.")
    frames_pending: int
