"""Which questions over several views a map gives, and which frame asks each.

It follows from the map and the stored observations alone, so every job finds the same one.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from groundqa.mapping.objects import RecordingMap
from groundqa.mapping.settling import settled
from groundqa.observation.sightings import Observation
from groundqa.questions.family import Family, Label, Rejection
from groundqa.questions.views.family import ViewsFamily
from groundqa.questions.views.planning import MAX_TRIES, Planned, Planner
from groundqa.questions.views.shots import Shot
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk
from groundqa.seeding import draw

_KEPT_SHOTS, _KEPT_OUTCOMES = 64, 256


class Schedule:
    def __init__(
        self, recording_map: RecordingMap, load: Callable[[int], Observation | None]
    ) -> None:
        self.walk, self._load = Walk(recording_map), load
        self._plans: dict[type[ViewsFamily], dict[int, list[Planned]]] = {}
        self._shot = lru_cache(_KEPT_SHOTS)(self._load_shot)
        self._namesakes_digest = cache(self._digest_namesakes)
        self._outcome = lru_cache(_KEPT_OUTCOMES)(self._measure)

    def due(self, family: type[ViewsFamily], frame_index: int) -> list[ViewsFamily]:
        """The questions whose last image is this frame."""
        planned = self._plan(family).get(frame_index, ())
        return [one.question for one in planned if self._tour_of(one).frames[-1] == frame_index]

    def label(self, question: ViewsFamily, frame_index: int) -> Label:
        """The label over images that end at this frame. The oracle may ask what was not planned."""
        planned = self._plan(type(question)).get(frame_index, ())
        tours = [t for one in planned if one.question == question for t in one.tours]
        tours = [tour for tour in tours if tour.frames[-1] == frame_index]
        tours = tours or self._unplanned_tours(question, frame_index)
        if not tours:
            raise Rejection("no_suitable_views", "no views that end here show what it names")
        outcome = self._outcome(question, self._tour_of(Planned(question, tours)))
        if isinstance(outcome, Rejection):
            raise outcome
        return outcome

    def digest(self, families: Iterable[type[Family]], frame_index: int) -> str:
        """Changes whenever this frame's questions over several views might. Empty with none."""
        facts = [
            (one.question, [self._facts(tour, one.question) for tour in one.tours])
            for family in families
            if issubclass(family, ViewsFamily)
            for one in self._plan(family).get(frame_index, ())
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16] if facts else ""

    def _facts(self, tour: Tour, question: ViewsFamily) -> object:
        plain = (one for name in question.objects for one in tour.shown(name))
        witnesses = (self.walk.witnesses_of(one) for one in plain if tour.plain_stops(one))
        frames = [*tour.frames, *(stop.index for stops in witnesses for stop in stops)]
        views = [
            (one.id, one.name, one.state, one.moves, one.centre_m, view)
            for index in frames
            for one, view in self.walk.map.views_in(index)
            if one.name in question.objects
        ]
        return frames, views, [self._namesakes_digest(name) for name in question.objects]

    def _digest_namesakes(self, name: str) -> float:
        """Any of them may show in an image without a box."""
        subjects = (self.walk.objects[at] for at in sorted(self.walk.subject_ids[name]))
        return draw(*((one.centre_m, one.size_m, one.moves) for one in subjects))

    def _tour_of(self, planned: Planned) -> Tour:
        """The first that gives a label, or else the first, whose rejection is then recorded."""
        question, tours = planned.question, planned.tours
        return next((t for t in tours if isinstance(self._outcome(question, t), Label)), tours[0])

    def _unplanned_tours(self, question: ViewsFamily, frame_index: int) -> list[Tour]:
        def promise(tour: Tour) -> tuple[int, int]:
            """The fewer namesakes and the more plain views, the better."""
            shown = [one for name in question.objects for one in tour.shown(name)]
            return (
                len(tour.nameable.keys() & set(question.objects)),
                sum(len(tour.plain_stops(one)) for one in shown),
            )

        tours = sorted(self.walk.tours_to(frame_index), key=promise, reverse=True)
        return [tour for tour in tours[:MAX_TRIES] if promise(tour)[1]]

    def _measure(self, question: ViewsFamily, tour: Tour) -> Label | Rejection:
        try:
            return question.measure(Strip(tour, self._shot))
        except Rejection as rejection:
            # A rejected question is shown with its last image alone.
            frames = ", ".join(map(str, tour.frames))
            return Rejection(rejection.reason, f"{rejection} (over frames {frames})")

    def _load_shot(self, index: int) -> Shot:
        observation = self._load(index)
        if not (observation and observation.range_grid and observation.world_from_camera):
            raise Rejection("no_suitable_views", "the observation of one image is lost")
        return Shot(index, settled(observation, self.walk.map.views_in(index)))

    def _plan(self, family: type[ViewsFamily]) -> dict[int, list[Planned]]:
        """By each frame at which one of their tours ends."""
        if family not in self._plans:
            by_frame = self._plans[family] = defaultdict(list)
            for planned in Planner(family, self.walk).questions():
                for index in dict.fromkeys(tour.frames[-1] for tour in planned.tours):
                    by_frame[index].append(planned)
        return self._plans[family]
