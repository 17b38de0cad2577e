"""How well a dataset can be answered without its images, and a split on which it cannot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from groundqa.seeding import draw

FOLDS = 5
MAX_EXCESS_OVER_CHANCE = 0.04


class Prompt(NamedTuple):
    """All that a model with no image is shown."""

    family: str
    question: str
    choices: tuple[str, ...]


class AnswerTally:
    """Answers counted by prompt and fold, which is all that the statistics here need."""

    def __init__(self) -> None:
        self._counts: defaultdict[Prompt, Counter[tuple[int, str]]] = defaultdict(Counter)

    def add(self, prompt: Prompt, fold: int, answer: str) -> None:
        self._counts[prompt][fold, answer] += 1

    def answers(self) -> dict[Prompt, Counter[str]]:
        return {prompt: _without_fold(counts, None) for prompt, counts in self._counts.items()}

    def guesses(self) -> Iterator[tuple[Prompt, int, float]]:
        """Each prompt's number of cases, and how many of them a text-only guesser gets right.

        The guesser gives the commonest answer to the same prompt in the other folds, else to the
        same family, and shares its vote between ties.
        """
        by_family: defaultdict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
        for prompt, counts in self._counts.items():
            by_family[prompt.family].update(counts)
        for prompt, counts in self._counts.items():
            right = 0.0
            for (fold, answer), count in counts.items():
                seen = _without_fold(counts, fold) or _without_fold(by_family[prompt.family], fold)
                most = max(seen[choice] for choice in prompt.choices)
                favourites = [choice for choice in prompt.choices if seen[choice] == most]
                right += count * (answer in favourites) / len(favourites)
            yield prompt, counts.total(), right


def _without_fold(counts: Counter[tuple[int, str]], held_out: int | None) -> Counter[str]:
    answers: Counter[str] = Counter()
    for (fold, answer), count in counts.items():
        if fold != held_out:
            answers[answer] += count
    return answers


class BalancedSampler:
    """Picks the `balanced` split as the cases stream past, in the order they were tallied.

    Cases are taken in rounds of one for each answer to a prompt. A round with every choice gives
    a guesser nothing. Rounds that lack a choice are added, the least telling first, while even a
    guesser that knows the labels stays within `MAX_EXCESS_OVER_CHANCE`.
    """

    def __init__(self, tally: AnswerTally) -> None:
        self._unseen = tally.answers()
        self._wanted: defaultdict[Prompt, Counter[str]] = defaultdict(Counter)
        kept, excess = 0, 0.0
        for _, depth, prompt, answers in sorted(self._rounds()):
            advantage = 1 - len(answers) / len(prompt.choices)
            follows_on = max(self._wanted[prompt].values(), default=0) == depth
            if follows_on and excess + advantage <= MAX_EXCESS_OVER_CHANCE * (kept + len(answers)):
                self._wanted[prompt].update(answers)
                kept, excess = kept + len(answers), excess + advantage

    def keeps(self, prompt: Prompt, answer: str, case_id: str) -> bool:
        # Selection sampling (Knuth's Algorithm S): an exact quota, spread evenly, in one pass.
        unseen, wanted = self._unseen[prompt], self._wanted[prompt]
        keep = wanted[answer] > 0 and draw("balanced", case_id) * unseen[answer] < wanted[answer]
        unseen[answer] -= 1
        wanted[answer] -= keep
        return keep

    def _rounds(self) -> Iterator[tuple[float, int, Prompt, list[str]]]:
        for prompt, counts in self._unseen.items():
            depth = 0
            while len(answers := [answer for answer in counts if counts[answer] > depth]) > 1:
                yield 1 / len(answers) - 1 / len(prompt.choices), depth, prompt, answers
                depth += 1
