"""Means with intervals that allow for questions about neighbouring frames being alike.

The standard error is the cluster-robust one, with a t interval on (clusters - 1) degrees of
freedom, after Miller, "Adding Error Bars to Evals" (arXiv 2411.00640).
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from pydantic import BaseModel
from scipy.special import stdtrit

TAIL = 0.025  # on each side of a 95% interval
MAX_NEIGHBOUR_GAP = 300  # frames: 10 to 30 seconds of a robot's camera

_FRAME_NAME = re.compile(r"(.*frame-)(\d{1,12})\.\w+")


class Estimate(BaseModel):
    mean: float
    interval: tuple[float, float] | None  # None for one cluster, which shows no spread
    standard_error: float | None
    clusters: int


def cluster_images(images: Iterable[str]) -> dict[str, int]:
    """Number the clusters: about sqrt(n) blocks of about sqrt(n) consecutive frames.

    A dataset records neither time nor place, so no fixed width would suit both a strided and an
    unstrided one. With these "batch means" both the blocks and their number grow with the data.
    An image whose name gives no frame index is a cluster of its own.
    """
    clusters: dict[str, int] = {}
    sequences: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for image in sorted(set(images)):
        if name := _FRAME_NAME.fullmatch(image):
            sequences[name[1]].append((int(name[2]), image))
        else:
            clusters[image] = len(clusters)
    count = len(clusters)
    for frames in sequences.values():
        for stretch in _stretches(sorted(frames)):
            blocks = math.ceil(len(stretch) / math.isqrt(len(frames)))
            for position, image in enumerate(stretch):
                clusters[image] = count + position * blocks // len(stretch)
            count += blocks
    return clusters


def _stretches(frames: list[tuple[int, str]]) -> list[list[str]]:
    stretches: list[list[str]] = []
    previous = -math.inf
    for index, image in frames:
        if index - previous > MAX_NEIGHBOUR_GAP:
            stretches.append([])
        stretches[-1].append(image)
        previous = index
    return stretches


def clustered_mean(totals: Collection[tuple[int, int]], lowest: float = 0.0) -> Estimate:
    """`totals` holds each cluster's (sum of scores, cases). Scores lie in [lowest, 1]."""
    clusters = len(totals)
    score, cases = sum(s for s, _ in totals), sum(n for _, n in totals)
    mean = score / cases
    if clusters < 2:
        return Estimate(mean=mean, interval=None, standard_error=None, clusters=clusters)
    spread = sum((s * cases - score * n) ** 2 for s, n in totals)  # in integers, so zero is exact
    error = math.sqrt(spread * clusters / (clusters - 1)) / cases**2
    if spread:
        below = above = float(stdtrit(clusters - 1, 1 - TAIL)) * error
    else:
        # Clusters that all agree do not make the mean certain: up to this share of clusters
        # could be different and have gone unseen (the Clopper-Pearson bound).
        unseen = 1 - TAIL ** (1 / clusters)
        below, above = unseen * (mean - lowest), unseen * (1 - mean)
    interval = (max(lowest, mean - below), min(1.0, mean + above))
    return Estimate(mean=mean, interval=interval, standard_error=error, clusters=clusters)
