"""Skill: the part of a score that needs the image.

Cases with the same question and choices form a group. A reply's gain is its score against its own
label, less its mean score against the group's other labels. Skill is the replies' total gain over
the total gain of the labels themselves. A reply that ignores the image gains as much on some cases
as it loses on others, whatever it is.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from groundqa.dataset.balance import LabelValue
from groundqa.dataset.cases import AnswerType
from groundqa.scoring.questions import Question
from groundqa.scoring.scorers import Scorer
from groundqa.scoring.statistics import jackknife_interval

# A group with more distinct labels is dealt into random hands of this size.
MAX_SWAPPED_LABELS = 1000
_NOTHING = 1e-9


class Skill(BaseModel):
    """The sums behind a skill, kept so that two models can be paired cluster by cluster."""

    informative: int
    gain: float
    possible: float  # the gain of the labels themselves
    shares: list[tuple[float, float]]  # how much of the two would be lost without each cluster

    @property
    def value(self) -> float | None:
        return round(self.gain / self.possible, 9) + 0.0 if self.possible > _NOTHING else None

    @property
    def interval(self) -> tuple[float, float] | None:
        gain, possible = np.reshape(self.shares, (-1, 2)).T
        if self.value is None or (self.possible - possible).min() < _NOTHING:
            return None  # all that is informative hangs on one cluster
        without_each = (self.gain - gain) / (self.possible - possible)
        return jackknife_interval(self.value, without_each, weights=np.abs(possible))

    @property
    def bounded_interval(self) -> tuple[float, float] | None:
        """The interval of one model's skill, which is all but confined to -1 to 1."""
        if (interval := self.interval) is None or self.value is None:
            return None
        return max(interval[0], min(-1, self.value)), min(interval[1], max(1, self.value))

    def minus(self, other: "Skill") -> "Skill":
        """The difference from another model's skill on the same cases."""
        paired = zip(self.shares, other.shares, strict=True)
        shares = [(own - others, possible) for (own, possible), (others, _) in paired]
        return self.model_copy(update={"gain": self.gain - other.gain, "shares": shares})


class _Entry(NamedTuple):
    cluster: int
    label: LabelValue
    mask: str | None
    answer: LabelValue | None


class SkillTally:
    """Gathers answers and labels by group. Like cases are counted, so memory stays small."""

    def __init__(self, scorers: Mapping[AnswerType, Scorer]) -> None:
        self._scorers = scorers
        self._groups: dict[tuple[Any, ...], Counter[_Entry]] = defaultdict(Counter)

    def add(self, case: Question, answer: LabelValue | None, cluster: int) -> None:
        portable = self._scorers[case.answer.type].portable
        answer = None if answer is None else portable(answer, case)
        entry = _Entry(cluster, portable(case.answer.value, case), case.mask_sha256, answer)
        self._groups[case.answer.type, case.question, case.unit, *case.choices][entry] += 1

    def skill(self) -> Skill:
        informative, totals = 0, np.zeros(2)
        shares: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
        for (answer_type, *_), group in self._groups.items():
            if len({entry.label for entry in group}) == 1:
                continue
            informative += group.total()
            for hand in _hands(group):
                clusters = sorted({entry.cluster for entry in hand})
                gains = _gains(self._scorers[answer_type], hand, clusters)
                totals += gains[-1]
                for cluster, without in zip(clusters, gains, strict=False):
                    shares[cluster] += gains[-1] - without
        return Skill(
            informative=informative,
            gain=totals[0],
            possible=totals[1],
            shares=[shares[cluster].round(9).tolist() for cluster in sorted(shares)],
        )


def _hands(group: Counter[_Entry]) -> Iterator[Counter[_Entry]]:
    """The whole group, or a seeded division of it that is the same for every model."""
    count = -(-len({entry[1:3] for entry in group}) // MAX_SWAPPED_LABELS)
    if count == 1:
        yield group
        return
    places = sorted({entry[:3] for entry in group}, key=repr)
    random.Random(0).shuffle(places)
    hand_of = {place: position % count for position, place in enumerate(places)}
    for hand in range(count):
        yield Counter({entry: n for entry, n in group.items() if hand_of[entry[:3]] == hand})


def _gains(scorer: Scorer, group: Counter[_Entry], clusters: list[int]) -> NDArray[np.float64]:
    """The gain of the answers and of the labels: without each cluster in turn, and lastly whole."""
    counts = np.array(list(group.values()), float)
    cluster_of = np.searchsorted(clusters, [entry.cluster for entry in group])

    def without_each(values: NDArray[Any]) -> NDArray[np.float64]:
        sums = np.bincount(cluster_of, values * counts, len(clusters) + 1)
        return np.asarray(sums.sum() - sums)

    labels = {key: number for number, key in enumerate(dict.fromkeys(e[1:3] for e in group))}
    label_of = np.array([labels[entry[1:3]] for entry in group])
    # Where there is no answer the label stands in, to keep the array's shape, and earns nothing.
    answers = np.array([entry.label if entry.answer is None else entry.answer for entry in group])
    is_answered = np.array([entry.answer is not None for entry in group])
    perfect = np.array([entry.label for entry in group])
    own, every = np.zeros((2, 2, len(clusters) + 1))
    for (label, mask), number in labels.items():
        has_label = label_of == number
        for side, (given, counted) in enumerate(((answers, is_answered), (perfect, True))):
            scores = scorer.scores(given, label, mask) * counted
            own[side] += without_each(scores * has_label)
            every[side] += without_each(scores) * without_each(has_label)
    cases = without_each(np.ones(len(counts)))
    return np.asarray((own * cases - every) / np.maximum(cases - 1, 1)).T
