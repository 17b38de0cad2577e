"""Skill: the part of a score that needs the image.

Cases with the same question and choices form a group. A reply's gain is its score against its own
label, less its mean score against the group's other labels. Skill is the replies' total gain over
the total gain of the labels themselves. A reply that ignores the image gains as much on some cases
as it loses on others, whatever it is.

The gain is a sum over pairs of cases, so it can be worked out under any weights on the clusters:
with each left out in turn for the jackknife, or with random ones for the bootstrap.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from groundqa.dataset.balance import LabelValue, informative_count
from groundqa.scoring.sheet import NUMBER, Mask, Rows, Sheet, groups_of
from groundqa.scoring.statistics import (
    MAX_CLUSTERS,
    TAIL,
    Floats,
    Interval,
    bootstrap_interval,
    bootstrap_weights,
    effective_count,
    unseen_share,
)

CLUSTERINGS = ("unit", "name", "place", "frame")  # see `dataset.places`
MIN_SAMPLED = 5  # fewer effective places or names than this are no sample of other ones
MIN_PLACES = 8  # to speak for others. With no poses, one room can pass for several
_ONE_PLACE = 1.2  # fewer effective places are one, with under a tenth of the cases astray
_UNSEEN_FALL = 0.5  # the unseen cluster has no skill, or this much less than the model, if lower
_UNSEEN_PART = 1 / 3  # of a place or name that is allowed for, where there are only a few
_NOTHING = 1e-9

HoldsFor = Literal["objects", "places"]
_Key = TypeVar("_Key", bound=Hashable)


class Jackknife(BaseModel):
    """A skill with each cluster left out in turn. Two models' can be subtracted."""

    without_each: list[float]
    effective: float  # the count of equal clusters that would be worth as much


class Skill(BaseModel):
    value: float | None  # None if no case is informative
    informative: int
    frames: int
    interval: Interval | None = None
    jackknives: dict[str, Jackknife] = {}  # by clustering, unless all hangs on one of its clusters

    @property
    def holds_for(self) -> HoldsFor:
        """Whether its interval speaks for these objects alone, or for other places of the kind."""
        places = self.jackknives.get("place")
        return "places" if places and places.effective >= MIN_PLACES else "objects"


def main_clusters(sheet: Sheet) -> NDArray[np.int32]:
    """Each case's cluster for a plain mean: its place if there are enough, or else its unit."""
    clusters = sheet.cases["clusters"]
    is_sample = effective_count(np.bincount(clusters["place"])) >= MIN_SAMPLED
    return np.asarray(clusters["place" if is_sample else "unit"])


class _Gains(NamedTuple):
    """Of one group. The labels' own gains come first, and then each model's."""

    informative: int
    whole: Floats  # (1 + models)
    weighted: list[Floats]  # (1 + models, weightings), for each clustering


@dataclass
class _Total:
    informative: int
    whole: Floats
    weighted: Floats  # (clusterings, 1 + models, weightings)
    rows: list[Rows]


def measure_skills(
    sheets: Sequence[Sheet], scopes: Mapping[_Key, Mask], *, with_intervals: bool = True
) -> dict[_Key, list[Skill]]:
    """Return each model's skill on each set of cases.

    The sheets hold the same cases in the same order, and the first one's clusters are used.
    """
    clusters = [
        np.unique(sheets[0].cases["clusters"][name], return_inverse=True)[1] for name in CLUSTERINGS
    ]
    # A clustering that repeats an earlier one is not worked out twice.
    distinct = {_pattern(one): one for one in reversed(clusters)}
    index_of = [list(distinct).index(_pattern(one)) for one in clusters]
    pooled = [one % MAX_CLUSTERS for one in distinct.values()]
    weights = 1 - np.eye(MAX_CLUSTERS)
    if with_intervals:
        weights = np.hstack([weights, bootstrap_weights()[:-1]])
    shape = (len(pooled), 1 + len(sheets), weights.shape[1])
    totals = [_Total(0, np.zeros(shape[1]), np.zeros(shape), []) for _ in scopes]
    masks = np.array(list(scopes.values()))
    for group in groups_of(np.column_stack([sheet.cases["group"] for sheet in sheets])):
        known: dict[bytes, _Gains | None] = {}
        chosen = masks[:, group]
        for scope in np.flatnonzero(chosen.sum(axis=1) > 1):
            rows = group[chosen[scope]]
            if (key := rows.tobytes()) not in known:
                known[key] = _gains(sheets, rows, pooled, weights)
            if gains := known[key]:
                total = totals[scope]
                total.informative += gains.informative
                total.whole += gains.whole
                total.weighted += gains.weighted
                total.rows.append(rows)
    used = [list(distinct.values())[index] for index in index_of]
    return {
        key: _skills(total, total.weighted[index_of], used, len(np.unique(clusters[-1][mask])))
        for (key, mask), total in zip(scopes.items(), totals, strict=True)
    }


def _pattern(clusters: NDArray[np.intp]) -> bytes:
    """The same for two numberings of the same clusters."""
    return np.unique(clusters, return_index=True)[1][clusters].tobytes()


def _gains(
    sheets: Sequence[Sheet], rows: Rows, clusterings: list[NDArray[np.intp]], weights: Floats
) -> _Gains | None:
    labels, firsts, label_of = np.unique(sheets[0].cases["label"][rows], True, True)
    if len(labels) == 1:
        return None
    scores = np.array(
        [
            sheets[0].swapped_scores(rows, rows[firsts], of_labels=True),
            *(sheet.swapped_scores(rows, rows[firsts]) for sheet in sheets),
        ]
    )
    count, own = len(rows), scores[:, np.arange(len(rows)), label_of]
    label_counts = np.bincount(label_of)
    whole = (own.sum(axis=1) * count - scores.sum(axis=1) @ label_counts) / (count - 1)
    weighted = []
    for clusters in clusterings:
        present, cluster_of = np.unique(clusters[rows], return_inverse=True)
        members = np.eye(len(present))[cluster_of]
        labels_in = np.zeros((len(labels), len(present)))
        np.add.at(labels_in, (label_of, cluster_of), 1)
        sizes, weight = members.sum(axis=0), weights[present]
        # What each cluster's answers gain over the labels of each cluster.
        pairs = (own @ members)[:, :, None] * sizes - members.T @ scores @ labels_in
        summed = np.einsum("mcw,cw->mw", pairs @ weight, weight)
        weighted.append(summed * count / (count - 1) / np.maximum(sizes @ weight, _NOTHING))
    values = labels if sheets[0].cases["type"][rows[0]] == NUMBER else labels.astype(str)
    counts = Counter[LabelValue](dict(zip(values.tolist(), label_counts.tolist(), strict=True)))
    return _Gains(informative_count(counts), whole, weighted)


def _skills(
    total: _Total, weighted: Floats, clusterings: list[NDArray[np.intp]], frames: int
) -> list[Skill]:
    possible, *gains = total.whole
    skills = [Skill(value=None, informative=total.informative, frames=frames) for _ in gains]
    if possible < _NOTHING:
        return skills
    values = np.round(np.array(gains) / possible, 9) + 0.0
    rows = np.concatenate(total.rows)
    for name, clusters, sums in zip(CLUSTERINGS, clusterings, weighted, strict=True):
        sizes = np.bincount(clusters[rows] % MAX_CLUSTERS)
        without_each = sums[:, np.flatnonzero(sizes)]
        if without_each[0].min() < _NOTHING:
            continue
        unpooled = effective_count(np.bincount(clusters[rows])) / effective_count(sizes)
        effective = round(effective_count(np.abs(possible - without_each[0])) * unpooled, 6)
        if name == "place" and effective < _ONE_PLACE:
            continue  # or the noise of those few cases would decide every verdict
        for skill, gain in zip(skills, without_each[1:], strict=True):
            ratios = np.round(gain / without_each[0], 9).tolist()
            skill.jackknives[name] = Jackknife(without_each=ratios, effective=effective)
    for number, (skill, value) in enumerate(zip(skills, values.tolist(), strict=True), 1):
        skill.value = value
        if weighted.shape[2] > MAX_CLUSTERS and "unit" in skill.jackknives:
            skill.interval = _interval(
                skill, value, possible, weighted[:, [number, 0], MAX_CLUSTERS:]
            )
    return skills


def _interval(skill: Skill, value: float, possible: float, draws: Floats) -> Interval:
    """The widest interval of any clustering. It is all but confined to -1 to 1.

    With a few places or names, a whole unseen one would leave nothing to say of any model. Part
    of one is allowed for, and the interval reaches at least to the skills at which a model could
    know all of the places by luck, or none.
    """
    lows, highs = [], []
    for name, (earned, drawn) in zip(CLUSTERINGS, draws, strict=True):
        if found := skill.jackknives.get(name):
            is_sample = name == "unit" or found.effective >= MIN_SAMPLED
            unseen = possible / found.effective * (1 if is_sample else _UNSEEN_PART)
            low, high = bootstrap_interval(earned, drawn, unseen, (min(0, value - _UNSEEN_FALL), 1))
            lows.append(low)
            highs.append(high)
            if name == "place" and not is_sample:
                by_luck = unseen_share(found.effective, 2 * TAIL)  # only one end can be wrong
                lows.append(1 - by_luck)
                highs.append(by_luck)
    return round(min(value, max(-1, min(lows))), 9), round(max(value, min(1, max(highs))), 9)
