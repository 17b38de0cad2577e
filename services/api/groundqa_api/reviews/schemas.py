"""Reviews, as the API takes and shows them."""

from pydantic import BaseModel, ConfigDict, Field

from groundqa.dataset.label_accuracy import Accuracy
from groundqa.dataset.reviews import Verdict


class NewReview(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str = Field(max_length=300, description="The case.")
    verdict: Verdict
    correction: str | None = Field(None, max_length=1000, description="The right choice.")


class SampledCase(BaseModel):
    id: str
    family: str
    start: str = Field(description="Where /questions has it.")
    verdict: str | None


class FamilyAccuracy(BaseModel):
    cases: int
    right: int
    wrong: int
    unclear: int
    accuracy: Accuracy | None


class ReviewSummary(BaseModel):
    accuracy: Accuracy | None = Field(description="Of the generated labels, with a 95% interval.")
    families: dict[str, FamilyAccuracy] = Field(description="Counts of the random sample alone.")
    verdicts: dict[str, int] = Field(description="Of every reviewed case, sampled or picked.")
    split_cases: int = Field(description="The size of the `reviewed` split.")
    frames_pending: int
