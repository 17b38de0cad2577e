"""How many of a dataset's labels are right, estimated from a random sample of each family.

Every case has a fixed place on a ring, and a seed says where its family's sample starts. Only the
unbroken start of that order counts, since the cases that people pick are those that look wrong,
and the ones they skip are the hard ones. New cases break the order, so each case that it reaches is
recorded as drawn, and stays in the sample. Intervals are Clopper-Pearson's on the effective size of
the stratified sample, after Korn and Graubard (1998), with the finite population correction.

Relabelling changes and removes labels, most of all those that the sample showed to be wrong, and
leaves the errors outside the sample as they were. So a wrong label still counts once it is gone.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import scipy

from groundqa.dataset.cases import Case, iter_cases
from groundqa.dataset.reviews import Draw, Standing, Subject, add_reviews, read_reviews, standings
from groundqa.errors import InputError
from groundqa.questions.registry import family_of
from groundqa.seeding import draw

TAIL = 0.025  # on each side of a 95% interval
MAX_SEEDS = 20  # whose orders are followed; a case that was drawn under another still counts
REPLACED = "replaced"  # in place of the verdict on a wrong label that is gone


class Judged(NamedTuple):
    """A case that has a verdict."""

    ticket: float
    verdict: str
    drawn_from: int  # its family's size when it was drawn; 0 if it was not


class Run(NamedTuple):
    """The start of a seed's order, as far as the first case with no verdict."""

    seed: int
    start: float
    end: float | None  # that case's ticket; None if there is no such case

    @property
    def arcs(self) -> list[tuple[float, float]]:
        """Its tickets, each arc with its start and without its end."""
        if self.end is None:
            return [(0, 1)]
        wraps = self.end < self.start
        return [(self.start, 1), (0, self.end)] if wraps else [(self.start, self.end)]

    def holds(self, ticket: float) -> bool:
        return any(start <= ticket < end for start, end in self.arcs)


@dataclass(frozen=True)
class Stratum:
    """One family's sample. A disputed label counts as wrong, so no dispute raises the estimate."""

    cases: int
    right: int = 0
    wrong: int = 0
    unclear: int = 0
    added: int = 0  # of its cases, those that came after the sample was drawn
    replaced: int = 0  # of the wrong labels, those that have since been changed or removed

    @classmethod
    def of(cls, cases: int, sample: Sequence[Judged]) -> "Stratum":
        seen = Counter(one.verdict for one in sample)
        sizes = sum(min(one.drawn_from, cases) for one in sample)
        covered = max(sizes // seen.total(), seen.total()) if sample else cases
        wrong = seen["wrong"] + seen["disputed"] + seen[REPLACED]
        return cls(cases, seen["right"], wrong, seen["unclear"], cases - covered, seen[REPLACED])


@dataclass(frozen=True)
class Accuracy:
    estimate: float
    interval: tuple[float, float]


def ticket(case_id: str) -> float:
    """The case's place on the ring, from 0 to 1."""
    return draw("review", case_id)


def sample_start(family: str, seed: int) -> float:
    return draw("review start", family, seed)


def seeds_to_follow(used: Iterable[int | None]) -> list[int]:
    return sorted({0, *filter(None, used)})[:MAX_SEEDS]


def new_draws(judged: Iterable[Judged], cases: int, runs: Sequence[Run]) -> dict[float, Draw]:
    """By ticket, the cases that the runs reach but that are not recorded as drawn from `cases`.

    A family that has only grown gives none, so growth alone never moves the estimate.
    """
    reached = [
        (one, run)
        for one in judged
        if (run := next((r for r in runs if r.holds(one.ticket)), None))
    ]
    if all(0 < one.drawn_from < cases for one, _ in reached):
        return {}
    return {one.ticket: Draw(cases, run.seed) for one, run in reached if one.drawn_from < cases}


def outdated_draws(outdated: Mapping[Subject, Standing]) -> defaultdict[str, list[Judged]]:
    """By family, the drawn cases among these, whose labels the dataset no longer has."""
    by_family = defaultdict(list)
    for (case_id, question, *_), standing in outdated.items():
        if standing.drawn_from:
            verdict = REPLACED if standing.verdict in ("wrong", "disputed") else "unclear"
            by_family[family_of(question)].append(
                Judged(ticket(case_id), verdict, standing.drawn_from)
            )
    return by_family


def random_sample(
    judged: Sequence[Judged], cases: int, runs: Sequence[Run], outdated: Iterable[Judged] = ()
) -> list[Judged]:
    """The verdicts of one family that count.

    Each outdated draw stands for a case outside the sample, while there is one. One that was not
    wrong is unclear, until a run has passed it and so judged whatever took its place.
    """
    draws = new_draws(judged, cases, runs)
    drawn = (one._replace(drawn_from=cases) if one.ticket in draws else one for one in judged)
    sample = [one for one in drawn if one.drawn_from]
    wrong_first = sorted(set(outdated), key=lambda one: (one.verdict != REPLACED, one))
    stand_ins = [
        one
        for one in wrong_first
        if one.verdict == REPLACED or not any(run.holds(one.ticket) for run in runs)
    ]
    return sample + stand_ins[: cases - len(sample)]


def samples_of(
    cases: Iterable[Case], reviewed: Mapping[Subject, Standing]
) -> dict[str, tuple[int, list[Judged]]]:
    """Each family's size and its random sample, from the cases with their generated labels."""
    families = _families(cases, reviewed)
    current = {subject for judged, _, _ in families.values() for subject in judged}
    outdated = outdated_draws({one: reviewed[one] for one in reviewed.keys() - current})
    return {
        name: (size, random_sample(list(judged.values()), size, runs, outdated[name]))
        for name, (judged, size, runs) in families.items()
    }


def record_draws(root: Path) -> None:
    """Record every case that counts as drawn. Call it before the dataset's lists gain cases.

    The API does so with each verdict, but earlier releases and other programs leave some out.
    """
    with suppress(InputError):  # lists or reviews that cannot be read give no estimate to keep
        reviewed = standings(read_reviews(root))
        families = _families(iter_cases(root, generated=True), reviewed) if reviewed else {}
        restated = []
        for judged, size, runs in families.values():
            draws = new_draws(judged.values(), size, runs)
            restated += [
                reviewed[subject].reviews[0].restate(draws[one.ticket])
                for subject, one in judged.items()
                if one.ticket in draws
            ]
        if restated:
            add_reviews(root, restated)


def _families(
    cases: Iterable[Case], reviewed: Mapping[Subject, Standing]
) -> dict[str, tuple[dict[Subject, Judged], int, list[Run]]]:
    """Each family's judged cases, its size and its runs. A twin is only its original again."""
    judged: defaultdict[str, dict[Subject, Judged]] = defaultdict(dict)
    unjudged: defaultdict[str, list[float]] = defaultdict(list)
    for case in (case for case in cases if not case.twin_of):
        place = ticket(case.id)
        if standing := reviewed.get(case.subject):
            judged[case.family][case.subject] = Judged(place, standing.verdict, standing.drawn_from)
        else:
            unjudged[case.family].append(place)
    seeds = seeds_to_follow(reviewed[one].seed for family in judged.values() for one in family)

    def run(family: str, seed: int) -> Run:
        start = sample_start(family, seed)
        return Run(seed, start, min(unjudged[family], key=lambda t: (t < start, t), default=None))

    return {
        name: (judged[name], len(judged[name]) + len(unjudged[name]), [run(name, s) for s in seeds])
        for name in sorted({*judged, *unjudged})
    }


def label_accuracy(strata: Sequence[Stratum]) -> Accuracy | None:
    """The share of right labels among those that could be judged.

    The interval allows for all that is unknown: every unclear label may be right or wrong, and so
    may every case of a family with no verdict, and every case added since the sample was drawn.
    A wrong label that was replaced may stand for right ones.
    """
    judged = [one for one in strata if one.right + one.wrong]
    if not judged:
        return None
    covered = sum(one.cases - one.added for one in judged)
    mean = least = most = unit_variance = 0.0
    for one in judged:
        size, seen = one.cases - one.added, one.right + one.wrong + one.unclear
        mean += size * one.right / (one.right + one.wrong)
        least += size * one.right / seen
        most += size * (one.right + one.unclear + one.replaced) / seen
        unit_variance += (size / covered) ** 2 * (size - seen) / max(size - 1, 1) / seen
    low, high = least / covered, most / covered
    if unit_variance:
        n, beta_quantile = 1 / unit_variance, scipy.special.betaincinv
        low = float(beta_quantile(n * low, n * (1 - low) + 1, TAIL)) if low else 0.0
        high = float(beta_quantile(n * high + 1, n * (1 - high), 1 - TAIL)) if high < 1 else 1.0
    share = covered / sum(one.cases for one in strata)
    return Accuracy(mean / covered, (share * low, share * high + (1 - share)))
