"""Questions and their evidence, as the API shows them."""

from collections.abc import Iterable
from functools import cache
from urllib.parse import quote

from pydantic import BaseModel, Field

from groundqa.dataset.evidence import marks_by_image
from groundqa.dataset.reviews import Label, Standing, subject_of
from groundqa.dataset.summary import Guessability
from groundqa.observation.sightings import InstanceRecord
from groundqa.questions.marks import Mark
from groundqa.questions.records import QuestionRecord
from groundqa.reports.plan_drawing import plan_url
from groundqa_api.questions.index import ReviewState, Status
from groundqa_api.questions.indexing import Indexed
from groundqa_common.db.tables import Dataset


class Count(BaseModel):
    family: str
    status: Status
    outcome: str = Field(description="A choice, `number`, `point`, or a rejection's reason.")
    count: int


class ReviewedCount(Count):
    review: ReviewState


class Overview(BaseModel):
    kinds: list[Count] = Field(description="Counts by family and by answer or rejection reason.")
    reviewed_kinds: list[ReviewedCount] = Field(
        description="The same with reviewers' corrections, and by verdict, as the filters go."
    )
    reviews: dict[str, int] = Field(description="Counts of cases by what reviewers made of them.")
    reasons: dict[str, str] = Field(description="What each rejection reason means.")
    sources: list[str] = Field(description="In a merge, the parts that each number their frames.")
    latest_frames: list[int] = Field(description="The last few to be indexed, newest first.")
    frames_pending: int = Field(description="Frames not indexed yet. Each request indexes more.")
    problem: str | None = Field(description="Why a frame could not be read.")
    reviews_problem: str | None = Field(
        description="Why the reviews cannot be read. `reviewed_kinds` and `reviews` are then empty."
    )
    splits: list[str]
    empty_splits: list[str] = Field(description="Those of `splits` that hold no case.")


class Balance(BaseModel):
    full: Guessability
    families: dict[str, Guessability]
    balanced_cases: int | None = Field(description="The size of the `balanced` split, if any.")
    frames_pending: int


class Question(QuestionRecord):
    frame: int = Field(description="Outside a generated dataset, the picture's place in it.")
    start: str = Field(description="The `start` of a page that begins with this question.")
    width: int
    height: int
    image: str = Field(description="The path of its last image in the dataset.")
    image_urls: list[str] = Field(description="In order. The last is the frame's own.")
    image_marks: list[list[Mark]] = Field(description="`marks`, with a list for each image.")
    plan_url: str | None = Field(description="`plan` as a picture, in a `data:` URL.")
    mask_url: str | None
    instances: list[InstanceRecord]
    carried_from: list[int] = Field(description="The frames of its boxes, if no model saw its own.")
    review: Standing | None
    correction: Label | None = Field(description="The reviewers' answer, if it replaces the label.")


class PageStart(BaseModel):
    start: str


class QuestionPage(BaseModel):
    items: list[Question]
    total: int
    next: str | None = Field(description="The `start` of the next page.")
    frames_pending: int


def questions_at(
    dataset: Dataset,
    indexed: Indexed,
    places: Iterable[tuple[int, int]],
    *,
    blind_for: str | None = None,
) -> list[Question]:
    """With `blind_for`, a case shows no review until that person has given one."""
    truth_of, questions = cache(indexed.truth), []

    def url(path: str) -> str:
        return f"/datasets/{dataset.id}/pictures/{quote(path)}"

    for frame, position in places:
        truth, image = truth_of(frame), indexed.image(frame)
        for record in truth.questions[position : position + 1]:
            review = indexed.questions.standing(subject_of(record))
            if review and blind_for and all(one.reviewer != blind_for for one in review.reviews):
                review = None
            questions.append(
                Question(
                    **record.model_dump(),
                    frame=frame,
                    start=f"{frame}.{position}",
                    width=truth.width,
                    height=truth.height,
                    image=[image, *record.images][-1],
                    image_urls=[url(path) for path in record.images or [image]],
                    image_marks=marks_by_image(record),
                    plan_url=plan_url(record),
                    mask_url=record.mask and url(record.mask),
                    instances=[one for one in truth.instances if one.id in record.instance_ids],
                    carried_from=truth.carried_from,
                    review=review,
                    correction=review.answer if review and review.corrected_by else None,
                )
            )
    return questions
