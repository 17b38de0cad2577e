"""How well a dataset can be answered without its images, and a split on which it cannot."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np

from groundqa.dataset.cases import Case
from groundqa.seeding import draw

MAX_EXCESS_OVER_CHANCE = 0.04
NUMBER_TOLERANCE = 0.25  # the relative error within which a number is correct
MIN_INFORMATIVE = 20  # with fewer informative cases, no model is named the better one

LabelValue = str | float | tuple[float, float]  # a choice, a number or a point


class Prompt(NamedTuple):
    """All that a model with no image is shown."""

    family: str
    question: str
    choices: tuple[str, ...]  # empty for a number or a point

    @property
    def chance(self) -> float:
        return 1 / len(self.choices) if self.choices else 0.0


class AnswerTally:
    """Labels counted by prompt, which is all that the statistics here need."""

    def __init__(self) -> None:
        self.answers: defaultdict[Prompt, Counter[LabelValue]] = defaultdict(Counter)

    def add(self, prompt: Prompt, answer: LabelValue, times: int = 1) -> None:
        self.answers[prompt][answer] += times

    def guesses(self) -> Iterator[tuple[Prompt, int, float]]:
        """Each prompt's number of cases, and how many of them a text-only guesser gets right.

        The guesser gives a prompt's commonest answer. For a prompt that occurs once that would be
        cheating, so it gives the commonest answer of the family's cases with the same choices.
        """
        pools: defaultdict[Prompt, Counter[LabelValue]] = defaultdict(Counter)
        for prompt, counts in self.answers.items():
            pools[prompt._replace(question="")].update(counts)
        pooled = {key: _best_guesses(pool) for key, pool in pools.items() if pool.total() > 1}
        for prompt, counts in self.answers.items():
            if counts.total() > 1:
                guesses = _best_guesses(counts)[:1]
            else:
                guesses = pooled.get(prompt._replace(question=""), list(prompt.choices))
            right = sum(_right(guess, counts) for guess in guesses) / max(len(guesses), 1)
            yield prompt, counts.total(), right


def informative_count(counts: Counter[LabelValue]) -> int:
    """Of one prompt's cases: those that the best blind guess misses, each with one that it gets.

    So seventeen "yes" and one "no" count as 2, and nine of each as 18.
    """
    guessed = max([*counts.values(), *(_right(one, counts) for one in _best_guesses(counts)[:1])])
    return min(counts.total(), 2 * (counts.total() - guessed))


def _best_guesses(counts: Counter[LabelValue]) -> list[LabelValue]:
    """The answers that would be correct most often. No point is worth guessing."""
    if distinct := sorted(a for a in counts if isinstance(a, float | int)):
        numbers = np.repeat(distinct, [counts[a] for a in distinct])
        guesses = numbers * (1 + NUMBER_TOLERANCE)  # the most that each label allows
        reach = np.searchsorted(numbers, guesses / (1 - NUMBER_TOLERANCE), side="right")
        return [float(guesses[np.argmax(reach - np.arange(len(numbers)))])]
    most = max(counts.values())
    return [answer for answer, n in counts.items() if n == most and isinstance(answer, str)]


def _right(guess: LabelValue, counts: Counter[LabelValue]) -> int:
    if not isinstance(guess, float):
        return counts[guess]
    return sum(
        count
        for label, count in counts.items()
        if isinstance(label, float | int) and abs(guess / label - 1) <= NUMBER_TOLERANCE + 1e-9
    )


class Group(NamedTuple):
    """What the `balanced` split takes or leaves whole: a case, with its twin if it has one."""

    prompt: Prompt
    answers: tuple[LabelValue, ...]


class Labelled(NamedTuple):
    """What balancing needs to know of a case."""

    id: str
    prompt: Prompt
    answer: LabelValue
    twin_of: str | None = None

    @classmethod
    def of(cls, case: Case) -> Self:
        prompt = Prompt(case.family, case.question, case.choices)
        return cls(case.id, prompt, case.answer.value, case.twin_of)


def grouped(cases: Iterable[Labelled]) -> Iterator[tuple[list[str], Group]]:
    """The cases' groups, each with its ids."""
    members: defaultdict[tuple[str, Prompt], list[Labelled]] = defaultdict(list)
    for case in cases:
        members[case.twin_of or case.id, case.prompt].append(case)
    for (_, prompt), group in members.items():
        answers = sorted((case.answer for case in group), key=str)
        yield [case.id for case in group], Group(prompt, tuple(answers))


def tally_of(groups: Mapping[Group, int]) -> AnswerTally:
    tally = AnswerTally()
    for (prompt, answers), times in groups.items():
        for answer in answers:
            tally.add(prompt, answer, times)
    return tally


def balanced_ids(cases: Iterable[Labelled]) -> list[str]:
    """The `balanced` split of these cases."""
    groups = list(grouped(cases))
    sampler = BalancedSampler(Counter(group for _, group in groups))
    return [id for ids, group in groups if sampler.keeps(group, ids[0]) for id in ids]


class BalancedSampler:
    """Picks the `balanced` split as the cases stream past, in the order they were tallied.

    Cases are taken in rounds of one for each answer to a prompt. A round with every choice gives
    a guesser nothing. Rounds that lack a choice are added, the least telling first, while even a
    guesser that knows the labels stays within `MAX_EXCESS_OVER_CHANCE`. Numbers and points have no
    choices to balance, and are left out.
    """

    def __init__(self, groups: Counter[Group]) -> None:
        self._unseen = Counter({group: n for group, n in groups.items() if group.prompt.choices})
        wanted: defaultdict[Prompt, Counter[LabelValue]] = defaultdict(Counter)
        kept, excess = 0, 0.0
        for _, depth, prompt, answers in sorted(_rounds(tally_of(self._unseen))):
            advantage = 1 - len(answers) / len(prompt.choices)
            follows_on = max(wanted[prompt].values(), default=0) == depth
            if follows_on and excess + advantage <= MAX_EXCESS_OVER_CHANCE * (kept + len(answers)):
                wanted[prompt].update(answers)
                kept, excess = kept + len(answers), excess + advantage
        self._wanted: Counter[Group] = Counter()
        # Twins fill the quotas first, since they fit only where both their answers are wanted.
        for group in sorted(self._unseen, key=lambda group: -len(group.answers)):
            quotas = wanted[group.prompt]
            self._wanted[group] = min(self._unseen[group], *(quotas[a] for a in group.answers))
            quotas.subtract(dict.fromkeys(group.answers, self._wanted[group]))

    def keeps(self, group: Group, case_id: str) -> bool:
        # Selection sampling (Knuth's Algorithm S): an exact quota, spread evenly, in one pass.
        if not (wanted := self._wanted[group]):
            return False
        keep = draw("balanced", case_id) * self._unseen[group] < wanted
        self._unseen[group] -= 1
        self._wanted[group] -= keep
        return keep


def _rounds(tally: AnswerTally) -> Iterator[tuple[float, int, Prompt, list[LabelValue]]]:
    for prompt, counts in tally.answers.items():
        depth = 0
        while len(answers := [answer for answer in counts if counts[answer] > depth]) > 1:
            yield 1 / len(answers) - 1 / len(prompt.choices), depth, prompt, answers
            depth += 1
