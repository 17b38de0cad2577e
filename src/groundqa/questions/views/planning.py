"""Choosing one family's questions from the map, so that no answer is the usual one."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from groundqa.mapping.objects import MapObject
from groundqa.questions.views.family import ViewsFamily
from groundqa.questions.views.tours import Tour, Walk
from groundqa.questions.wording import LEFT_RIGHT
from groundqa.seeding import shuffled

MAX_TRIES = 6  # tours for one question
_MAX_BATCHES = 5  # of tours, for one object
_MAX_TWINS_LEAD = 6
# Were "behind" the commonest answer, a guesser would get every question that has no twin.
_WEIGHT_OF_LONE_QUESTIONS = 1.25
_TOURS_PER_TRY = 6  # a question that may recur leaves most of its tours for the next time

_Options = dict[ViewsFamily, list[Tour]]


class Planned(NamedTuple):
    """A question, which is asked over the first of its tours that gives a label."""

    question: ViewsFamily
    tours: list[Tour]


class Planner:
    """Takes objects as they came into view, so that a longer recording keeps most questions."""

    def __init__(self, family: type[ViewsFamily], walk: Walk) -> None:
        self._family, self._walk = family, walk
        self._answers: defaultdict[Hashable, Counter[Hashable]] = defaultdict(Counter)  # by cue
        self._taken: set[Hashable] = set()

    def questions(self) -> Iterator[Planned]:
        """More tours of an object are drawn only while the last ones gave questions."""
        for subject in self._walk.subjects:
            room = self._family.per_object
            for batch in range(_MAX_BATCHES):
                chosen = self._choose(subject, batch, room)
                yield from chosen
                if not (room := room - len(chosen)) or (batch and not chosen):
                    break

    def _choose(self, subject: MapObject, batch: int, room: int) -> list[Planned]:
        """The cues take turns, those with the most answers first."""
        by_cue, chosen = self._options(subject, batch), list[Planned]()
        cues = shuffled(by_cue, self._walk.identity_of(subject))
        cues.sort(key=lambda cue: -len(by_cue[cue]))
        while cues and len(chosen) < room:
            cue = cues.pop(0)
            if taken := list(self._round(self._answers[cue], by_cue[cue], room - len(chosen))):
                chosen += taken
                cues.append(cue)
        return chosen

    def _options(self, subject: MapObject, batch: int) -> dict[Hashable, dict[Hashable, _Options]]:
        """By cue and by expected answer: each question's tours, the most promising first."""
        found = [
            (candidate, tour)
            for tour in self._family.tours(subject, self._walk, batch)
            for candidate in self._family.candidates(subject, tour, self._walk)
        ]
        by_cue: dict[Hashable, dict[Hashable, _Options]] = defaultdict(lambda: defaultdict(dict))
        for (question, expected, _), tour in sorted(found, key=lambda one: -one[0].promise):
            by_cue[question.cue][expected].setdefault(question, []).append(tour)
        return by_cue

    def _round(
        self, given: Counter[Hashable], by_answer: dict[Hashable, _Options], room: int
    ) -> Iterator[Planned]:
        """A question for each answer that lags, or else for each, provided that none then leads."""
        found = {
            answer: planned
            for answer, options in by_answer.items()
            if (
                planned := next(
                    filter(None, (self._unasked(*one) for one in options.items())), None
                )
            )
        }
        most = max(given.values(), default=0)
        lagging = [answer for answer in found if given[answer] < most]
        answers = self._allowed(lagging[:room], given, found)
        for answer in answers or self._allowed([*found][:room], given, found):
            if planned := self._unasked(*found[answer]):  # two answers may share a last frame
                given += self._with_twins([answer])
                for tour in planned.tours:
                    self._taken.update(_claims(planned.question, tour))
                yield planned

    def _allowed(
        self, answers: list[Hashable], given: Counter[Hashable], found: dict[Hashable, Planned]
    ) -> list[Hashable]:
        """As many of these as leave the answers balanced, from the first."""
        while answers and not found[answers[-1]].question.may_go_unbalanced(self._walk):
            if self._is_balanced(given + self._with_twins(answers)):
                break
            answers.pop()
        return answers

    def _is_balanced(self, given: Counter[Hashable]) -> bool:
        if not self._family.has_twins:
            most, second, *_ = *sorted(given.values(), reverse=True), 0
            return most <= max(second, 1)
        # Twins keep "left" and "right" level, but those two must not crowd out "behind".
        each_side = given[LEFT_RIGHT[0]]
        behind = given.total() - 2 * each_side
        weight = _WEIGHT_OF_LONE_QUESTIONS if self._family.is_viewpoint_free else 1
        return given.total() == 1 or 0 <= each_side - weight * behind <= _MAX_TWINS_LEAD

    def _with_twins(self, answers: Iterable[Hashable]) -> Counter[Hashable]:
        twinned = LEFT_RIGHT if self._family.has_twins else ()
        return Counter(each for one in answers for each in (twinned if one in twinned else [one]))

    def _unasked(self, question: ViewsFamily, tours: list[Tour]) -> Planned | None:
        tours = [tour for tour in tours if self._taken.isdisjoint(_claims(question, tour))]
        most = MAX_TRIES if question.is_viewpoint_free else len(tours) // _TOURS_PER_TRY + 1
        return Planned(question, tours[: min(most, MAX_TRIES)]) if tours else None


def _claims(question: ViewsFamily, tour: Tour) -> Iterator[Hashable]:
    """What no other planned question may have too."""
    yield question, tour.frames[-1]
    if question.is_viewpoint_free:
        yield question, *(tour.nameable[name].id for name in question.objects)
