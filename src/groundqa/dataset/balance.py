"""How well a dataset can be answered without its images, and a split on which it cannot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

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


class BalancedSampler:
    """Picks the `balanced` split as the cases stream past, in the order they were tallied.

    Cases are taken in rounds of one for each answer to a prompt. A round with every choice gives
    a guesser nothing. Rounds that lack a choice are added, the least telling first, while even a
    guesser that knows the labels stays within `MAX_EXCESS_OVER_CHANCE`. Numbers and points have no
    choices to balance, and are left out.
    """

    def __init__(self, tally: AnswerTally) -> None:
        self._unseen = {
            prompt: counts.copy() for prompt, counts in tally.answers.items() if prompt.choices
        }
        self._wanted: defaultdict[Prompt, Counter[LabelValue]] = defaultdict(Counter)
        kept, excess = 0, 0.0
        for _, depth, prompt, answers in sorted(self._rounds()):
            advantage = 1 - len(answers) / len(prompt.choices)
            follows_on = max(self._wanted[prompt].values(), default=0) == depth
            if follows_on and excess + advantage <= MAX_EXCESS_OVER_CHANCE * (kept + len(answers)):
                self._wanted[prompt].update(answers)
                kept, excess = kept + len(answers), excess + advantage

    def keeps(self, prompt: Prompt, answer: LabelValue, case_id: str) -> bool:
        if not prompt.choices:
            return False
        # Selection sampling (Knuth's Algorithm S): an exact quota, spread evenly, in one pass.
        unseen, wanted = self._unseen[prompt], self._wanted[prompt]
        keep = wanted[answer] > 0 and draw("balanced", case_id) * unseen[answer] < wanted[answer]
        unseen[answer] -= 1
        wanted[answer] -= keep
        return keep

    def _rounds(self) -> Iterator[tuple[float, int, Prompt, list[LabelValue]]]:
        for prompt, counts in self._unseen.items():
            depth = 0
            while len(answers := [answer for answer in counts if counts[answer] > depth]) > 1:
                yield 1 / len(answers) - 1 / len(prompt.choices), depth, prompt, answers
                depth += 1
