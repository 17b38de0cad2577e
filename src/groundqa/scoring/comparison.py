"""Is one model better than another? The difference is taken case by case, then clustered."""

import hashlib
import json
from collections import Counter, defaultdict
from pathlib import Path

from pydantic import BaseModel

from groundqa.errors import InputError
from groundqa.scoring import store
from groundqa.scoring.outcomes import Result, score_cases
from groundqa.scoring.statistics import Estimate, cluster_images, clustered_mean
from groundqa.scoring.store import Setup
from groundqa.scoring.summary import Summary

_Pair = tuple[str, bool, bool]  # the image, and whether A and B were correct


class Difference(BaseModel):
    total: int
    accuracy_a: float
    accuracy_b: float
    difference: float  # A minus B
    interval: tuple[float, float] | None
    standard_error: float | None
    clusters: int
    significant: bool


class Comparison(Difference):
    by_family: dict[str, Difference]
    a: Setup
    b: Setup
    left_out: int  # cases that only one of the two has
    unanswered: int  # pairs in which either side is errored or missing


def compare_evaluations(folder_a: Path, folder_b: Path) -> Comparison:
    """Compare on the cases that both have, with the same image, question, choices and label."""
    a, b = store.read_manifest(folder_a), store.read_manifest(folder_b)
    if a.setup.circular != b.setup.circular:
        raise InputError("only one of the evaluations is circular; run both the same way")
    outcomes_a = {_identity(result): result.outcome for result in score_cases(folder_a)}
    families: dict[str, list[_Pair]] = defaultdict(list)
    unanswered = 0
    for result in score_cases(folder_b):
        if outcome_a := outcomes_a.get(_identity(result)):
            pair = (result.image, outcome_a == "correct", result.outcome == "correct")
            families[result.family].append(pair)
            unanswered += bool({outcome_a, result.outcome} & {"errored", "missing"})
    if not (pairs := [pair for family in families.values() for pair in family]):
        raise InputError(f"{folder_a} and {folder_b} share no case; evaluate both on one dataset")
    clusters = cluster_images(image for image, _, _ in pairs)
    return Comparison(
        **_difference(pairs, clusters).model_dump(),
        by_family={name: _difference(families[name], clusters) for name in sorted(families)},
        a=a.setup,
        b=b.setup,
        left_out=a.case_count + b.case_count - 2 * len(pairs),
        unanswered=unanswered,
    )


def summary_difference(a: Summary, b: Summary) -> Estimate:
    """The same paired difference, for two summaries with one dataset fingerprint."""
    paired = zip(a.cluster_totals, b.cluster_totals, strict=True)
    return clustered_mean([(in_a - in_b, cases) for (in_a, cases), (in_b, _) in paired], lowest=-1)


def excludes_zero(estimate: Estimate) -> bool:
    return estimate.interval is not None and not estimate.interval[0] <= 0 <= estimate.interval[1]


def _identity(result: Result) -> bytes:
    case = [result.id, result.image_sha256, result.question, result.choices, result.answer]
    return hashlib.sha256(json.dumps(case).encode()).digest()


def _difference(pairs: list[_Pair], clusters: dict[str, int]) -> Difference:
    cases: Counter[int] = Counter()
    lead: Counter[int] = Counter()
    for image, correct_a, correct_b in pairs:
        cases[clusters[image]] += 1
        lead[clusters[image]] += correct_a - correct_b
    estimate = clustered_mean([(lead[cluster], cases[cluster]) for cluster in cases], lowest=-1)
    return Difference(
        total=len(pairs),
        accuracy_a=sum(correct for _, correct, _ in pairs) / len(pairs),
        accuracy_b=sum(correct for _, _, correct in pairs) / len(pairs),
        difference=estimate.mean,
        **estimate.model_dump(exclude={"mean"}),
        significant=excludes_zero(estimate),
    )
