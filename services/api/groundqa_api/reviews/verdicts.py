"""Recording a verdict, with what it covers, what it takes back, and the cases that it draws."""

import hashlib
import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import cv2
import numpy as np

from groundqa.dataset import layout, reviews
from groundqa.dataset.records import GroundTruth
from groundqa.dataset.reviews import Draw, Review, Subject, subject_of
from groundqa.errors import InputError, refusing_invalid
from groundqa.files import durable
from groundqa.questions.family import COUNT
from groundqa.questions.records import QuestionRecord
from groundqa_api.questions.index import Entry, QuestionIndex
from groundqa_api.questions.indexing import Indexed
from groundqa_api.reviews.schemas import NewReview
from groundqa_common.errors import NotFound

DEFAULT_RADIUS = 0.04  # of the image's diagonal


def record(indexed: Indexed, reviewer: str, given: NewReview) -> Entry:
    """A verdict on a twin is stored as one on its original, so that it outlasts the twin."""
    if not (entry := indexed.find(given.id)):
        raise NotFound(f"this dataset has no answered question with the id {given.id!r}")
    truth, questions = indexed.truth(entry.frame), indexed.questions
    _check_misnamed(given, truth.questions[entry.position].objects)
    _check_count(given, truth.questions[entry.position])
    target, discs = _target(truth, given) if isinstance(entry.subject[3], tuple) else ({}, {})
    verdict = _review(
        entry.subject,
        reviewer,
        given.verdict,
        given.misnamed,
        correction=given.correction,
        **target,
    )
    for path, disc in discs.items():
        durable.write_bytes(indexed.root / path, disc)
    if original := questions.original_of(entry):
        verdict = verdict.mirrored(original.subject)
    is_whole = not indexed.frames_pending  # or a sample would be of the first frames only
    if is_whole:
        _save(indexed, _with_draws(questions, [], questions.unrecorded_draws()))
    if is_misnaming := given.verdict == "wrong" and given.misnamed:
        lines = _misnaming(indexed, truth, verdict)
    else:
        lines = _replacement(indexed, truth, verdict)
    if is_whole:
        # A withdrawal reaches no case, so it must not begin a sample under a new seed.
        seeds = () if given.verdict == "withdrawn" else (given.seed,)
        with questions.supposing(lines):
            lines = _with_draws(questions, lines, questions.unrecorded_draws(*seeds))
    if is_misnaming and lines and lines[0].subject == verdict.subject and not lines[0].restated:
        lines[0] = lines[0].model_copy(update={"lines_written": len(lines)})
    _save(indexed, lines)
    return entry


def own_review(indexed: Indexed, subject: Subject, reviewer: str) -> Review | None:
    standing = indexed.questions.standing(subject)
    return next((r for r in standing.reviews if r.reviewer == reviewer), None) if standing else None


def _save(indexed: Indexed, lines: list[Review]) -> None:
    if lines:
        reviews.add_reviews(indexed.root, lines)
        indexed.read_new_reviews()


def _check_misnamed(given: NewReview, objects: list[str]) -> None:
    if given.misnamed is None:
        return
    if given.misnamed not in objects:
        raise InputError(
            f"misnamed must be one of the case's objects: {', '.join(objects) or 'none'}"
        )
    if given.verdict not in ("wrong", "withdrawn"):
        raise InputError("misnamed goes only with the verdict wrong, or with withdrawn")


def _check_count(given: NewReview, question: QuestionRecord) -> None:
    if question.unit == COUNT and isinstance(given.correction, float) and given.correction % 1:
        raise InputError("the correction of a count must be a whole number", field="correction")


def _review(
    subject: Subject, reviewer: str, verdict: str, misnamed: str | None, **fields: Any
) -> Review:
    fields |= dict(zip(("id", "question", "choices", "label"), subject, strict=True))
    fields |= {"reviewer": reviewer, "verdict": verdict, "misnamed": misnamed}
    with refusing_invalid():
        return Review(**fields, reviewed_at=datetime.now(UTC).replace(microsecond=0))


def _originals(truth: GroundTruth) -> list[QuestionRecord]:
    return [one for one in truth.answered if not one.twin_of]


def _misnamings(indexed: Indexed, subject: Subject, reviewer: str) -> dict[str | None, Review]:
    """This reviewer's verdicts that an object of the case is misnamed, the latest last."""
    standing = indexed.questions.standing(subject)
    held = standing.misnamings if standing else ()
    return {one.misnamed: one for one in held if one.reviewer == reviewer}


def _misnaming(indexed: Indexed, truth: GroundTruth, verdict: Review) -> list[Review]:
    """The verdict, then a line for each other case of the frame about its object."""
    reviewer, name, lines = verdict.reviewer, verdict.misnamed, [verdict]
    for subject in (subject_of(one) for one in _originals(truth) if name in one.objects):
        own = own_review(indexed, subject, reviewer)
        # A correction says more, and stays.
        if subject != verdict.subject and not (own and own.correction is not None):
            lines.append(_review(subject, reviewer, "wrong", name))
    return [
        line
        for line in lines
        if line.correction is not None or name not in _misnamings(indexed, line.subject, reviewer)
    ]


def _replacement(indexed: Indexed, truth: GroundTruth, verdict: Review) -> list[Review]:
    """The lines for any other verdict, or for a withdrawal.

    A withdrawal takes back the misnaming that covers the case, if one does. A verdict takes back
    those that were given on this very case. Either frees all of the frame's cases that they cover.
    """
    reviewer = verdict.reviewer
    held = _misnamings(indexed, verdict.subject, reviewer)
    if verdict.verdict != "withdrawn":
        names, own = [name for name, one in held.items() if one.lines_written], [verdict]
    else:
        names = [verdict.misnamed] if verdict.misnamed else list(held)[-1:]
        own = [] if names else [verdict]
    undone = [
        one
        for subject in map(subject_of, _originals(truth) if names else ())
        for name, one in _misnamings(indexed, subject, reviewer).items()
        if name in names
    ]
    lines = [_review(one.subject, reviewer, "withdrawn", one.misnamed) for one in undone]
    return _with_draws(indexed.questions, lines + own, _draws_before(indexed.questions, undone))


def _draws_before(questions: QuestionIndex, undone: list[Review]) -> dict[Subject, Draw]:
    """The draws as they were before a misnaming, if nothing has been reviewed or added since."""
    sizes, draws = questions.cases_by_family(), {}
    for first in (one for one in undone if one.lines_written):
        written = questions.latest_reviews(first.lines_written or 0)
        if written[start := min(written)] != first:
            continue
        for line in written.values():
            if (entry := questions.find(line.id)) and line.drawn_from == sizes[entry.family]:
                draws[line.subject] = Draw()
                for at, earlier in questions.history(line.subject).items():
                    if at < start and earlier.drawn_from is not None:
                        draws[line.subject] = Draw(earlier.drawn_from, earlier.seed)
    return draws


def _with_draws(
    questions: QuestionIndex, lines: list[Review], draws: Mapping[Subject, Draw]
) -> list[Review]:
    """Put each draw on its case's lines, and restate the verdict of a case that has none here."""
    lines = [one.with_draw(draws[one.subject]) if one.subject in draws else one for one in lines]
    present = {one.subject for one in lines}
    return lines + [
        standing.reviews[0].restate(draw)
        for subject, draw in draws.items()
        if subject not in present and (standing := questions.standing(subject))
    ]


def _target(truth: GroundTruth, given: NewReview) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The review's fields for a corrected point, and its mask by path, both ways round."""
    if not isinstance(given.correction, tuple):
        return {}, {}
    x, y = given.correction
    if x >= truth.width or y >= truth.height:
        raise InputError(
            f"the point lies outside the image, which is {truth.width} by {truth.height}"
        )
    radius = given.radius_px or math.ceil(DEFAULT_RADIUS * math.hypot(truth.width, truth.height))
    mask = np.zeros((truth.height, truth.width), np.uint8)
    cv2.circle(mask, (int(x), int(y)), round(radius), (255,), cv2.FILLED)
    disc, mirrored = (cv2.imencode(".png", one)[1].tobytes() for one in (mask, mask[:, ::-1]))
    path = f"{reviews.MASKS}/{hashlib.sha256(disc).hexdigest()[:32]}.png"
    return {"radius_px": radius, "mask": path}, {path: disc, layout.mirror_of(path): mirrored}
