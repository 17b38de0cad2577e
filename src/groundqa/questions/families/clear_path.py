"""How far a robot can drive straight ahead, as a number. Unobserved space is never free."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Points
from groundqa.observation.sightings import Span
from groundqa.questions import marks
from groundqa.questions.checks import number_within, the_floor_view
from groundqa.questions.family import Context, FrameFamily, Label, Rejection
from groundqa.questions.measuring.blind_zone import BlindZone
from groundqa.questions.measuring.floor_view import OBSTACLE_M, FloorView
from groundqa.questions.measuring.seen_space import LOW_RAY_M
from groundqa.questions.wording import meters_text
from groundqa.spec import Robot

_FIRST_OBSTACLE = "the first obstacle is at"
_WIDTH_SLACK_M = 0.1
_HEIGHT_SLACK_M = 0.03
_MIN_HITS = 3
_MIN_DISTANCE_M = 0.3  # anything nearer may be the robot itself
_STEP_M = 0.1
_LANE_M = 0.25
# No sensor sees the floor at its own feet. That stretch is excused only while it is short beside
# the sensor's height, and beside the whole answer too unless other frames show all of it free.
_MAX_BLIND_HEIGHTS, _MAX_BLIND_SHARE = 3, 1 / 3
_MAX_BLIND_INDOORS_M = 1.0  # for a depth camera: a longer stretch could hide a table


class ClearPath(FrameFamily):
    name = "clear_path"
    ability = "navigation"
    template = (
        "How far can a robot {width} wide drive straight ahead before it meets an obstacle, "
        "in meters?"
    )
    answer_type = "number"
    needs = "cloud"
    uses_seen_space = True
    revision = 2
    reasons = {
        "no_obstacle_in_view": "No obstacle in the robot's way is both measured and in the image.",
        "path_not_observed": "Some of the way to the obstacle was not seen to be level and free.",
    }

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"width": meters_text(context.robot.width_m)}

    def answer(self, context: Context) -> Label:
        view, robot = the_floor_view(context), context.robot
        narrow_m, wide_m = robot.width_m - _WIDTH_SLACK_M, robot.width_m + _WIDTH_SLACK_M
        slack_m = _HEIGHT_SLACK_M + view.placing_error_m
        heights_m = OBSTACLE_M + slack_m, robot.height_m - slack_m
        surely_m = _first_hit_m(view.visible_xyz, narrow_m, *heights_m)
        if not _MIN_DISTANCE_M <= surely_m < math.inf:
            raise Rejection("no_obstacle_in_view", "the image shows nothing measured in the way")
        heights_m = OBSTACLE_M - _HEIGHT_SLACK_M, robot.height_m + slack_m
        possibly_m = _first_hit_m(view.cloud_xyz, wide_m, *heights_m)
        distance_m, explanation = number_within(Span(possibly_m, surely_m), _FIRST_OBSTACLE)
        steps_m = np.arange(_STEP_M, 0.97 * possibly_m - _STEP_M, _STEP_M)
        blind_m, is_seen_free = _blind_steps_m(view, robot, steps_m), False
        if context.space and len(blind_m):
            zone = BlindZone(context.space, view.floor, robot, blind_m)
            possibly_m = min(possibly_m, _first_hit_in_m(zone, robot, *heights_m))
            distance_m, explanation = number_within(Span(possibly_m, surely_m), _FIRST_OBSTACLE)
            if zone.has_motion():
                raise Rejection("path_not_observed", "something moved by the floor under the view")
            is_seen_free = zone.is_free()
        if len(blind_m) == len(steps_m) and not is_seen_free:
            raise Rejection("path_not_observed", f"no floor before {possibly_m:.1f} m was seen")
        start_m = blind_m.max(initial=0)
        longest_m = _MAX_BLIND_HEIGHTS * max(view.floor.camera_height_m, 0.3)
        excused_m = _MAX_BLIND_SHARE * possibly_m
        if (cloud := context.scene.frame.cloud) and cloud.is_depth:
            excused_m = min(excused_m, _MAX_BLIND_INDOORS_M)
        if start_m > longest_m or (start_m > excused_m and not is_seen_free):
            unseen = f"the first {start_m:.1f} m of {possibly_m:.1f} are unseen"
            raise Rejection("path_not_observed", unseen)
        if start_m:
            explanation += f"; the first {start_m:.1f} m lie under the sensor's view"
            explanation += ", and other frames show them free" if is_seen_free else ""

        near_m, half_m = max(start_m, _MIN_DISTANCE_M), robot.width_m / 2
        corners = [(-half_m, near_m), (-half_m, distance_m), (half_m, distance_m), (half_m, near_m)]
        corridor_xyz = view.floor.in_camera(np.column_stack([corners, np.zeros(4)]))
        corridor = marks.line(context.scene.frame.camera, corridor_xyz, f"{distance_m:g} m")
        return Label(distance_m, explanation, [marks.region(view.floor_mask), corridor])


def _first_hit_m(xyz: Points, width_m: float, low_m: float, high_m: float) -> float:
    """How far ahead the first few points that lie together in the corridor are."""
    right_m, ahead_m, up_m = xyz.T
    is_inside = (
        (np.abs(right_m) <= width_m / 2) & (ahead_m > 0) & (low_m <= up_m) & (up_m <= high_m)
    )
    hits_m = np.sort(ahead_m[is_inside])
    last_m = hits_m[_MIN_HITS - 1 :]
    together = np.flatnonzero(last_m - hits_m[: len(last_m)] <= noise.SAME_OBSTACLE.at(last_m))
    return float(hits_m[together[0]]) if len(together) else math.inf


def _first_hit_in_m(zone: BlindZone, robot: Robot, low_m: float, high_m: float) -> float:
    """The nearest that anything which another frame saw in the blind zone may be."""
    hits_m = []
    for xyz, error_m in zone.clouds():
        width_m = robot.width_m + max(_WIDTH_SLACK_M, 2 * error_m)
        farthest_xyz = np.add(xyz, (0, error_m, 0))  # what seems just behind may be ahead
        hits_m.append(max(_first_hit_m(farthest_xyz, width_m, low_m, high_m) - 2 * error_m, 0))
    # Beyond the zone, the frame itself shows what stood there when it was taken.
    return min((hit_m for hit_m in hits_m if hit_m <= zone.end_m + _STEP_M), default=math.inf)


def _blind_steps_m(
    view: FloorView, robot: Robot, steps_m: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The steps of the blind zone at the path's start. Any other unseen stretch rejects it."""
    observed = _observed(view, robot.width_m, robot.height_m, steps_m)
    is_blind = ~np.logical_or.accumulate(observed)
    if len(unseen_m := steps_m[~(observed | is_blind)]):
        raise Rejection("path_not_observed", f"no ray shows free floor at {unseen_m[0]:.1f} m")
    return np.asarray(steps_m[is_blind])


def _observed(
    view: FloorView, width_m: float, height_m: float, steps_m: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Whether, at each step, a ray passes through every lane low enough to have met an obstacle.

    A ray that ends below the floor shows a drop, and so does not count.
    """
    eye_m, lanes = view.floor.camera_height_m, math.ceil(width_m / _LANE_M)
    right_m, ahead_m, up_m = view.cloud_xyz.T
    ends = view.cloud_xyz[(np.abs(right_m) < ahead_m) & (up_m > -OBSTACLE_M)]
    across, rise = ends[:, 0] / ends[:, 1], (ends[:, 2] - eye_m) / ends[:, 1]
    observed = []
    for step_m in steps_m:
        passes_low = (ends[:, 1] >= step_m - _STEP_M / 2) & (eye_m + rise * step_m <= LOW_RAY_M)
        lane = np.floor((across[passes_low] * step_m / width_m + 0.5) * lanes)
        sees_high_enough = eye_m + rise.max(initial=-math.inf) * step_m >= height_m
        observed.append(sees_high_enough and np.isin(range(lanes), lane).all())
    return np.array(observed, dtype=np.bool_)
