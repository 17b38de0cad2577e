"""Which of a map's objects a phrase certainly describes, which it may, and where else one could be.

The solver proper takes a scene to be complete. Here nothing follows from what the map lacks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product

import numpy as np

from groundqa.challenge.boxes import Vector, gap_m
from groundqa.challenge.mapped.scene import MappedObject, MappedScene
from groundqa.challenge.mapped.space import Mask, Points
from groundqa.challenge.mapped.tolerance import (
    error_m,
    is_clearly_nearer,
    relation_span,
    surely_apart,
)
from groundqa.challenge.scene import ChallengeScene
from groundqa.challenge.solver import relations
from groundqa.challenge.solver.query import Clause, Phrase, Unanswerable
from groundqa.challenge.solver.words import WORDS, head_of, is_same_name, objects_called
from groundqa.mapping.objects import State

MAX_COMPARISONS = 20_000

_FURNITURE_HEIGHTS_M: dict[str, float] = WORDS["furniture_heights_m"]
_FURNITURE_WIDTH_M, _SMALL_THING_M = 0.3, 0.2
# The widest gap between two footprints at which the solver may still find the relation.
_REACH_M = {"on": 0.2, "in": 0.2, "on or in": 0.2, "below": 0.9, "beside": 0.9, "near": 1.25}
_ON_TOP_M = 0.4

Path3d = Sequence[Vector]


@dataclass(frozen=True)
class Found:
    certain: list[MappedObject]
    possible: list[MappedObject]  # with the certain ones
    hiding_places: Points | None  # None if there is no telling where
    may_lie_beyond: bool  # outside the grid of seen space

    @property
    def may_be_hidden(self) -> bool:
        return self.hiding_places is None or self.may_lie_beyond or len(self.hiding_places) > 0


@dataclass(frozen=True)
class _Anchors:
    objects: list[MappedObject]
    is_complete: bool  # no other can be meant
    any_will_do: list[MappedObject] = field(default_factory=list)  # for "a table", the certain ones


def is_furniture(noun: str) -> bool:
    return head_of(noun) in _FURNITURE_HEIGHTS_M


class MapSelector:
    """With `room_path_m`, the question is about the room in which the robot drove that path."""

    def __init__(self, scene: MappedScene, room_path_m: Path3d | None) -> None:
        self._scene, self._comparisons = scene, 0
        self._area = scene.area(ends_at_doors=room_path_m is not None)
        self._room = None
        if scene.space and room_path_m is not None:
            self._room = scene.space.main_room(room_path_m)
        self._hiding_places = cache(self._find_hiding_places)

    def noun_of(self, phrase: Phrase) -> str:
        """The name under which the run looked for it. Raises Unanswerable if there is none."""
        noun = " ".join(filter(None, (phrase.size, phrase.color, phrase.noun)))
        if any(is_same_name(noun, name) for name in self._scene.names):
            return noun
        if noun != phrase.noun:
            raise Unanswerable(
                f'the map does not know which objects are "{phrase.color or phrase.size}"'
            )
        raise Unanswerable(f'the run that made the map did not look for "{noun}"')

    def named(self, noun: str) -> list[MappedObject]:
        """Those that the noun may cover, with the ones that were ruled out."""
        by_item = {one.item: one for one in self._scene.objects}
        return [by_item[item] for item in objects_called(ChallengeScene(tuple(by_item)), noun)]

    def select(self, phrase: Phrase, supposed: MappedObject | None = None) -> Found:
        """`supposed` is taken for one more doubtful object of the phrase's name."""
        noun = self.noun_of(phrase)
        named = [one for one in self.named(noun) if one.state != State.ruled_out]
        if (phrase.clauses or phrase.definite) and any(
            one.moves and one.was_ever_sure for one in named
        ):
            raise Unanswerable(f'the map has a "{noun}" that moves, and not where it was when')
        certain = [one for one in named if self._is_certainly(one, noun)]
        # What is not furniture may also hang above the grid.
        may_lie_beyond = not self._area or self._area.is_open or not is_furniture(noun)
        possible = [*named, *filter(None, [supposed])]
        found = Found(certain, possible, self._hiding_places(noun), may_lie_beyond)
        for clause in sorted(phrase.clauses, key=lambda clause: bool(clause.rank)):
            found = self._ordered(found, clause) if clause.rank else self._related(found, clause)
        return found

    def _is_certainly(self, one: MappedObject, noun: str) -> bool:
        space, room = self._scene.space, self._room
        is_elsewhere = space and room is not None and not space.holds(room, one.item.box)
        return one.is_firm and is_same_name(noun, one.name) and not is_elsewhere

    def _find_hiding_places(self, noun: str) -> Points | None:
        scene = self._scene
        was_always_sought = any(is_same_name(noun, name) for name in scene.names_in_every_frame)
        if not (scene.space and self._area and was_always_sought):
            return None
        height_m = _FURNITURE_HEIGHTS_M.get(head_of(noun))
        size_m = (_FURNITURE_WIDTH_M, height_m) if height_m else (_SMALL_THING_M, _SMALL_THING_M)
        solids = [one.item.box for one in scene.objects if one.is_firm]
        return scene.space.hiding_places(self._area, size_m, solids, on_floor=bool(height_m))

    def _anchors(self, phrase: Phrase) -> _Anchors:
        found = self.select(phrase)
        if not phrase.names_one:
            return _Anchors(found.possible, not found.may_be_hidden, found.certain)
        if len(surely_apart(one.item for one in found.certain)) == 1:
            # Whoever says "the sofa" knows of one, so neither a stray box nor unseen space is it.
            return _Anchors([one for one in found.possible if one.was_ever_sure], is_complete=True)
        return _Anchors(found.possible, bool(found.possible) and not found.may_be_hidden)

    def _spend(self, *sizes: int) -> None:
        self._comparisons += math.prod(sizes)
        if self._comparisons > MAX_COMPARISONS:
            raise Unanswerable(f"it takes over {MAX_COMPARISONS:,} comparisons of objects")

    def _related(self, found: Found, clause: Clause) -> Found:
        sides = [self._anchors(phrase) for phrase in clause.anchors]
        sides *= 2 if clause.relation == "between" and len(sides) == 1 else 1
        self._spend(len(found.possible), *(len(side.objects) for side in sides))
        spans = {one: _span(one, clause, sides) for one in found.possible}
        if clause.negated:
            spans = {one: (not may, not must) for one, (must, may) in spans.items()}
        narrowed = replace(
            found,
            certain=[one for one in found.certain if spans[one][0]],
            possible=[one for one in found.possible if spans[one][1]],
        )
        is_local = clause.relation in _REACH_M and not (clause.negated or clause.inverse)
        if not (is_local and sides[0].is_complete) or found.hiding_places is None:
            return narrowed
        is_within_reach = np.zeros(len(found.hiding_places), bool)
        for anchor in sides[0].objects:
            is_within_reach |= _within_reach(found.hiding_places, anchor, clause.relation)
        return replace(
            narrowed, hiding_places=found.hiding_places[is_within_reach], may_lie_beyond=False
        )

    def _ordered(self, found: Found, clause: Clause) -> Found:
        if not clause.anchors:
            raise Unanswerable(f"the map's boxes are too rough to tell the {clause.relation}")
        if clause.rank != 1:
            raise Unanswerable("the map tells only the closest and the farthest")
        anchors = self._anchors(clause.anchors[0])
        if not (anchors.is_complete and anchors.objects):
            return replace(found, certain=[])
        self._spend(len(found.possible), len(found.certain), len(anchors.objects))
        is_closest = clause.relation == "closest"

        def beats(a: MappedObject, b: MappedObject) -> bool:
            near, far = (a, b) if is_closest else (b, a)
            return all(
                one is not a and is_clearly_nearer(near.item.box, far.item.box, one.item.box)
                for one in anchors.objects
            )

        possible = [b for b in found.possible if not any(beats(a, b) for a in found.certain)]
        places = found.hiding_places
        for one in found.certain:
            places = None if places is None else places[_may_beat(places, one, anchors, is_closest)]
        may_lie_beyond = found.may_lie_beyond and not (is_closest and found.certain)
        left = Found([], possible, places, may_lie_beyond)
        is_settled = len(possible) == 1 and possible[0] in found.certain and not left.may_be_hidden
        return replace(left, certain=possible) if is_settled else left


def _span(one: MappedObject, clause: Clause, sides: list[_Anchors]) -> tuple[bool, bool]:
    """Whether the clause must hold of the object, and whether it may."""
    degree_of: Callable[..., float] = relations.BINARY.get(clause.relation, relations.between)
    reach_m, spans = _REACH_M.get(clause.relation, math.inf), {}
    for chosen in product(*(side.objects for side in sides)):
        if len({one, *chosen}) > len(chosen):
            items = [it.item for it in ((*chosen, one) if clause.inverse else (one, *chosen))]
            spans[chosen] = relation_span(degree_of, items, reach_m)
    is_complete = all(side.is_complete for side in sides)
    for_some = any(
        spans.get(chosen, (False,))[0] for chosen in product(*(side.any_will_do for side in sides))
    )
    is_named = all(phrase.definite for phrase in clause.anchors)
    for_all = is_named and is_complete and bool(spans) and all(must for must, _ in spans.values())
    return for_some or for_all, not is_complete or any(may for _, may in spans.values())


def _gaps_m(places: Points, one: MappedObject) -> Points:
    """From above, to the object's footprint."""
    cos, sin = math.cos(one.heading_rad), math.sin(one.heading_rad)
    along_sides = (places[:, :2] - one.centre_m[:2]) @ [[cos, -sin], [sin, cos]]
    return np.asarray(np.hypot(*(np.abs(along_sides) - np.divide(one.size_m[:2], 2)).clip(0).T))


def _within_reach(places: Points, anchor: MappedObject, relation: str) -> Mask:
    box, reach_m = anchor.item.box, _REACH_M[relation]
    is_near = _gaps_m(places, anchor) <= reach_m + error_m(box)
    if relation == "on":
        is_near &= (places[:, 2] > box.center[2]) & (places[:, 2] < box.top + _ON_TOP_M)
    return np.asarray(is_near)


def _may_beat(places: Points, one: MappedObject, anchors: _Anchors, is_closest: bool) -> Mask:
    """Where an object could be that is nearer to an anchor than this one is, or farther."""
    may = np.zeros(len(places), bool)
    for anchor in anchors.objects:
        own, other = one.item.box, anchor.item.box
        sign, margin_m = (1 if is_closest else -1), error_m(own)
        to_centre_m = np.linalg.norm(places[:, :2] - other.center[:2], axis=1)
        may |= sign * (to_centre_m - math.dist(own.center, other.center)) < margin_m
        may |= sign * (_gaps_m(places, anchor) - gap_m(own, other)) < margin_m
    return may
