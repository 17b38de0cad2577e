"""Intervals that treat a cluster of cases as one observation.

One model's interval is a Bayesian bootstrap (Rubin, 1981) with one more cluster that was not seen,
as in Gaffke's bound on a mean. It is Clopper and Pearson's where clusters are equal and all right
or all wrong, and neither end falls as scores rise. A difference gets a t interval with the
cluster-robust standard error, after Miller, "Adding Error Bars to Evals" (arXiv 2411.00640).
"""

import math
from collections.abc import Collection
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

TAIL = 0.025  # on each side of a 95% interval
MAX_CLUSTERS = 64  # more are pooled into this many, which costs a t interval 2% of its width
DRAWS = 2000

Interval = tuple[float, float]
Floats = NDArray[np.float64]


class Estimate(BaseModel):
    mean: float
    interval: Interval | None  # None for one cluster, which shows no spread
    standard_error: float | None
    clusters: int


@cache
def bootstrap_weights() -> Floats:
    """A row of exponential weights for each cluster, and a last one for the unseen cluster."""
    quantiles = -np.log((np.arange(DRAWS) + 0.5) / DRAWS)
    return np.random.default_rng(0).permuted(np.tile(quantiles, (MAX_CLUSTERS + 1, 1)), axis=1)


def effective_count(weights: ArrayLike) -> float:
    """How many equal clusters are worth as much as these (Kish)."""
    return float(np.sum(weights) ** 2 / np.sum(np.square(weights)))


def bootstrap_interval(
    earned: Floats, possible: Floats, unseen: float, extremes: Interval = (0, 1)
) -> Interval:
    """The interval of a ratio, from its two sums under each draw of the `bootstrap_weights`.

    The unseen cluster has `unseen` possible, and scores at one of the `extremes`.
    """
    extra = unseen * bootstrap_weights()[-1]
    low, high = ((earned + extreme * extra) / (possible + extra) for extreme in extremes)
    return float(np.quantile(low, TAIL)), float(np.quantile(high, 1 - TAIL))


def cluster_totals(scores: NDArray[Any], clusters: NDArray[Any]) -> list[tuple[int, int]]:
    """Each cluster's sum of whole-number scores, and its number of cases."""
    cluster_of = np.unique(clusters, return_inverse=True)[1]
    sums = np.bincount(cluster_of, scores).astype(int)
    return list(zip(sums.tolist(), np.bincount(cluster_of).tolist(), strict=True))


def clustered_mean(totals: Collection[tuple[int, int]], lowest: float = 0.0) -> Estimate:
    """`totals` holds each cluster's (sum of scores, cases). A difference has `lowest` -1."""
    clusters = len(totals)
    score, cases = sum(s for s, _ in totals), sum(n for _, n in totals)
    mean = score / cases
    if clusters < 2:
        return Estimate(mean=mean, interval=None, standard_error=None, clusters=clusters)
    spread = sum((s * cases - score * n) ** 2 for s, n in totals)  # in integers, so zero is exact
    error = math.sqrt(spread * clusters / (clusters - 1)) / cases**2
    scores, sizes = np.array(list(totals), float).T
    if not lowest:
        pools = np.arange(clusters) % MAX_CLUSTERS
        pooled = np.array([np.bincount(pools, one, MAX_CLUSTERS) for one in (scores, sizes)])
        earned, possible = pooled @ bootstrap_weights()[:-1]
        low, high = bootstrap_interval(earned, possible, cases / effective_count(sizes))
    elif spread:
        reach = t_quantile(clusters - 1) * error
        low, high = mean - reach, mean + reach
    else:
        unseen = unseen_share(clusters)
        low, high = mean - unseen * (mean - lowest), mean + unseen * (1 - mean)
    interval = round(max(lowest, low), 9), round(min(1.0, high), 9)
    return Estimate(mean=mean, interval=interval, standard_error=error, clusters=clusters)


def t_quantile(freedom: float, tail: float = TAIL) -> float:
    return float(scipy.special.stdtrit(freedom, 1 - tail))


def unseen_share(clusters: float, tail: float = TAIL) -> float:
    """The share of clusters that could differ from all those seen (the Clopper-Pearson bound)."""
    return float(1 - tail ** (1 / clusters))


def excludes_zero(interval: Interval | None) -> bool:
    return interval is not None and not interval[0] <= 0 <= interval[1]
