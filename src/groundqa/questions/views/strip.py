"""A tour with its observations: the checks and the measures that reach across its images."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Points
from groundqa.mapping.objects import MapObject
from groundqa.observation.sightings import Span
from groundqa.questions import marks
from groundqa.questions.family import Label, Rejection
from groundqa.questions.plan_view import PlanView, page_axes
from groundqa.questions.views.shapes import Gap, Shape, shape_of, views_agree
from groundqa.questions.views.shots import OUTLINE_ERROR, Shot, Silhouette
from groundqa.questions.views.tours import Tour

REASONS = {
    "no_suitable_views": "No chain of overlapping views shows each object plainly and alone.",
    "views_disagree": "The object's masks in different views are not of one thing.",
    "may_have_moved": "The object may not have stayed in one place.",
    "may_be_in_view": "Part of an object may show in an image that must not show it.",
}
_DRIFT = noise.RangeNoise(0, 0.01)  # of the way between two views
MAX_VACATED_SHARE = 0.1  # of its points in one view
_BOUND_QUANTILES = (0.03, 0.97)
# Of the diagonal of what was seen of an object: how far its centre may be from the middle of that.
_CENTRE_ERROR, _CENTRE_ERROR_IF_CUT = 0.25, 0.5
_UNSEEN_MARGIN = 0.1  # of its size, for the parts that no mask took in
_BOX_GRID = np.array(list(product(np.linspace(0, 1, 7), repeat=3)))


class Place(NamedTuple):
    """Where an object's centre is."""

    centre_xyz: NDArray[np.float64]
    error_m: float


class Strip:
    """Each method gives evidence, or raises a `Rejection`. Points are in the world."""

    def __init__(self, tour: Tour, shot_of: Callable[[int], Shot]) -> None:
        self.tour, self._shot_of = tour, shot_of
        self.shots = [shot_of(index) for index in tour.frames]
        self._shapes: dict[int, Shape] = {}

    def the(self, name: str) -> MapObject:
        """What "the chair" means in all of these images."""
        if not (one := self.tour.nameable.get(name)):
            raise Rejection("no_suitable_views", f"no one {name} is plain and stays in place")
        self.check_looked_for(name)
        self.rule_out_motion(one)
        silhouettes, witnesses = self._silhouettes(one)
        if silhouettes and not views_agree(silhouettes, witnesses):
            raise Rejection("views_disagree", f"the views disagree on where the {name} is")
        return one

    def unboxed(self, name: str, shot: Shot) -> Iterator[MapObject]:
        """The resting objects of a name that an image may show, though it has no box for them."""
        walk, image = self.tour.walk, shot.image
        boxed = {sighting.object_id for sighting in shot.sightings(name)}
        sight_m = image.ranges_m[np.isfinite(image.ranges_m)].max(initial=0)
        for one in map(walk.objects.__getitem__, walk.subject_ids[name] - boxed):
            if one.moves or math.dist(one.centre_m, image.position) > sight_m + max(one.size_m):
                continue
            if image.may_show(image.locate(one.centre_m + (_BOX_GRID - 0.5) * one.size_m)).any():
                yield one

    def rule_out_motion(self, one: MapObject) -> None:
        """Check that no view sees through where another had it. The map misses slow motion."""
        if one.id not in self.tour.walk.still_ids:
            raise Rejection("may_have_moved", f"the {one.name} was not seen to stay in place")
        shots = [*self.shots, *self.witnesses(one)]
        if any(a.vacated_share(one, b) > MAX_VACATED_SHARE for a, b in product(shots, shots)):
            raise Rejection("may_have_moved", f"one view shows the {one.name}'s place partly empty")

    def check_looked_for(self, name: str) -> None:
        """An author chooses names frame by frame, and the map knows only those."""
        if any(name not in shot.observation.names for shot in self.shots):
            raise Rejection("no_suitable_views", f"no model looked for a {name} in one image")

    def rule_out_in(self, shot: Shot, one: MapObject) -> None:
        """Check that an image shows nothing of an object."""
        witnessed = [at.world_xyz for other in self.witnesses(one) if (at := other.placed(one))]
        level_xyz = self._level(np.vstack([self.seen_xyz(one), *witnessed]))
        low, high = np.quantile(level_xyz, _BOUND_QUANTILES, axis=0)
        margin_m = _UNSEEN_MARGIN * np.linalg.norm(high - low)
        box_xyz = (low - margin_m + _BOX_GRID * (high - low + 2 * margin_m)) @ self.axes.T
        is_sighted = any(other.object_id == one.id for other in shot.sightings(one.name))
        if is_sighted or shot.image.may_show(shot.image.locate(box_xyz)).any():
            raise Rejection("may_be_in_view", f"an image that should not may show the {one.name}")

    @cached_property
    def axes(self) -> NDArray[np.float64]:
        """As columns: two level directions, the second to the left of the first, and up."""
        up = self._known_up if self._known_up is not None else self.tour.walk.map.up
        right, down = page_axes((0, 0, 1) if up is None else up).T
        return np.column_stack([right, -down, np.cross(right, -down)])

    def true_up(self) -> NDArray[np.float64]:
        """For what is judged on the floor's plane. `axes` may go by the tops of the images."""
        if self._known_up is None:
            raise Rejection("no_floor", "nothing records which way is up, and no floor is in view")
        return self._known_up

    @cached_property
    def _known_up(self) -> NDArray[np.float64] | None:
        return next((shot.up for shot in reversed(self.shots) if shot.up is not None), None)

    def plain_shots(self, one: MapObject) -> list[Shot]:
        plain = {stop.index for stop in self.tour.plain_stops(one)}
        shots = [shot for shot in self.shots if shot.index in plain and not shot.hides_most_of(one)]
        if not shots:
            raise Rejection("no_suitable_views", f"too little of the {one.name} shows in any image")
        return shots

    def seen_xyz(self, one: MapObject) -> Points:
        placed = [at for shot in self.plain_shots(one) if (at := shot.placed(one))]
        if not placed:
            raise Rejection("no_grounded_object", f"the {one.name} has no mask with points on it")
        return np.vstack([at.world_xyz for at in placed])

    def place(self, one: MapObject) -> Place:
        low, high = np.quantile(self._level(self.seen_xyz(one)), _BOUND_QUANTILES, axis=0)
        is_cut = all(stop.cuts_off(one) for stop in self.tour.plain_stops(one))
        share = _CENTRE_ERROR_IF_CUT if is_cut else _CENTRE_ERROR
        centre_xyz = self.axes @ (low + high) / 2
        # The map has seen it from more sides, though with more of what its masks spilled onto.
        off_map_m = np.linalg.norm(self._level(centre_xyz - one.centre_m)[:2])
        error_m = max(share * np.linalg.norm((high - low)[:2]), off_map_m / 2)
        return Place(centre_xyz, float(error_m))

    def shape(self, one: MapObject) -> Shape:
        if one.id not in self._shapes:
            silhouettes, witnesses = self._silhouettes(one)
            # One mask can leave out a part, or outline what is behind glass, unchallenged.
            if not silhouettes or len(silhouettes) + len(witnesses) < 2:
                raise Rejection("no_clean_surface", f"the {one.name} lacks two clean masks")
            self._shapes[one.id] = shape_of(silhouettes, witnesses, self.axes[:, 2])
        return self._shapes[one.id]

    def gap(self, one: MapObject, other: MapObject) -> Gap:
        """Between two objects' closest points, allowing for their outlines' error and for drift."""
        (low_m, high_m), ends_xyz = self.shape(one).gap_to(self.shape(other))
        drift_m = self.drift_m(self.plain_shots(one), self.plain_shots(other))
        error_m = math.hypot(drift_m, *map(self._outline_error_m, (one, other), ends_xyz))
        return Gap(Span(max(low_m - error_m, 0), high_m + error_m), ends_xyz)

    def _outline_error_m(self, one: MapObject, at_xyz: NDArray[np.float64]) -> float:
        """How far off this point of an object may be, by the nearest view of it."""
        eyes_xyz = (shot.image.position for shot in self.plain_shots(one))
        return OUTLINE_ERROR.at(min(math.dist(eye_xyz, at_xyz) for eye_xyz in eyes_xyz))

    def drift_m(self, shots: Iterable[Shot], others: Iterable[Shot]) -> float:
        """How far the poses may have drifted between the nearest two of these views."""
        steps_m = (math.dist(a.image.position, b.image.position) for a, b in pairwise(self.shots))
        way_m = dict(zip(self.shots, np.cumsum([0, *steps_m]).tolist(), strict=True))
        apart_m: float = min(abs(way_m[a] - way_m[b]) for a, b in product(shots, others))
        return _DRIFT.at(apart_m)

    def label(
        self,
        answer: str | float,
        explanation: str,
        objects: Sequence[MapObject],
        captions: Sequence[str] = (),
    ) -> tuple[Label, PlanView]:
        """A label that boxes each object wherever it shows, and its plan to draw the measure on."""
        plan, boxes = PlanView(up=self.axes[:, 2].round(4).tolist()), []
        for shot in self.shots:
            plan.add_camera(shot.index, shot.image.world_from_camera, shot.image.camera)
        for one, caption in zip(objects, captions or [one.name for one in objects], strict=True):
            placed = [at.world_xyz for shot in self.plain_shots(one) if (at := shot.placed(one))]
            shape = self._shapes.get(one.id)
            for part_xyz in [shape.sure_xyz] if shape else _footprints(one, placed):
                plan.add_footprint(caption, part_xyz)
            boxes += [
                marks.box(sighting.box_xyxy, caption).on(shot.index)
                for shot in self.shots
                for sighting in shot.sightings(one.name)
                if sighting.object_id == one.id
            ]
        ids = {one.name: one.id for one in reversed(objects)}
        earlier = self.tour.frames[:-1]
        return Label(answer, explanation, boxes, earlier=earlier, plan=plan, object_ids=ids), plan

    def witnesses(self, one: MapObject) -> list[Shot]:
        """Other views of an object. They check the case's images, which must hold the answer."""
        indices = (stop.index for stop in self.tour.walk.witnesses_of(one))
        return [self._shot_of(index) for index in indices if index not in self.tour.frames]

    def _silhouettes(self, one: MapObject) -> tuple[list[Silhouette], list[Silhouette]]:
        """Those in the case's own images, and its witnesses'."""
        own, others = (
            [found for shot in shots if (found := shot.silhouette(one))]
            for shots in (self.plain_shots(one), self.witnesses(one))
        )
        return own, others

    def _level(self, world_xyz: Points) -> Points:
        return np.asarray(world_xyz @ self.axes)


def _footprints(one: MapObject, placed: list[Points]) -> list[Points]:
    """One for each view of something that moves, and otherwise one in all."""
    return placed if one.moves or not placed else [np.vstack(placed)]
