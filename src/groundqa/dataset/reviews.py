"""What people say of a dataset's labels. It lies beside the generated files, and alters none."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from filelock import FileLock, Timeout
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from groundqa.errors import InputError, Outage, describe_invalid
from groundqa.files import durable
from groundqa.files.text import parse_json, read_lines
from groundqa.questions.records import QuestionOutcome

FORMAT_VERSION = 2  # a review of a choice is still written as version 1
REVIEWS = "reviews/reviews.jsonl"  # a folder of its own, which no run sweeps
MASKS = "reviews/masks"
SPLIT = "reviewed"
MAX_BYTES = 512 << 20  # about 1.5 million reviews
LOCK_PATIENCE_S = 60
MAX_MEASURE = 1e15  # of a number, or of a coordinate
NUMBERS_AGREE_WITHIN = 0.1

Verdict = Literal["right", "wrong", "unclear", "withdrawn"]
_Measure = Annotated[float, Field(strict=True, ge=0, le=MAX_MEASURE)]
Label = str | _Measure | tuple[_Measure, _Measure]  # a choice, a number or a point
# A frame that is made again can give an id another question or label, which nobody has judged.
Subject = tuple[str, str, tuple[str, ...], Label]


class Review(BaseModel):
    """One person's verdict on one label."""

    model_config = ConfigDict(frozen=True)

    format_version: int = 1
    id: str
    question: str
    choices: tuple[str, ...]
    label: Label  # the generated answer that was judged
    verdict: Verdict
    correction: Label | None = None
    radius_px: float | None = None  # of the disc around a corrected point, which is its target
    mask: str | None = None  # that disc as a picture
    misnamed: str | None = None  # the object that is not what the question calls it
    seed: int | None = None  # of the sample that the reviewer was working through
    drawn_from: int | None = Field(default=None, gt=0)  # its family's size, if drawn at random
    reviewer: str
    reviewed_at: AwareDatetime

    @property
    def subject(self) -> Subject:
        return self.id, self.question, self.choices, self.label

    def json_line(self) -> bytes:
        row = {"correction": None, **self.model_dump(mode="json", exclude_none=True)}
        return durable.json_line(row | {"format_version": 1 if self.choices else FORMAT_VERSION})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.correction is None:
            return self
        if self.verdict != "wrong":
            raise ValueError("a correction goes only with the verdict wrong")
        if isinstance(self.label, str):
            if self.correction not in (others := [c for c in self.choices if c != self.label]):
                raise ValueError(f"a correction must be one of: {', '.join(others)}")
        elif isinstance(self.label, tuple):
            if not (isinstance(self.correction, tuple) and self.radius_px and self.mask):
                raise ValueError("a correction must be a point, as [x, y] in pixels")
        elif isinstance(self.correction, str | tuple) or self.correction in (0, self.label):
            raise ValueError("a correction must be a number above zero, other than the label")
        return self


@dataclass(frozen=True)
class Standing:
    """What the reviews of one case come to."""

    verdict: Literal["right", "wrong", "unclear", "disputed"]
    answer: Label | None  # in the `reviewed` split; None leaves the case out
    reviews: tuple[Review, ...]  # each reviewer's latest

    @property
    def corrected_by(self) -> Review | None:
        """The review whose correction takes the place of the label."""
        if self.answer is None or self.verdict != "wrong":
            return None
        return next(review for review in self.reviews if review.correction is not None)

    @property
    def drawn_from(self) -> int | None:
        return max(filter(None, (review.drawn_from for review in self.reviews)), default=None)


def subject_of(record: QuestionOutcome) -> Subject:
    answer: Any = record.answer or ""
    return (
        record.id,
        record.question,
        tuple(record.choices),
        tuple(answer) if isinstance(answer, list) else answer,
    )


def standings(reviews: Iterable[Review]) -> dict[Subject, Standing]:
    """The standing of each case that has a verdict, given its reviews from oldest to newest."""
    latest: defaultdict[Subject, dict[str, Review]] = defaultdict(dict)
    for review in reviews:
        latest[review.subject][review.reviewer] = review
    return {
        subject: _standing(held)
        for subject, by_reviewer in latest.items()
        if (held := tuple(one for one in by_reviewer.values() if one.verdict != "withdrawn"))
    }


def _standing(reviews: tuple[Review, ...]) -> Standing:
    """Nobody outvotes anybody: a label that people disagree on is not one to trust."""
    verdicts = {review.verdict for review in reviews}
    if verdicts == {"right"}:
        return Standing("right", reviews[0].label, reviews)
    if "wrong" not in verdicts:
        return Standing("unclear", None, reviews)
    if "right" in verdicts:
        return Standing("disputed", None, reviews)
    corrected = [review for review in reviews if review.correction is not None]
    agreed = corrected and verdicts == {"wrong"} and all(_agree(corrected[0], c) for c in corrected)
    return Standing("wrong", corrected[0].correction if agreed else None, reviews)


def _agree(first: Review, second: Review) -> bool:
    match first.correction, second.correction:
        case float(one), float(other):
            return math.isclose(one, other, rel_tol=NUMBERS_AGREE_WITHIN)
        case tuple(one), tuple(other):
            return math.dist(one, other) <= (first.radius_px or 0)
    return first.correction == second.correction


def read_reviews(root: Path) -> Iterator[Review]:
    """Oldest first."""
    path = root / REVIEWS
    for line, text in _whole_lines(path):
        fields: Any = parse_json(text, path, line)
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path}:{line} has the newer format_version {version}; upgrade GroundQA"
            )
        try:
            yield Review.model_validate(fields)
        except ValidationError as error:
            raise InputError(
                f"{path}:{line}: {describe_invalid(error)}; correct or remove the line"
            ) from None


def add_reviews(root: Path, reviews: Sequence[Review]) -> None:
    """Append to the file, at a cost that does not grow with it."""
    path = root / REVIEWS
    path.parent.mkdir(exist_ok=True)
    try:
        with FileLock(path.with_name(".lock"), timeout=LOCK_PATIENCE_S):
            if not ends_with_a_review(path):  # it is new, torn by a crash, or saved by an editor
                durable.remove_partials(path.parent)
                with durable.replacing(path) as file:
                    file.writelines(f"{text}\n".encode() for _, text in _whole_lines(path))
            if path.stat().st_size > MAX_BYTES:
                raise InputError(
                    f"{path} is over the limit of {MAX_BYTES >> 20} MB; remove superseded lines"
                )
            with path.open("ab") as file:
                file.write(b"".join(review.json_line() for review in reviews))
                file.flush()
                os.fsync(file.fileno())
    except Timeout:
        raise Outage("an earlier review is still being saved; try again") from None


def ends_with_a_review(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-2, os.SEEK_END)
            return file.read(2) == b"}\n"
    except OSError:
        return False


def _whole_lines(path: Path) -> Iterator[tuple[int, str]]:
    """All but a last line that is being written, or that a crash cut short."""
    last = None
    for line in read_lines(path) if path.exists() else ():
        if last:
            yield last
        last = line
    if last and not _is_torn(last[1]):
        yield last


def _is_torn(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return not text.endswith("}")
    return False
