"""What people say of a dataset's labels. It lies beside the generated files, and alters none."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout
from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError, model_validator

from groundqa import durable
from groundqa.errors import InputError, Outage, describe_invalid
from groundqa.text_files import read_jsonl, read_lines

FORMAT_VERSION = 1
REVIEWS = "reviews/reviews.jsonl"  # a folder of its own, which no run sweeps
SPLIT = "reviewed"
MAX_BYTES = 32 << 20  # about 100,000 reviews
LOCK_PATIENCE_S = 60

Verdict = Literal["right", "wrong", "unclear", "withdrawn"]
# A frame that is made again can give an id another question or label, which nobody has judged.
Subject = tuple[str, str, tuple[str, ...], str]


class Review(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    id: str
    question: str
    choices: tuple[str, ...]
    label: str  # the generated answer that was judged
    verdict: Verdict
    correction: str | None = None
    reviewer: str
    reviewed_at: AwareDatetime

    @property
    def subject(self) -> Subject:
        return self.id, self.question, self.choices, self.label

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        others = [choice for choice in self.choices if choice != self.label]
        if self.correction is not None and self.verdict != "wrong":
            raise ValueError("a correction goes only with the verdict wrong")
        if self.correction not in (None, *others):
            raise ValueError(f"a correction must be one of: {', '.join(others)}")
        return self


@dataclass(frozen=True)
class Standing:
    """What the reviews of one case come to."""

    verdict: Literal["right", "wrong", "unclear", "disputed"]
    answer: str | None  # in the `reviewed` split; None leaves the case out
    reviews: tuple[Review, ...]  # each reviewer's latest


def standings(reviews: Iterable[Review]) -> dict[Subject, Standing]:
    latest: defaultdict[Subject, dict[str, Review]] = defaultdict(dict)
    for review in reviews:
        latest[review.subject][review.reviewer] = review
    return {
        subject: _standing(held)
        for subject, by_reviewer in latest.items()
        if (held := [one for one in by_reviewer.values() if one.verdict != "withdrawn"])
    }


def _standing(reviews: Sequence[Review]) -> Standing:
    """Nobody outvotes anybody: a label that people disagree on is not one to trust."""
    verdicts = {review.verdict for review in reviews} - {"unclear"}
    corrections = {review.correction for review in reviews} - {None}
    if len(verdicts) > 1:
        return Standing("disputed", None, tuple(reviews))
    if "right" in verdicts:
        return Standing("right", reviews[0].label, tuple(reviews))
    answer = corrections.pop() if len(corrections) == 1 else None
    return Standing("wrong" if verdicts else "unclear", answer, tuple(reviews))


def read_reviews(root: Path) -> list[Review]:
    """Oldest first."""
    path = root / REVIEWS
    reviews = []
    for line, row in read_jsonl(path) if path.exists() else ():
        version = row.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{path}:{line} has the newer format_version {version}; upgrade GroundQA"
            )
        try:
            reviews.append(Review.model_validate(row))
        except ValidationError as error:
            raise InputError(
                f"{path}:{line}: {describe_invalid(error)}; correct or remove the line"
            ) from None
    return reviews


def add_review(root: Path, review: Review) -> None:
    """Add a line. The file is replaced whole, so readers need no lock and a crash tears nothing."""
    path = root / REVIEWS
    path.parent.mkdir(exist_ok=True)
    try:
        with FileLock(path.with_name(".lock"), timeout=LOCK_PATIENCE_S):
            durable.remove_partials(path.parent)
            if path.exists() and path.stat().st_size > MAX_BYTES:
                raise InputError(
                    f"{path} is over the limit of {MAX_BYTES >> 20} MB; remove superseded lines"
                )
            with durable.replacing(path) as file:
                if path.exists():
                    file.writelines(f"{text}\n".encode() for _, text in read_lines(path))
                file.write(durable.json_line(review.model_dump(mode="json")))
    except Timeout:
        raise Outage("an earlier review is still being saved; try again") from None
