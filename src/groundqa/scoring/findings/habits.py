"""The findings that the answers show by themselves: swapped sides, and one answer to everything."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from groundqa.scoring.findings.finding import LEVEL, Finding, in_words, is_clearly_positive
from groundqa.scoring.outcomes import Result

_OPPOSITE = {"left": "right", "right": "left"}
_MOSTLY, _NEARLY_ALWAYS = 2 / 3, 0.9


class Answer(NamedTuple):
    """A case's first reply, as it was read."""

    cluster: int
    family: str
    is_correct: bool
    words: str  # as a finding quotes it
    letter: str | None  # of a choice
    sides: tuple[str, str] | None  # the label's and the reply's, if both are left or right


def answer_of(result: Result, cluster: int) -> Answer | None:
    first, letter, sides = result.attempts[0], None, None
    match first.parsed:
        case None:
            return None
        case str(choice):
            words, letter = f'"{choice[:80]}"', f"choice {result.choices.index(choice) + 1}"
            both = str(result.answer.value).lower(), choice.lower()
            sides = both if {*both} <= {*_OPPOSITE} else None
        case (x, y):
            width, height = result.size_wh
            words = f"the point {x / width:.0%} across and {y / height:.0%} down"
        case number:
            words = f"{number:g} {result.unit or ''}".strip()
    return Answer(cluster, result.family, first.outcome == "correct", words, letter, sides)


def swapped_sides(answers: Sequence[Answer]) -> Iterator[Finding]:
    """Look at all the families together, and then for some that are swapped on their own."""
    sided = [answer for answer in answers if answer.sides]
    families = _by_family(sided)
    if not _is_swapped(sided, LEVEL / 2):
        alone = (own for own in families.values() if _is_swapped(own, LEVEL / 2 / len(families)))
        sided = [answer for own in alone for answer in own]
    else:
        sided = [a for own in families.values() if _share_wrong(own) > 0.5 for a in own]
    if sided:
        text = (
            "The model swaps left and right: it gave the opposite side in "
            f"{sum(not answer.is_correct for answer in sided):,} of {len(sided):,} answers on "
            f"{in_words(sorted(_by_family(sided)))}. A robot that trusts it would turn the wrong "
            "way. It does tell the sides apart, so check whether its images are mirrored, and "
            "whose left its prompt means."
        )
        yield Finding(kind="left_right_swapped", text=text, value=round(_share_wrong(sided), 3))


def _is_swapped(answers: list[Answer], level: float) -> bool:
    """Both sides must be mistaken, or a model that always says "left" could pass for one."""
    by_label = [[a for a in answers if a.sides and a.sides[0] == side] for side in _OPPOSITE]
    if not all(own and _share_wrong(own) >= _MOSTLY for own in by_label):
        return False
    wrong = [0.5 - answer.is_correct for answer in answers]
    return is_clearly_positive(wrong, [answer.cluster for answer in answers], level)


def _share_wrong(answers: list[Answer]) -> float:
    return sum(not answer.is_correct for answer in answers) / len(answers)


def constant_answers(answers: Sequence[Answer], explained: Collection[str]) -> Iterator[Finding]:
    """One finding for all the families in which it happens, but for those `explained` otherwise."""
    families = {name: own for name, own in _by_family(answers).items() if name not in explained}
    habits: dict[str, list[str]] = defaultdict(list)
    same = total = 0
    for name, own in sorted(families.items()):
        level = LEVEL / 2 / len(families)
        ways = [answer.words for answer in own], [answer.letter for answer in own]
        if habit := next(filter(None, (_habit(own, given, level) for given in ways)), None):
            habits[habit[0]].append(name)
            same, total = same + habit[1], total + len(own)
    if habits:
        examples = "; ".join(f"{said} on {in_words(names)}" for said, names in habits.items())
        text = (
            f"The model gives the same answer whatever the image shows, in {same:,} of {total:,} "
            f"cases: {examples}. There it would tell a robot nothing, even when it is right."
        )
        yield Finding(kind="constant_answer", text=text, value=round(same / total, 3))


def _habit(
    answers: list[Answer], given: Sequence[Hashable], level: float
) -> tuple[str, int] | None:
    """The commonest answer and its count, if it is also given nearly always where it is wrong."""
    [(usual, count)] = Counter(given).most_common(1)
    is_usual = np.array([one == usual for one in given])
    is_telling = ~(is_usual & np.array([answer.is_correct for answer in answers]))
    if usual is None or not is_telling.any() or is_usual[is_telling].mean() < _NEARLY_ALWAYS:
        return None
    clusters = np.array([answer.cluster for answer in answers])[is_telling]
    is_habit = is_clearly_positive(is_usual[is_telling] - 0.5, clusters, level)
    return (str(usual), count) if is_habit else None


def _by_family(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    families = defaultdict(list)
    for answer in answers:
        families[answer.family].append(answer)
    return families
