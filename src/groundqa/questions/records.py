"""What is kept of each question that was tried: its id, its outcome and its evidence."""

import re
from functools import lru_cache
from typing import Any, Literal

import cv2
from pydantic import BaseModel, Field

from groundqa.questions.family import MAX_VIEWS, AnswerType, Label
from groundqa.questions.marks import Mark
from groundqa.questions.plan_view import PlanView

MIRRORED = "-mirrored"  # ends a twin's id, and the names of its pictures

Basis = Literal["measured", "verified", "cited"]


class QuestionOutcome(BaseModel):
    """A question that was tried, whether it became a case or was rejected."""

    id: str
    family: str
    question: str
    choices: list[str]
    objects: list[str]
    object_ids: list[int | None] = []  # for each name, its nearest sure object in the map
    status: Literal["answered", "rejected"]
    answer_type: AnswerType = "choice"
    # A choice, a number, or a column and a row.
    answer: str | float | tuple[int, int] | tuple[float, float] | None = None
    unit: str = "m"  # of a number
    mask: str | None = None  # for a point: the file that shows every pixel that is right
    images: list[str] = []  # for several images: their files, in order
    reason: str | None = None  # a rejection's code
    range_m: float | None = None  # of the nearest measured object that it is about
    twin_of: str | None = None  # the id of the case that it mirrors


class QuestionRecord(QuestionOutcome):
    """An outcome with its evidence."""

    explanation: str
    # How far code stands behind an answer: `verified` and `cited` come from the agentic oracle.
    basis: Basis | None = None
    instance_ids: list[str] = []
    marks: list[Mark] = []
    plan: PlanView | None = None
    trace: list[dict[str, Any]] = []
    # What `mask` and `images` will name, until the dataset stores it.
    mask_png: bytes | None = Field(default=None, exclude=True)
    earlier: list[int] = Field(default=[], exclude=True)

    def accept(self, label: Label, basis: Basis) -> None:
        self.status, self.basis = "answered", basis
        self.answer, self.explanation, self.marks = label.answer, label.explanation, [*label.marks]
        if label.mask is not None:
            self.mask_png = cv2.imencode(".png", label.mask.astype("uint8") * 255)[1].tobytes()
        if len(label.earlier) >= MAX_VIEWS:
            raise ValueError(f"{self.family} shows over {MAX_VIEWS} images: {label.earlier}")
        self.earlier, self.plan = [*label.earlier], label.plan
        if label.object_ids:
            self.object_ids = [label.object_ids.get(name) for name in self.objects]


class AuthorAudit(BaseModel):
    replies: list[str] = []
    rejections: list[str] = []


class CaseIds:
    """Gives ids that are readable, unique, and safe in a file name, a URL or a line of a split."""

    def __init__(self, frame_index: int) -> None:
        self._prefix = f"frame-{frame_index:06d}"
        self._taken: set[str] = set()

    def new(self, words: str) -> str:
        case_id = stem = f"{self._prefix}-{_slug(words) or 'question'}"
        repeat = 1
        while case_id in self._taken:
            repeat += 1
            case_id = f"{stem}-{repeat}"
        self._taken.add(case_id)
        return case_id


@lru_cache(maxsize=1024)
def _slug(words: str) -> str:
    slug = re.sub(r"(?:[^\w.]|(?<!\d)\.|\.(?!\d))+", "-", words.lower()).strip("-")
    return slug.encode()[:200].decode(errors="ignore")  # file names are limited in bytes
