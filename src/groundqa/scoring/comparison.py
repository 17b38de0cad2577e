"""Is one model better than another? The difference is taken case by case, then clustered."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from groundqa.dataset.balance import MIN_INFORMATIVE, LabelValue
from groundqa.dataset.cases import AnswerType
from groundqa.errors import InputError
from groundqa.scoring import store
from groundqa.scoring.outcomes import Result, score_cases
from groundqa.scoring.point_misfit import PointMisfit, PointTally
from groundqa.scoring.questions import Question
from groundqa.scoring.scorers import Scorer, scorers_for
from groundqa.scoring.skill import Skill, SkillTally
from groundqa.scoring.statistics import cluster_images, clustered_mean, excludes_zero
from groundqa.scoring.store import Setup
from groundqa.scoring.summary import MAX_UNANSWERED_SHARE

_FOR_POWER = 1.43  # a difference of this many half-widths is found four times in five

Undecided = Literal[
    "incomplete", "points_misread", "too_few_informative", "no_interval", "too_close"
]


class Verdict(BaseModel):
    """Which of two models, A and B, gets more from the image."""

    skill_a: float | None
    skill_b: float | None
    skill_difference: float | None = Field(description="A minus B.")
    skill_interval: tuple[float, float] | None
    informative: int
    better: Literal["a", "b"] | None
    undecided: Undecided | None = Field(description="Why neither is named the better.")
    more_frames: int | None = Field(description="About how many would tell the two apart.")


class Difference(Verdict):
    """A verdict, with the difference in accuracy beside it."""

    total: int
    accuracy_a: float
    accuracy_b: float
    difference: float  # A minus B
    interval: tuple[float, float] | None
    standard_error: float | None
    clusters: int
    significant: bool  # whether `interval` excludes zero


class Comparison(Difference):
    by_family: dict[str, Difference]
    a: Setup
    b: Setup
    point_misfit_a: PointMisfit | None
    point_misfit_b: PointMisfit | None
    left_out: int  # cases that only one of the two has
    unanswered: int  # pairs in which either side is errored or missing


def judge(
    a: Skill, b: Skill, frames: int, *, incomplete: bool = False, points_misread: bool = False
) -> Verdict:
    """Compare two skills that were measured on the same cases."""
    lead = a.minus(b)
    difference, interval = lead.value, lead.interval
    verdict = Verdict(
        skill_a=a.value,
        skill_b=b.value,
        skill_difference=difference,
        skill_interval=interval,
        informative=lead.informative,
        better=None,
        undecided=None,
        more_frames=None,
    )
    if incomplete:
        verdict.undecided = "incomplete"
    elif points_misread:
        verdict.undecided = "points_misread"
    elif difference is None or lead.informative < MIN_INFORMATIVE:
        verdict.undecided = "too_few_informative"
    elif interval is None:
        verdict.undecided = "no_interval"
    elif excludes_zero(interval):
        verdict.better = "a" if difference > 0 else "b"
    else:
        verdict.undecided = "too_close"
        if abs(difference) >= 0.001:
            growth = (_FOR_POWER * (interval[1] - interval[0]) / 2 / difference) ** 2
            verdict.more_frames = max(1, int(float(f"{frames * (growth - 1):.2g}")))
    return verdict


class _Side(NamedTuple):
    is_correct: bool
    is_unanswered: bool
    answer: LabelValue | None


class _PairTally:
    def __init__(self, scorers: Mapping[AnswerType, Scorer]) -> None:
        self._gains = SkillTally(scorers), SkillTally(scorers)
        self._cases: Counter[int] = Counter()
        self._correct: tuple[Counter[int], Counter[int]] = Counter(), Counter()
        self._unanswered = [0, 0]
        self._images: set[str] = set()
        self._has_points = False
        self.unanswered_pairs = 0

    def add(self, case: Result, sides: tuple[_Side, _Side], cluster: int) -> None:
        self._cases[cluster] += 1
        self._images.add(case.image)
        self._has_points |= case.answer.type == "point"
        self.unanswered_pairs += any(side.is_unanswered for side in sides)
        for number, side in enumerate(sides):
            self._gains[number].add(case, side.answer, cluster)
            self._correct[number][cluster] += side.is_correct
            self._unanswered[number] += side.is_unanswered

    def difference(self, *, points_misread: bool) -> Difference:
        total, (in_a, in_b) = self._cases.total(), self._correct
        lead = clustered_mean([(in_a[c] - in_b[c], n) for c, n in self._cases.items()], lowest=-1)
        incomplete = max(self._unanswered) > MAX_UNANSWERED_SHARE * total
        a, b = (gains.skill() for gains in self._gains)
        verdict = judge(
            a,
            b,
            len(self._images),
            incomplete=incomplete,
            points_misread=points_misread and self._has_points,
        )
        return Difference(
            **verdict.model_dump(),
            total=total,
            accuracy_a=in_a.total() / total,
            accuracy_b=in_b.total() / total,
            difference=lead.mean,
            **lead.model_dump(exclude={"mean"}),
            significant=excludes_zero(lead.interval),
        )


def compare_evaluations(folder_a: Path, folder_b: Path) -> Comparison:
    """Compare on the cases that both have, with the same images, question, choices and label."""
    a, b = store.read_manifest(folder_a), store.read_manifest(folder_b)
    if a.setup.circular != b.setup.circular:
        raise InputError("only one of the evaluations is circular; run both the same way")
    points_a, points_b, sides_a = PointTally(folder_a), PointTally(folder_b), {}
    for result in score_cases(folder_a):
        points_a.add(result)
        sides_a[_identity(result)] = _side(result)
    shared = (case for case in store.read_questions(folder_b) if _identity(case) in sides_a)
    if not (clusters := cluster_images({case.image: case.place for case in shared})):
        raise InputError(f"{folder_a} and {folder_b} share no case; evaluate both on one dataset")
    scorers = scorers_for(folder_b, b.setup)
    overall = _PairTally(scorers)
    families = defaultdict[str, _PairTally](lambda: _PairTally(scorers))
    for result in score_cases(folder_b):
        points_b.add(result)
        if side_a := sides_a.get(_identity(result)):
            for tally in (overall, families[result.family]):
                tally.add(result, (side_a, _side(result)), clusters[result.image])
    misfit_a, misfit_b = points_a.misfit(), points_b.misfit()
    misread = bool(misfit_a or misfit_b)
    difference = overall.difference(points_misread=misread)
    return Comparison(
        **difference.model_dump(),
        by_family={
            name: families[name].difference(points_misread=misread) for name in sorted(families)
        },
        a=a.setup,
        b=b.setup,
        point_misfit_a=misfit_a,
        point_misfit_b=misfit_b,
        left_out=a.case_count + b.case_count - 2 * difference.total,
        unanswered=overall.unanswered_pairs,
    )


def _side(result: Result) -> _Side:
    return _Side(result.outcome == "correct", result.is_unanswered, result.settled)


def _identity(case: Question) -> bytes:
    asked = [*case.subject, case.image_sha256s, case.mask_sha256]
    return hashlib.sha256(json.dumps(asked).encode()).digest()
