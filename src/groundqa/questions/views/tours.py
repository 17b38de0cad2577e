"""Choosing a case's images from the map alone: short tours through views that overlap."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from random import Random

import numpy as np
import scipy

from groundqa.geometry.boxes import Box
from groundqa.mapping.objects import Fit, MapObject, RecordingMap, State, View, Waypoint
from groundqa.mapping.viewpoints import Viewpoint
from groundqa.observation.vocabulary import can_move
from groundqa.questions.family import MAX_VIEWS
from groundqa.seeding import draw

UNPLACED = -1  # stands for the id of whatever is in a box that the map could not place
_TOURS_IN_A_BATCH = 64
_WATCHED_S = 1.0
_WITNESSES = 6
_SWEEP_TO_SEE_A_SIDE_DEG, _SLOPE_TO_SEE_A_TOP = 30, 0.1
_MAX_LENGTH_PER_END = 3  # of its longer side, as for a sofa
_WEIGHT_IF_CUT = 0.25  # of a witness's novelty, since it says nothing of what it cuts off
_PLAIN_SIDE_PX, _PLAIN_AREA_PX = 16, 32**2
_PLAIN_SHARE_IF_CUT = 0.04  # of the image: less, at its edge, may be a sliver of anything


@dataclass(frozen=True, eq=False)
class Stop:
    """A viewpoint with what it shows. Objects are given by their ids."""

    viewpoint: Viewpoint
    position_m: Sequence[float]
    time_s: float
    shown: Mapping[str, set[int]]  # by name: all that may be one, however little shows
    credible: Mapping[str, set[int]]  # the same, without stray boxes
    plain: Mapping[int, Box]  # the sure objects that anyone would recognise here

    @property
    def index(self) -> int:
        return self.viewpoint.frame_index

    def shows(self, one: MapObject) -> bool:
        return one.id in self.shown.get(one.name, ())

    def shows_namesake_of(self, one: MapObject) -> bool:
        ids = self.credible.get(one.name, ())
        return len(ids) > (one.id in ids)

    def side_of(self, one: MapObject) -> list[float]:
        """The unit vector from an object to here."""
        apart_m = math.dist(self.position_m, one.centre_m) or 1
        return [(a - b) / apart_m for a, b in zip(self.position_m, one.centre_m, strict=True)]

    def cuts_off(self, one: MapObject) -> bool:
        """Whether the image's edge may cut off an object that is plain here."""
        return self.plain[one.id].is_at_edge_of(Box(0, 0, *self.viewpoint.image_size))

    def looks_down_on(self, one: MapObject, up: Sequence[float]) -> bool:
        """Whether all of the top of an object that is plain here shows."""
        above_m = np.subtract(self.position_m, one.centre_m) @ up - np.abs(up) @ one.size_m / 2
        least_m = _SLOPE_TO_SEE_A_TOP * math.dist(self.position_m, one.centre_m)
        return bool(above_m >= least_m) and not self.cuts_off(one)


Suits = Callable[[Stop], bool]


@dataclass(frozen=True, eq=False)
class Tour:
    """Two to eight stops in time order, each of which overlaps the next."""

    stops: tuple[Stop, ...]
    walk: "Walk"

    @cached_property
    def frames(self) -> tuple[int, ...]:
        return tuple(stop.index for stop in self.stops)

    @cached_property
    def nameable(self) -> dict[str, MapObject]:
        """What "the chair" can mean: it stays put, is plain somewhere, and has no namesake."""
        plain = (self.walk.objects[at] for at in {at for stop in self.stops for at in stop.plain})
        return {
            one.name: one
            for one in sorted(plain, key=lambda one: one.name)
            if self.walk.is_fixture(one)
            and not any(stop.shows_namesake_of(one) for stop in self.stops)
        }

    def shown(self, name: str) -> list[MapObject]:
        """All of the map's that may be one in any image, as they first appear."""
        ids = dict.fromkeys(at for stop in self.stops for at in sorted(stop.shown.get(name, ())))
        return [self.walk.objects[at] for at in ids if at != UNPLACED]

    def plain_stops(self, one: MapObject) -> list[Stop]:
        return [stop for stop in self.stops if one.id in stop.plain]

    def sweep_deg(self, one: MapObject) -> float:
        return _sweep_deg(one, self.plain_stops(one))


class Walk:
    """A map's viewpoints, linked where they overlap. Every choice is seeded and bounded."""

    def __init__(self, recording_map: RecordingMap) -> None:
        self.map = recording_map
        self.objects = {one.id: one for one in recording_map.objects}
        self.stops = {stop.index: stop for stop in self._stops()}
        self._earlier: defaultdict[Stop, list[Stop]] = defaultdict(list)
        self._later: defaultdict[Stop, list[Stop]] = defaultdict(list)
        self._plain_stops: defaultdict[int, list[Stop]] = defaultdict(list)
        self._witnesses: dict[int, list[Stop]] = {}
        self._deepest: dict[int, tuple[float, ...]] = {}
        for stop in self.stops.values():
            for index in sorted(stop.viewpoint.overlaps, reverse=True):
                if index < stop.index and (earlier := self.stops.get(index)):
                    self._earlier[stop].append(earlier)
                    self._later[earlier].append(stop)
            for object_id in stop.plain:
                self._plain_stops[object_id].append(stop)

    @cached_property
    def subjects(self) -> list[MapObject]:
        """The objects that are plain somewhere, as they come into view."""
        return sorted(map(self.objects.__getitem__, self._plain_stops), key=self.identity_of)

    @cached_property
    def subject_ids(self) -> Mapping[str, set[int]]:
        """By name."""
        ids = defaultdict(set)
        for one in self.subjects:
            ids[one.name].add(one.id)
        return ids

    @cached_property
    def moving_names(self) -> frozenset[str]:
        return frozenset(one.name for one in self.subjects if one.moves)

    @cached_property
    def still_ids(self) -> frozenset[int]:
        """The subjects that seem to stay put. What could move must have been watched a while."""
        seen_moving = {one.name for one in self.objects.values() if one.moves}

        def was_watched(one: MapObject) -> bool:
            first, *_, last = self.witnesses_of(one) * 2
            # It may be that very thing, while it went too slowly for the map to notice.
            return last.time_s - first.time_s >= _WATCHED_S * (2 if one.name in seen_moving else 1)

        resting = (one for one in self.subjects if not one.moves)
        return frozenset(one.id for one in resting if not can_move(one.name) or was_watched(one))

    def is_fixture(self, one: MapObject) -> bool:
        """Whether it stays put, and cannot be a moving namesake that has paused."""
        may_have_paused = one.name in self.moving_names and can_move(one.name)
        return one.id in self.still_ids and not may_have_paused

    def witnesses_of(self, one: MapObject) -> list[Stop]:
        """A few of an object's plain views, to check a case's own by, in time order.

        They are the first, the last, and those from the most different sides.
        """
        if one.id not in self._witnesses:
            stops = self._plain_stops[one.id]
            sides = np.array([stop.side_of(one) for stop in stops])
            weights = [_WEIGHT_IF_CUT if stop.cuts_off(one) else 1 for stop in stops]
            chosen = {0, len(stops) - 1}
            for _ in range(_WITNESSES - 2):
                novelty = scipy.spatial.distance.cdist(sides, sides[[*chosen]]).min(axis=1)
                chosen.add(int(np.argmax(novelty * weights)))
            self._witnesses[one.id] = [stops[at] for at in sorted(chosen)]
        return self._witnesses[one.id]

    def deepest_centre_m(self, one: MapObject) -> tuple[float, ...]:
        """Where an object's centre is if it goes as far back as it may.

        What was seen from only one side, and not from above, may be the end of something long.
        """
        if one.id not in self._deepest:
            witnesses = self.witnesses_of(one)
            is_depth_seen = _sweep_deg(one, witnesses) >= _SWEEP_TO_SEE_A_SIDE_DEG or any(
                stop.looks_down_on(one, self.map.up) for stop in witnesses if self.map.up
            )
            towards = np.mean([stop.side_of(one) for stop in witnesses], axis=0)
            back_m = 0 if is_depth_seen else _MAX_LENGTH_PER_END * max(one.size_m) / 2
            self._deepest[one.id] = tuple(one.centre_m - back_m * towards)
        return self._deepest[one.id]

    def identity_of(self, one: MapObject) -> tuple[int, str, Box]:
        """What stands for an object in a seed. Its id depends on how its dataset was extended."""
        first = self._plain_stops[one.id][0]
        return first.index, one.name, first.plain[one.id]

    def tours_of(
        self, subject: MapObject, batch: int, suits: Suits, length: int | None = None
    ) -> list[Tour]:
        """Tours in which an object is plain, through stops that all suit a question about it."""
        starts = [*filter(suits, self._plain_stops[subject.id])]
        # Each has its own seed, so that a longer recording changes only those near its end.
        seed = draw(self.identity_of(subject), batch, length)
        found = (
            self._through(starts, length, suits, Random(seed + number))
            for number in range(_TOURS_IN_A_BATCH if starts else 0)
        )
        return self._distinct(way for way in found if length in (None, len(way)))

    def tours_to(self, frame_index: int) -> list[Tour]:
        """Tours that end at a frame."""
        if not (last := self.stops.get(frame_index)):
            return []
        random = Random(frame_index)
        lengths = (random.randint(1, MAX_VIEWS - 1) for _ in range(_TOURS_IN_A_BATCH))
        ways = (_wander(last, self._earlier, steps, None, random) for steps in lengths)
        return self._distinct((*reversed(way), last) for way in ways)

    def pairs_of(self, subject: MapObject, batch: int) -> list[Tour]:
        """Tours of two images, in both of which an object is plain."""
        pairs = [
            (earlier, stop)
            for stop in self._plain_stops[subject.id]
            for earlier in self._earlier[stop]
            if subject.id in earlier.plain
        ]
        random = Random(draw(self.identity_of(subject), batch))
        return self._distinct(random.sample(pairs, min(len(pairs), _TOURS_IN_A_BATCH)))

    def _through(
        self, starts: Sequence[Stop], length: int | None, suits: Suits, random: Random
    ) -> tuple[Stop, ...]:
        start, length = random.choice(starts), length or random.randint(2, MAX_VIEWS)
        # Half start at the object, since only a long way from it leaves it behind.
        back = 0 if random.random() < 0.5 else random.randint(1, length - 1)
        before = _wander(start, self._earlier, back, suits, random)
        after = _wander(start, self._later, length - 1 - len(before), suits, random)
        return (*reversed(before), start, *after)

    def _distinct(self, ways: Iterable[tuple[Stop, ...]]) -> list[Tour]:
        """Each way once, unless it spans a jump in the poses, which no one link need show."""
        return [
            Tour(stops, self)
            for stops in dict.fromkeys(ways)
            if len(stops) > 1 and stops[0].index >= stops[-1].viewpoint.steady_since
        ]

    def _stops(self) -> Iterable[Stop]:
        waypoints = {one.frame_index: one for one in self.map.path}
        believed = {
            one.id
            for one in self.map.objects
            if one.is_reviewed or any(view.was_sure for view in one.views)
        }
        for viewpoint in self.map.viewpoints:
            if waypoint := waypoints.get(viewpoint.frame_index):
                yield _stop(viewpoint, waypoint, self.map.views_in(waypoint.frame_index), believed)


def _stop(
    viewpoint: Viewpoint,
    waypoint: Waypoint,
    views: Sequence[tuple[MapObject, View]],
    believed: set[int],
) -> Stop:
    shown, credible = defaultdict(set), defaultdict(set)
    placed = {view.sighting_id for _, view in views}
    for name in (name for at, name in viewpoint.credible.items() if at not in placed):
        shown[name].add(UNPLACED)
        credible[name].add(UNPLACED)
    views = [(one, v) for one, v in views if one.state != State.ruled_out and v.fit != Fit.repeat]
    for one, view in views:
        shown[one.name].add(one.id)
        if one.id in believed or view.sighting_id in viewpoint.credible:
            credible[one.name].add(one.id)
    boxes = Counter(one.id for one, _ in views)  # a reviewer may have joined an object's halves
    plain = {
        one.id: view.box_xyxy
        for one, view in views
        if one.state == State.sure and boxes[one.id] == 1 and _is_plain(view, viewpoint)
    }
    return Stop(viewpoint, waypoint.position_m, waypoint.time_s, shown, credible, plain)


def _sweep_deg(one: MapObject, plain_stops: Iterable[Stop]) -> float:
    """The widest angle between two views that show all of an object. It bounds its depth."""
    whole = [stop.side_of(one) for stop in plain_stops if not stop.cuts_off(one)]
    chord = max((math.dist(*pair) for pair in combinations(whole, 2)), default=0)
    return math.degrees(2 * math.asin(min(chord / 2, 1))) if whole else -1


def _is_plain(view: View, viewpoint: Viewpoint) -> bool:
    box, image = view.box_xyxy, Box(0, 0, *viewpoint.image_size)
    least_area = _PLAIN_SHARE_IF_CUT * image.area if box.is_at_edge_of(image) else 0
    return (
        view.fit == Fit.plain
        and min(box.width, box.height) >= _PLAIN_SIDE_PX
        and box.area >= max(_PLAIN_AREA_PX, least_area)
    )


def _wander(
    start: Stop,
    links: Mapping[Stop, Sequence[Stop]],
    steps: int,
    suits: Suits | None,
    random: Random,
) -> list[Stop]:
    """Up to so many stops from a start. Long steps are likelier, since they show more."""
    way = [start]
    while len(way) <= steps and (onward := [*filter(suits, links.get(way[-1], ()))]):
        way.append(onward[int(len(onward) * random.random() ** 0.5)])
    return way[1:]
