"""What people say of a dataset's labels. It lies beside the generated files, and alters none."""

import json
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import (
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    model_validator,
)

from groundqa.dataset import layout
from groundqa.errors import InputError, Outage, refusing_invalid
from groundqa.files import durable
from groundqa.files.text import parse_json, read_lines
from groundqa.questions.records import QuestionOutcome

FORMAT_VERSION = 3  # a line states the earliest version that can hold it
REVIEWS = "reviews/reviews.jsonl"  # a folder of its own, which no run sweeps
MASKS = "reviews/masks"
SPLIT = "reviewed"
MAX_BYTES = 512 << 20  # about 1.5 million reviews
LOCK_PATIENCE_S = 60
MAX_MEASURE = 1e15  # of a number, or of a coordinate
NUMBERS_AGREE_WITHIN = 0.1

Verdict = Literal["right", "wrong", "unclear", "withdrawn"]
Consensus = Literal["right", "wrong", "unclear", "disputed"]
_Row = TypeVar("_Row", bound=BaseModel)
_Measure = Annotated[float, Field(strict=True, ge=0, le=MAX_MEASURE)]
Label = str | _Measure | tuple[_Measure, _Measure]  # a choice, a number or a point
# A frame that is made again can give an id another question or label, which nobody has judged.
Subject = tuple[str, str, tuple[str, ...], Label]


class Draw(NamedTuple):
    """How a case came into its family's random sample."""

    drawn_from: int = 0  # the family's size at the time; 0 if the case is in no sample
    seed: int | None = None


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
    # On the case where the object was called misnamed: the lines that this wrote, itself included.
    lines_written: int | None = Field(default=None, gt=0, lt=1 << 63)
    # The case's `Draw`, from this line on.
    seed: int | None = Field(default=None, ge=0, lt=1 << 63)
    drawn_from: int | None = Field(default=None, ge=0, lt=1 << 63)
    restated: bool | None = None  # the line repeats a verdict, only to give its case a `Draw`
    reviewer: str
    reviewed_at: AwareDatetime

    @property
    def subject(self) -> Subject:
        return self.id, self.question, self.choices, self.label

    def json_line(self) -> bytes:
        row = {"correction": None, **self.model_dump(mode="json", exclude_none=True)}
        is_latest = self.misnamed or self.restated or self.drawn_from == 0
        version = FORMAT_VERSION if is_latest else 1 if self.choices else 2
        return durable.json_line(row | {"format_version": version})

    def with_draw(self, draw: Draw) -> "Review":
        return self.model_copy(update=draw._asdict())

    def restate(self, draw: Draw) -> "Review":
        return self.model_copy(update={**draw._asdict(), "restated": True, "lines_written": None})

    def mirrored(self, other: Subject) -> "Review":
        """The same verdict on the case's twin or original. It is in no sample there."""
        fields: dict[str, Any] = dict(
            zip(("id", "question", "choices", "label"), other, strict=True)
        )
        fields |= dict.fromkeys(("seed", "drawn_from", "lines_written"))
        fields["correction"] = _mirrored_correction(self.correction, self.subject, other)
        fields["mask"] = self.mask and layout.mirror_of(self.mask)
        return self.model_copy(update=fields)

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

    verdict: Consensus
    answer: Label | None  # in the `reviewed` split; None leaves the case out
    reviews: tuple[Review, ...]  # each reviewer's verdict in force
    misnamings: tuple[Review, ...]  # every verdict in force that one of its objects is misnamed
    drawn_from: int  # with `seed`, its `Draw`
    seed: int | None

    @property
    def corrected_by(self) -> Review | None:
        """The review whose correction takes the place of the label."""
        if self.answer is None or self.verdict != "wrong":
            return None
        return next(review for review in self.reviews if review.correction is not None)


def subject_of(record: QuestionOutcome) -> Subject:
    answer: Any = record.answer or ""
    return (
        record.id,
        record.question,
        tuple(record.choices),
        tuple(answer) if isinstance(answer, list) else answer,
    )


def _mirrored_correction(correction: Label | None, own: Subject, other: Subject) -> Label | None:
    """A correction as one of the twin or original. The two labels show what a mirror does."""
    *_, own_label = own
    *_, choices, other_label = other
    match correction, own_label, other_label:
        case (x, y), (own_x, _), (other_x, _):
            return max(own_x + other_x - x, 0), y
        case str(), _, _:
            choice = own_label if correction == other_label else correction
            return choice if choice in choices else None
    return correction if own_label == other_label else None


@dataclass
class _Opinion:
    """One reviewer's view of one case. A misnaming covers their own verdict, and erases nothing."""

    own: Review | None = None
    misnamings: dict[str, Review] = field(default_factory=dict)  # by the object's name

    def add(self, review: Review) -> None:
        if review.verdict == "withdrawn" and review.misnamed in self.misnamings:
            del self.misnamings[review.misnamed]
        elif review.verdict == "wrong" and review.misnamed:
            self.misnamings[review.misnamed] = review
        else:
            self.own, self.misnamings = None if review.verdict == "withdrawn" else review, {}

    @property
    def in_force(self) -> Review | None:
        return next(reversed(self.misnamings.values()), self.own)


def standings(
    reviews: Iterable[Review], originals: Mapping[Subject, Subject] | None = None
) -> dict[Subject, Standing]:
    """The standing of each case that has a verdict, given its reviews from oldest to newest.

    `originals` has each twin's original. A verdict on either is a verdict on both.
    """
    opinions: defaultdict[Subject, dict[str, _Opinion]] = defaultdict(dict)
    draws: dict[Subject, Draw] = {}
    for review in _shared(reviews, originals or {}):
        if not review.restated:
            opinions[review.subject].setdefault(review.reviewer, _Opinion()).add(review)
        if review.drawn_from is not None:
            draws[review.subject] = Draw(review.drawn_from, review.seed)
    return {
        subject: Standing(
            *_outcome(held),
            held,
            tuple(one for opinion in by_reviewer.values() for one in opinion.misnamings.values()),
            *draws.get(subject, Draw()),
        )
        for subject, by_reviewer in opinions.items()
        if (held := tuple(filter(None, (one.in_force for one in by_reviewer.values()))))
    }


def _shared(reviews: Iterable[Review], originals: Mapping[Subject, Subject]) -> Iterator[Review]:
    others = {**originals, **{original: twin for twin, original in originals.items()}}
    for review in reviews:
        yield review
        if other := others.get(review.subject):
            yield review.mirrored(other)


def _outcome(reviews: tuple[Review, ...]) -> tuple[Consensus, Label | None]:
    """Nobody outvotes anybody: a label that people disagree on is not one to trust."""
    verdicts = {review.verdict for review in reviews}
    if verdicts == {"right"}:
        return "right", reviews[0].label
    if "wrong" not in verdicts:
        return "unclear", None
    if "right" in verdicts:
        return "disputed", None
    corrected = [review for review in reviews if review.correction is not None]
    agreed = corrected and verdicts == {"wrong"} and all(_agree(corrected[0], c) for c in corrected)
    return "wrong", corrected[0].correction if agreed else None


def _is_whole(label: Label) -> bool:
    return isinstance(label, float) and label.is_integer()


def _agree(first: Review, second: Review) -> bool:
    match first.correction, second.correction:
        case float(one), float(other) if all(map(_is_whole, (one, other, first.label))):
            return one == other  # a count is right only if it is exact
        case float(one), float(other):
            return math.isclose(one, other, rel_tol=NUMBERS_AGREE_WITHIN)
        case tuple(one), tuple(other):
            return math.dist(one, other) <= (first.radius_px or 0)
    return first.correction == second.correction


def read_reviews(root: Path) -> Iterator[Review]:
    """Oldest first."""
    path = root / REVIEWS
    for line, text in _whole_lines(path):
        yield parse_line(Review, FORMAT_VERSION, text, path, line)


def parse_line(kind: type[_Row], newest: int, text: str, path: Path, line: int) -> _Row:
    """Parse a line of a file in `reviews/`, whose `format_version` may be up to `newest`."""
    try:
        fields: Any = parse_json(text, path, line)
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if not isinstance(version, int) or version <= newest:
            with refusing_invalid(f"{path}:{line}"):
                return kind.model_validate(fields)
    except InputError as error:
        raise InputError(f"{error}; correct or remove the line") from None
    raise InputError(f"{path}:{line} has the newer format_version {version}; upgrade GroundQA")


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
