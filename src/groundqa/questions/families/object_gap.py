"""The distance between two objects' closest points, as a number."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.floor import Floor, Points
from groundqa.observation.sightings import Span
from groundqa.questions import marks
from groundqa.questions.checks import MAX_SPREAD, number_within, the_solid, whole
from groundqa.questions.family import Context, Label, PairFamily, Rejection
from groundqa.questions.measuring.far_sides import is_bare
from groundqa.questions.measuring.seen_space import SeenSpace
from groundqa.questions.measuring.solids import Extreme, Solid
from groundqa.questions.measuring.unseen import footprint, shadow_xyz

MIN_GAP_M = 0.3
_OUTLINE_ERROR_M = 0.02
_MAX_BORROWED_M = 0.1  # from an outline to the point that lent it a depth
_MIN_HIDDEN_M, _HIDDEN_SHARE = 0.05, 0.2  # how much nearer an unseen part may come than its edge
_FINE_STEPS = 48  # along a shadow, so that what is left of it ends where the object does
_THIRD_NEAREST = 2  # so that a stray point or two decide nothing


class ObjectGap(PairFamily):
    name = "object_gap"
    ability = "distance"
    template = "How far apart are the {name} and the {other} at their closest points, in meters?"
    answer_type = "number"
    needs = "cloud"
    uses_seen_space = True
    revision = 3
    reasons = {"gap_too_small": f"The objects may be less than {MIN_GAP_M} m apart."}

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        return (cls(object_query=a, comparison_query=b) for a, b in context.pairs)

    def answer(self, context: Context) -> Label:
        solids = first, second = [the_solid(context, name) for name in self.objects]
        # What was measured is at least the gap apart. Their unseen backs may come closer.
        slack_m = _slack_m(solids)
        surely_m = min(
            _apart_m(first.measured_xyz, second.measured_xyz),
            _apart_m(*map(_measured_outline, solids)) + _OUTLINE_ERROR_M + slack_m,
        )
        possibly_m = _apart_m(*map(shadow_xyz, solids)) - slack_m
        if context.floor_view:
            possibly_m = max(possibly_m, _apart_from_above_m(solids, context.floor_view.floor))
            is_open = possibly_m < max(MIN_GAP_M, surely_m / (1 + 2 * MAX_SPREAD) + 0.01)
            if context.space and is_open and surely_m >= MIN_GAP_M:
                seen_m = _apart_as_seen_m(solids, context.floor_view.floor, context.space)
                possibly_m = max(possibly_m, seen_m)
        span = Span(min(possibly_m, surely_m), surely_m)
        if span.low < MIN_GAP_M:
            raise Rejection("gap_too_small", f"they may be only {span.low:.2f} m apart")
        ends = [
            whole(_side_facing(own, other), f"the {name}'s near side")
            for name, own, other in zip(self.objects, solids, solids[::-1], strict=True)
        ]
        gap_m, explanation = number_within(
            span, f"the {' and the '.join(self.objects)} are apart by"
        )
        ends_xyz = np.array([end.at_xyz for end in ends])
        segment = marks.line(context.scene.frame.camera, ends_xyz, f"{gap_m:g} m")
        return Label(gap_m, explanation, [segment])


def _apart_from_above_m(solids: list[Solid], floor: Floor) -> float:
    footprints = first, second = [footprint(solid, floor) for solid in solids]
    unfitted = (solid for solid, its in zip(solids, footprints, strict=True) if not its.is_of_a_box)
    return _apart_m(first.level_xy, second.level_xy) - _slack_m(unfitted)


def _apart_as_seen_m(solids: list[Solid], floor: Floor, space: SeenSpace) -> float:
    """From above, without the parts of their shadows that other frames show to be bare."""
    left = []
    for solid in solids:
        shadow_xy = footprint(solid, floor, _FINE_STEPS).level_xy
        shadow_xy = shadow_xy[~is_bare(shadow_xy, solid, floor, space)]
        left.append(np.vstack([floor.level(solid.measured_xyz)[:, :2], shadow_xy]))
    return _apart_m(*left) - _slack_m(solids)


def _side_facing(own: Solid, other: Solid) -> Extreme:
    hidden_m = max(_MIN_HIDDEN_M, _HIDDEN_SHARE * own.size_m)
    return own.least(_distance_to(other.measured_xyz), near_m=hidden_m)


def _measured_outline(solid: Solid) -> Points:
    """The outline without thin parts, such as legs, whose depth was borrowed from far away."""
    is_measured = _distance_to(solid.measured_xyz)(solid.outline_xyz) <= _MAX_BORROWED_M
    return np.vstack([solid.measured_xyz, solid.outline_xyz[is_measured]])


def _slack_m(solids: Iterable[Solid]) -> float:
    """How far off outlines may be, whose depth is borrowed from the nearest measured points."""
    return sum(solid.unmeasured_m for solid in solids) / 4


def _apart_m(first: Points, second: Points) -> float:
    return float(np.sort(_distance_to(first)(second))[_THIRD_NEAREST])


def _distance_to(points: Points) -> Callable[[Points], NDArray[np.float64]]:
    tree = scipy.spatial.KDTree(points)
    return lambda others: np.asarray(tree.query(others)[0])
