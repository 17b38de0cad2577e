"""Means with intervals that allow for questions about neighbouring frames being alike.

The standard error is the cluster-robust one, with a t interval on (clusters - 1) degrees of
freedom, after Miller, "Adding Error Bars to Evals" (arXiv 2411.00640).
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel

TAIL = 0.025  # on each side of a 95% interval
RAREST_SCENE = 30  # an interval allows for a scene that is unseen and one cluster in this many
MAX_NEIGHBOUR_GAP = 300  # frames: 10 to 30 seconds of a robot's camera

_FRAME_NAME = re.compile(r"(.*frame-)(\d{1,12})\.\w+")


class Estimate(BaseModel):
    mean: float
    interval: tuple[float, float] | None  # None for one cluster, which shows no spread
    standard_error: float | None
    clusters: int


def cluster_images(places: Mapping[str, tuple[str, int] | None]) -> dict[str, int]:
    """Number the clusters: about sqrt(n) blocks of about sqrt(n) consecutive frames.

    A dataset records neither time nor place, so no fixed width would suit both a strided and an
    unstrided one. With these "batch means" both the blocks and their number grow with the data.
    `places` gives each image's recording and frame index, where known. Otherwise they are taken
    from its name, and an image whose name gives none is a cluster of its own.
    """
    clusters: dict[str, int] = {}
    sequences: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for image, place in sorted(places.items()):
        if place:
            # Two recordings of one name are told apart by the folders that a merge gives them.
            sequences[f"{image.rpartition('/')[0]}/{place[0]}"].append((place[1], image))
        elif name := _FRAME_NAME.fullmatch(image):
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
        below = above = float(scipy.special.stdtrit(clusters - 1, 1 - TAIL)) * error
    else:
        # Clusters that all agree do not make the mean certain: up to this share of clusters
        # could be different and have gone unseen (the Clopper-Pearson bound).
        unseen = 1 - TAIL ** (1 / clusters)
        below, above = unseen * (mean - lowest), unseen * (1 - mean)
    interval = (max(lowest, mean - below), min(1.0, mean + above))
    return Estimate(mean=mean, interval=interval, standard_error=error, clusters=clusters)


def jackknife_interval(
    value: float, without_each: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[float, float] | None:
    """The interval of a skill, or of a difference of skills, from its value without each cluster.

    Skill rests on the rare answers, so on the few clusters of high `weights`. These can all agree
    by luck, and the jackknife alone then covers as little as 70% of the time. The variance
    therefore allows for one more such cluster, whose skill differs by 1.
    """
    if (clusters := len(without_each)) < 2:
        return None
    effective = weights.sum() ** 2 / (weights**2).sum()  # Kish's effective count
    error = math.sqrt((clusters - 1) * without_each.var())
    unseen = min(1, clusters / RAREST_SCENE) / effective
    reach = float(scipy.special.stdtrit(clusters - 1, 1 - TAIL)) * math.hypot(error, unseen)
    if error < 1e-6:
        reach = max(reach, 1 - TAIL ** (1 / effective))  # as in `clustered_mean`
    return value - float(reach), value + float(reach)


def excludes_zero(interval: tuple[float, float] | None) -> bool:
    return interval is not None and not interval[0] <= 0 <= interval[1]
