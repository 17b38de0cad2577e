"""How many of a dataset's labels are right, estimated from a random sample of each family.

Every case has a fixed place on a ring, and a seed says where its family's sample starts. Only the
unbroken start of that order counts, since the cases that people pick are those that look wrong,
and the ones they skip are the hard ones. Intervals are Clopper-Pearson's on the effective size of
the stratified sample, after Korn and Graubard (1998), with the finite population correction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import scipy

from groundqa.dataset.cases import Case
from groundqa.dataset.reviews import Standing, Subject
from groundqa.seeding import draw

TAIL = 0.025  # on each side of a 95% interval


class Judged(NamedTuple):
    """A case that has a verdict."""

    ticket: float
    verdict: str
    drawn_from: int | None  # its family's size when it was drawn; None if it was picked


@dataclass(frozen=True)
class Stratum:
    """One family's sample. A disputed label counts as wrong, so no dispute raises the estimate."""

    cases: int
    right: int = 0
    wrong: int = 0
    unclear: int = 0
    added: int = 0  # of its cases, those that came after the sample was drawn

    @classmethod
    def of(cls, cases: int, sample: Sequence[Judged]) -> "Stratum":
        return cls.counted(cases, Counter((one.verdict, one.drawn_from or cases) for one in sample))

    @classmethod
    def counted(cls, cases: int, sample: Counter[tuple[str, int]]) -> "Stratum":
        """`sample` counts the verdicts, each with the size of the family it was drawn from."""
        seen: Counter[str] = Counter()
        for (verdict, _), count in sample.items():
            seen[verdict] += count
        sizes = sum(min(size, cases) * count for (_, size), count in sample.items())
        covered = max(sizes // seen.total(), seen.total()) if sample else cases
        wrong = seen["wrong"] + seen["disputed"]
        return cls(cases, seen["right"], wrong, seen["unclear"], cases - covered)


@dataclass(frozen=True)
class Accuracy:
    estimate: float
    interval: tuple[float, float]


def ticket(case_id: str) -> float:
    """The case's place on the ring, from 0 to 1."""
    return draw("review", case_id)


def sample_start(family: str, seed: int) -> float:
    return draw("review start", family, seed)


def _random_sample(
    judged: Iterable[Judged], cases: int, runs: Mapping[float, float]
) -> list[Judged]:
    """The verdicts that count. `runs` maps each sample's start to how far round it is unbroken.

    New cases break the order, so a verdict that counted when it was given goes on counting.
    """
    sample = []
    for one in judged:
        if any((one.ticket - start) % 1 < length for start, length in runs.items()):
            sample.append(one._replace(drawn_from=cases))
        elif one.drawn_from:
            sample.append(one)
    return sample


def samples_of(
    cases: Iterable[Case], reviewed: Mapping[Subject, Standing]
) -> dict[str, tuple[int, list[Judged]]]:
    """Each family's size and its random sample, from the cases with their generated labels."""
    seeds = {review.seed or 0 for standing in reviewed.values() for review in standing.reviews}
    judged: defaultdict[str, list[Judged]] = defaultdict(list)
    runs: dict[str, dict[float, float]] = {}
    sizes: Counter[str] = Counter()
    for case in cases:
        sizes[case.family] += 1
        place = ticket(case.id)
        if case.family not in runs:
            runs[case.family] = {sample_start(case.family, seed): 1 for seed in seeds}
        if standing := reviewed.get(case.subject):
            judged[case.family].append(Judged(place, standing.verdict, standing.drawn_from))
        else:
            for start, length in runs[case.family].items():
                runs[case.family][start] = min(length, (place - start) % 1)
    return {name: (n, _random_sample(judged[name], n, runs[name])) for name, n in sizes.items()}


def label_accuracy(strata: Sequence[Stratum]) -> Accuracy | None:
    """The share of right labels among those that could be judged.

    The interval allows for all that is unknown: every unclear label may be right or wrong, and so
    may every case of a family with no verdict, and every case added since the sample was drawn.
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
        most += size * (one.right + one.unclear) / seen
        unit_variance += (size / covered) ** 2 * (size - seen) / max(size - 1, 1) / seen
    low, high = least / covered, most / covered
    if unit_variance:
        n, beta_quantile = 1 / unit_variance, scipy.special.betaincinv
        low = float(beta_quantile(n * low, n * (1 - low) + 1, TAIL)) if low else 0.0
        high = float(beta_quantile(n * high + 1, n * (1 - high), 1 - TAIL)) if high < 1 else 1.0
    share = covered / sum(one.cases for one in strata)
    return Accuracy(mean / covered, (share * low, share * high + (1 - share)))
