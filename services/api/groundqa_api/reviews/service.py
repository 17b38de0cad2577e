"""Recording verdicts, the queues of cases to review, and the accuracy that the reviews show."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from groundqa.dataset import reviews
from groundqa.dataset.label_accuracy import label_accuracy
from groundqa.dataset.records import GroundTruth
from groundqa.dataset.reviews import Review, Subject, subject_of
from groundqa.errors import InputError, refusing_invalid
from groundqa.files import durable
from groundqa.files.text import read_jsonl
from groundqa.scoring import store
from groundqa_api.questions.index import Entry
from groundqa_api.questions.indexing import Indexed
from groundqa_api.reviews.schemas import (
    Agreement,
    FamilyAccuracy,
    NewReview,
    QueuedCase,
    ReviewSummary,
)
from groundqa_common.db.tables import Batch
from groundqa_common.errors import NotFound

DEFAULT_RADIUS = 0.04  # of the image's diagonal


def record(indexed: Indexed, reviewer: str, given: NewReview) -> Entry:
    if not (entry := indexed.find(given.id)):
        raise NotFound(f"this dataset has no answered question with the id {given.id!r}")
    truth = indexed.truth(entry.frame)
    is_drawn = not indexed.frames_pending and indexed.questions.is_drawn(entry, given.seed)
    cases = indexed.questions.cases_by_family()[entry.family]
    sampling = {"seed": given.seed, "drawn_from": cases} if is_drawn else {}
    target, disc = _target(truth, given) if isinstance(entry.subject[3], tuple) else ({}, b"")
    common = {"verdict": given.verdict, "misnamed": given.misnamed, "reviewer": reviewer}
    added = [_review(entry.subject, correction=given.correction, **common, **sampling, **target)]
    others = _also_covered(indexed, truth, entry, reviewer, given)
    added += [_review(subject, **common) for subject in others]
    if disc:
        durable.write_bytes(indexed.root / target["mask"], disc)
    reviews.add_reviews(indexed.root, added)
    indexed.read_new_reviews()
    return entry


def sample(indexed: Indexed, seed: int, per_family: int, family: str | None) -> list[Entry]:
    """The families take turns, so that one who stops early has seen some of each."""
    columns = [
        islice(indexed.questions.shuffled(name, seed), per_family)
        for name in indexed.questions.cases_by_family()
        if family in (None, name)
    ]
    return list(filter(None, chain.from_iterable(zip_longest(*columns))))


def queue(indexed: Indexed, reviewer: str, entries: Iterable[Entry]) -> list[QueuedCase]:
    """The cases with this person's own verdicts, so that each reviewer judges them all, blind."""
    return [
        QueuedCase(
            id=entry.id,
            family=entry.family,
            start=f"{entry.frame}.{entry.position}",
            verdict=own.verdict if (own := _own_review(indexed, entry.subject, reviewer)) else None,
        )
        for entry in entries
    ]


def disagreements(finished: Sequence[Batch]) -> tuple[list[str], list[str]]:
    """The two best models, and the ids of the cases that only one of them got right.

    Models are compared on one set of cases: the latest on which at least two were evaluated.
    """
    boards: dict[object, dict[str, Batch]] = {}
    for batch in reversed(finished):
        summary = batch.result or {}
        if not summary["setup"]["blind"] and Path(batch.output, store.RESULTS).exists():
            board = summary["dataset"]["fingerprint"], summary["setup"]["circular"]
            boards.setdefault(board, {}).setdefault(summary["setup"]["model"], batch)
    entrants = next((board for board in boards.values() if len(board) > 1), {})
    best = sorted(entrants, key=lambda model: _merit(entrants[model].result or {}), reverse=True)[
        :2
    ]
    if not best:
        return [], []
    first, second = (
        {
            row["id"]: row["outcome"] == "correct"
            for _, row in read_jsonl(Path(entrants[model].output, store.RESULTS))
            if row["outcome"] not in ("errored", "missing")
        }
        for model in best
    )
    return best, [id for id, correct in first.items() if second.get(id, correct) != correct]


def summarise(indexed: Indexed, seed: int) -> ReviewSummary:
    strata = {
        family: indexed.questions.stratum(family, cases, seed)
        for family, cases in indexed.questions.cases_by_family().items()
    }
    states: Counter[str] = Counter()
    compared = 0
    for kind in indexed.questions.kinds().values():
        states[kind.review] += kind.count
        compared += kind.count * kind.compared
    verdicts = Counter({name: states[name] for name in ("right", "wrong", "unclear", "disputed")})
    verdicts["wrong"] += states["corrected"]
    agreed = compared - states["disputed"]
    return ReviewSummary(
        accuracy=label_accuracy(list(strata.values())),
        families={
            family: FamilyAccuracy(**vars(stratum), accuracy=label_accuracy([stratum]))
            for family, stratum in strata.items()
        },
        verdicts=+verdicts,
        agreement=Agreement(cases=compared, agreed=agreed, share=agreed / compared)
        if compared
        else None,
        split_cases=states["right"] + states["corrected"],
        frames_pending=indexed.frames_pending,
    )


def _merit(summary: dict[str, Any]) -> tuple[float, float]:
    return summary.get("skill") or 0, summary.get("score") or summary["accuracy"]


def _review(subject: Subject, **fields: Any) -> Review:
    fields |= dict(zip(("id", "question", "choices", "label"), subject, strict=True))
    with refusing_invalid():
        return Review(**fields, reviewed_at=datetime.now(UTC).replace(microsecond=0))


def _own_review(indexed: Indexed, subject: Subject, reviewer: str) -> Review | None:
    standing = indexed.questions.standing(subject)
    return next((r for r in standing.reviews if r.reviewer == reviewer), None) if standing else None


def _also_covered(
    indexed: Indexed, truth: GroundTruth, entry: Entry, reviewer: str, given: NewReview
) -> list[Subject]:
    """The frame's other cases about a misnamed object, when that verdict is given or withdrawn."""
    if given.misnamed is None:
        return []
    if given.misnamed not in (objects := truth.questions[entry.position].objects):
        raise InputError(
            f"misnamed must be one of the case's objects: {', '.join(objects) or 'none'}"
        )
    if given.verdict not in ("wrong", "withdrawn"):
        raise InputError("misnamed goes only with the verdict wrong, or with withdrawn")
    covered = []
    for subject in (subject_of(one) for one in truth.answered if given.misnamed in one.objects):
        own = _own_review(indexed, subject, reviewer)
        if given.verdict == "withdrawn":
            is_covered = bool(own and own.misnamed == given.misnamed)
        else:
            is_covered = not own or own.correction is None  # a correction says more, and stays
        covered += [subject] if is_covered and subject != entry.subject else []
    return covered


def _target(truth: GroundTruth, given: NewReview) -> tuple[dict[str, Any], bytes]:
    """The review's fields for a corrected point, and the mask that replies are scored against."""
    if not isinstance(given.correction, tuple):
        return {}, b""
    x, y = given.correction
    if x >= truth.width or y >= truth.height:
        raise InputError(
            f"the point lies outside the image, which is {truth.width} by {truth.height}"
        )
    radius = given.radius_px or math.ceil(DEFAULT_RADIUS * math.hypot(truth.width, truth.height))
    mask = np.zeros((truth.height, truth.width), np.uint8)
    cv2.circle(mask, (int(x), int(y)), round(radius), (255,), cv2.FILLED)
    disc = cv2.imencode(".png", mask)[1].tobytes()
    name = hashlib.sha256(disc).hexdigest()[:32]
    return {"radius_px": radius, "mask": f"{reviews.MASKS}/{name}.png"}, disc
