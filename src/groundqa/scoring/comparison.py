"""Is one model better than another? The difference is taken case by case, then clustered."""

import os
from pathlib import Path

import numpy as np

from groundqa.errors import InputError
from groundqa.scoring import store
from groundqa.scoring.planning import is_current
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.sheet import Mask, Sheet
from groundqa.scoring.sheet_making import read_sheet
from groundqa.scoring.skill import main_clusters, measure_skills
from groundqa.scoring.statistics import Interval, cluster_totals, clustered_mean, excludes_zero
from groundqa.scoring.store import Setup
from groundqa.scoring.summary import MAX_UNANSWERED_SHARE
from groundqa.scoring.verdicts import Lead, Undecided, Verdict, chosen_measure, judge, verdict_of


class Difference(Lead):
    """A lead in skill, with the difference in accuracy beside it."""

    total: int
    accuracy_a: float
    accuracy_b: float
    difference: float  # A minus B
    interval: Interval | None
    standard_error: float | None
    clusters: int
    significant: bool  # whether `interval` excludes zero


class Comparison(Verdict, Difference):
    """The verdict, under the names that `groundqa compare --json` prints."""

    by_ability: dict[str, Difference]
    by_family: dict[str, Difference]
    originals: Lead | None = None  # in spatial skill, where there are twins
    twins: Lead | None = None
    twinned: Lead | None = None  # the twins' own originals
    regressions: list[str]  # the measures by which B is clearly worse than A
    could_miss: dict[str, float | None]  # the fall in each that would show four times in five
    a: Setup
    b: Setup
    point_misfit_a: PointMisfit | None
    point_misfit_b: PointMisfit | None
    outdated: bool  # whether the cases or labels have changed since either was evaluated
    left_out: int  # cases that only one of the two has
    max_images_a: int | None  # if it refused the cases that have more
    max_images_b: int | None
    own_cases: int  # left out too, since one of the two helped to choose them
    unanswered: int  # pairs in which either side is errored or missing


def compare_evaluations(
    a: str | os.PathLike[str],
    b: str | os.PathLike[str],
    *,
    by: str | None = None,
    keep_own_cases: bool = False,
    comparisons: int = 1,
) -> Comparison:
    """Tell which of two evaluations, or their folders, has the better model.

    They are compared on the cases that both have, with the same images, question, choices and
    label, less those that either model helped to choose, unless `keep_own_cases` is set. `by` is
    "spatial", "skill" or an ability. The 5% chance of a false winner is shared among `comparisons`.
    """
    folders = [Path(folder).expanduser() for folder in (a, b)]
    manifests = [store.read_manifest(folder) for folder in folders]
    setups, datasets = [one.setup for one in manifests], [one.dataset for one in manifests]
    if setups[0].circular != setups[1].circular:
        raise InputError("only one of the evaluations is circular; run both the same way")
    sheet_a, sheet_b = map(read_sheet, folders)
    _, *rows = np.intersect1d(sheet_a.cases["identity"], sheet_b.cases["identity"], False, True)
    if not (shared := len(rows[0])):
        raise InputError(f"{a} and {b} share no case; evaluate both on one dataset")
    pair = _Pair(sheet_a.take(rows[0]), sheet_b.take(rows[1]), keep_own_cases)
    return pair.compare(
        by,
        comparisons,
        a=setups[0],
        b=setups[1],
        outdated=any(one.path.is_dir() and not is_current(one) for one in datasets),
        left_out=len(sheet_a.cases) + len(sheet_b.cases) - 2 * shared,
        max_images_a=store.image_limit(folders[0]),
        max_images_b=store.image_limit(folders[1]),
    )


class _Pair:
    """Two sheets of the same cases, in the same order."""

    def __init__(self, a: Sheet, b: Sheet, keep_own_cases: bool) -> None:
        is_own = (a.cases["is_own"] | b.cases["is_own"]) & (not keep_own_cases)
        self._own_cases, self._is_all_own = int(is_own.sum()), bool(is_own.all())
        kept = ~is_own | self._is_all_own  # with none left, the figures are still worth seeing
        self._a, self._b = a.take(kept), b.take(kept)
        # The side that knows more of the cases describes them, whichever is given first.
        self._guide = max(
            (self._a, self._b), key=lambda one: (one.notes.saw_dataset, one.notes.questions_sha256)
        )
        self._clusters = main_clusters(self._guide)
        self._unanswered = [one.with_outcome("errored", "missing") for one in (self._a, self._b)]

    def compare(self, by: str | None, comparisons: int, **described: object) -> Comparison:
        guide = self._guide
        measures, scopes = guide.measures(), guide.scopes()
        scopes |= {
            key: mask & measures["spatial"] for key, mask in scopes.items() if key[0] == "side"
        }
        sheets = [guide, self._b if guide is self._a else self._a]
        skills = measure_skills(sheets, scopes, with_intervals=False)
        if guide is not self._a:
            skills = {key: both[::-1] for key, both in skills.items()}
        measure = chosen_measure(by, skills["measure", "spatial"][0])
        if measure not in measures:
            raise InputError(f"no shared case tests {measure}; compare by: {', '.join(measures)}")

        def lead(kind: str, name: str, among: int = comparisons) -> Lead:
            barred = self._barred(scopes[kind, name])
            return judge(*skills[kind, name], comparisons=among, barred=barred)

        leads = {name: lead("measure", name) for name in measures}
        abilities = list(guide.abilities())
        overall = chosen_measure(None, skills["measure", "spatial"][0])
        checks = {name: leads[name] for name in (measure, overall)}
        among = comparisons * len(abilities)
        checks |= {name: lead("measure", name, among) for name in abilities if name != measure}

        def difference(kind: str, name: str) -> Difference:
            accuracy = self._accuracy(scopes[kind, name])
            return Difference.model_validate(lead(kind, name).model_dump() | accuracy)

        return Comparison.model_validate(
            verdict_of(leads, measure).model_dump()
            | self._accuracy(measures["skill"])
            | {name: lead(kind, name) for kind, name in scopes if kind == "side"}
            | described
            | {
                "by_ability": {name: difference("measure", name) for name in abilities},
                "by_family": {name: difference("family", name) for name in guide.families()},
                "regressions": [name for name, check in checks.items() if check.better == "a"],
                "could_miss": {name: check.detectable_gap for name, check in checks.items()},
                "point_misfit_a": self._a.notes.point_misfit,
                "point_misfit_b": self._b.notes.point_misfit,
                "own_cases": self._own_cases,
                "unanswered": int(np.logical_or(*self._unanswered).sum()),
            }
        )

    def _barred(self, scope: Mask) -> Undecided | None:
        if max(one[scope].sum() for one in self._unanswered) > MAX_UNANSWERED_SHARE * scope.sum():
            return "incomplete"
        is_misread = self._a.notes.point_misfit or self._b.notes.point_misfit
        if is_misread and self._guide.is_point[scope].any():
            return "points_misread"
        return "own_cases" if self._is_all_own else None

    def _accuracy(self, scope: Mask) -> dict[str, object]:
        in_a, in_b = (one.with_outcome("correct")[scope].astype(int) for one in (self._a, self._b))
        lead = clustered_mean(cluster_totals(in_a - in_b, self._clusters[scope]), lowest=-1)
        return lead.model_dump(exclude={"mean"}) | {
            "total": len(in_a),
            "accuracy_a": in_a.mean(),
            "accuracy_b": in_b.mean(),
            "difference": lead.mean,
            "significant": excludes_zero(lead.interval),
        }
