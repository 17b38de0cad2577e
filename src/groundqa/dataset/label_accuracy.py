"""How many of a dataset's labels are right, estimated from a random sample of each family.

Intervals are Clopper-Pearson's on the effective size of the stratified sample, after Korn and
Graubard (1998), with the finite population correction.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv

TAIL = 0.025  # on each side of a 95% interval


@dataclass(frozen=True)
class Stratum:
    cases: int
    right: int = 0
    wrong: int = 0
    unclear: int = 0


@dataclass(frozen=True)
class Accuracy:
    estimate: float
    interval: tuple[float, float]


def label_accuracy(strata: Sequence[Stratum]) -> Accuracy | None:
    """Unclear cases count neither way. A family with no verdict widens the interval by its size."""
    judged = [stratum for stratum in strata if stratum.right + stratum.wrong]
    if not judged:
        return None
    covered = sum(stratum.cases for stratum in judged)
    mean = unit_variance = 0.0
    for stratum in judged:
        weight, verdicts = stratum.cases / covered, stratum.right + stratum.wrong
        unseen = stratum.cases - verdicts - stratum.unclear
        mean += stratum.cases * stratum.right / verdicts
        unit_variance += weight**2 * unseen / max(stratum.cases - 1, 1) / verdicts
    mean /= covered
    low = high = mean
    if unit_variance:
        right, wrong = mean / unit_variance, (1 - mean) / unit_variance
        low = float(betaincinv(right, wrong + 1, TAIL)) if right else 0.0
        high = float(betaincinv(right + 1, wrong, 1 - TAIL)) if wrong else 1.0
    share = covered / sum(stratum.cases for stratum in strata)
    return Accuracy(mean, (share * low, share * high + (1 - share)))
