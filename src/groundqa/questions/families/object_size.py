"""The longest side of the smallest upright box round an object, over several views."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.floor import Points
from groundqa.mapping.objects import MapObject
from groundqa.observation.sightings import Span
from groundqa.observation.vocabulary import USUAL_SIZES_M, everyday_noun
from groundqa.questions.checks import MAX_SPREAD, number_within
from groundqa.questions.family import Label, ObjectFamily, Rejection
from groundqa.questions.views.family import Candidate, ViewsFamily
from groundqa.questions.views.shapes import STRAY_QUANTILES, Shape
from groundqa.questions.views.shots import Shot
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk

_MIN_PLAIN_VIEWS = 2
_USUAL_WITHIN = 0.25  # a guess that is so near counts as correct
_TURNS_RAD = np.radians(np.arange(0, 90, 2))
_COS, _SIN = np.cos(_TURNS_RAD), np.sin(_TURNS_RAD)
_SIDES = np.array([[_COS, _SIN], [-_SIN, _COS]]).transpose(2, 0, 1)  # by turn, side and axis
_NEARLY_SMALLEST = 1.08  # a box with up to so many times the least area may be the object's
_FLAT_WITHIN_M = 0.04
_STANDS_WITHIN_M = 0.15  # of the floor: feet are thin, and their points pass for the floor's


class ObjectSize(ViewsFamily, ObjectFamily):
    name = "object_size"
    ability = "size"
    template = "How long is the longest side of the {name}, in meters?"
    id_word = "size"
    answer_type = "number"
    reasons = {
        **ViewsFamily.reasons,
        "end_not_seen": "The object may go on where no view shows it.",
        "usual_size": "The object has the size that most of its kind have, which needs no image.",
    }
    per_object = 1
    is_viewpoint_free = True

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        if len(tour.plain_stops(subject)) >= _MIN_PLAIN_VIEWS:
            yield Candidate(cls(object_query=subject.name), subject.id, tour.sweep_deg(subject))

    def measure(self, strip: Strip) -> Label:
        one = strip.the(self.object_query)
        shape, level, up = strip.shape(one), strip.axes[:, :2], strip.axes[:, 2]
        if sum(view.shot in strip.shots for view in shape.views) < _MIN_PLAIN_VIEWS:
            raise Rejection(
                "no_clean_surface", f"only one image has a clean mask of the {one.name}"
            )
        height_m = _height_m(shape, dict.fromkeys([*strip.shots, *strip.witnesses(one)]))
        sides_m, sides_xy = _likely_boxes(shape.sure_xyz @ level, shape.errors_m)
        least_m = max(float(sides_m.max(axis=1).min()), height_m.low, 0)
        is_tall = least_m == height_m.low
        directions = sides_xy.reshape(-1, 2) @ level.T
        most_m, limit_m = height_m.high, (1 + 2 * MAX_SPREAD) * least_m
        for along in directions:
            most_m = max(most_m, shape.most_length_m(along, up, limit_m))
            if most_m >= limit_m:
                seen = f"{least_m:.2f} m of the {one.name} is surely seen"
                raise Rejection("end_not_seen", f"{seen}, and it may be over {limit_m:.2f} m")
        what = f"the {one.name}'s longest side, its {'height' if is_tall else 'length'}, is"
        size_m, explanation = number_within(Span(least_m, most_m), what)
        usual_m = USUAL_SIZES_M.get(everyday_noun(one.name) or "")
        if usual_m and abs(usual_m / size_m - 1) <= _USUAL_WITHIN:
            raise Rejection("usual_size", f"{explanation}, and most are about {usual_m:g} m")
        label, plan = strip.label(size_m, explanation, [one])
        middle_xyz = (shape.sure_xyz.min(axis=0) + shape.sure_xyz.max(axis=0)) / 2
        half_xyz = (up if is_tall else directions[sides_m[0].argmax()]) * size_m / 2
        caption = f"{size_m:g} m{' high' if is_tall else ''}"
        plan.add_line(middle_xyz - half_xyz, middle_xyz + half_xyz, caption)
        return label


def _likely_boxes(
    sure_xy: Points, errors_m: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The least lengths, and the directions, of the two sides of each box that may be the smallest.

    The first lies along its flat sides: round an L that is partly seen, the smallest is askew.
    """
    along_m = _SIDES @ sure_xy.T
    areas = np.ptp(np.quantile(along_m, STRAY_QUANTILES, axis=2), axis=0).prod(axis=1)
    small = np.flatnonzero(areas <= _NEARLY_SMALLEST * areas.min())
    flatness = [sum(map(_crowding, sides)) for sides in along_m]
    turns = [*dict.fromkeys([np.argmax(flatness), small[0], small[len(small) // 2], small[-1]])]
    # Noise makes the points of several views reach too far, so each is drawn in by its error.
    first_m = np.quantile(along_m[turns] + errors_m, STRAY_QUANTILES[0], axis=2)
    last_m = np.quantile(along_m[turns] - errors_m, STRAY_QUANTILES[1], axis=2)
    return last_m - first_m, _SIDES[turns]


def _crowding(along_m: NDArray[np.float64]) -> int:
    """How many pairs of points are equally far along a direction."""
    counts = np.bincount(((along_m - along_m.min()) / _FLAT_WITHIN_M).astype(np.intp))
    return int(counts @ counts)


def _height_m(shape: Shape, shots: Iterable[Shot]) -> Span:
    """It may reach down to the floor, since a mask often leaves out a pot or a stand."""
    by_floor = [
        (*np.quantile(sure_m, STRAY_QUANTILES), possible_m.max())
        for shot in shots
        if (sure_m := shot.heights_m(shape.sure_xyz)) is not None
        and (possible_m := shot.heights_m(shape.possible_xyz)) is not None
    ]
    if not by_floor:
        raise Rejection("no_floor", "no image shows the floor, down to which it may reach")
    bottom_m, top_m, highest_m = np.median(by_floor, axis=0).tolist()
    seen_m = top_m - (0 if bottom_m <= _STANDS_WITHIN_M else bottom_m)
    return Span(seen_m - 2 * float(shape.errors_m.min()), highest_m)
