"""How far an object may reach behind the part of it that the camera sees.

Whatever is unseen lies in the object's shadow, along the rays through its outline. Each rule here
limits a ray's stretch: how far the object may go on along it, as a multiple of the outline's range.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Floor, Points
from groundqa.questions.measuring.solids import MIN_OPEN_POINTS, RIM_RAD, Solid

Stretch = NDArray[np.float64]  # one for each point of an outline

_DEEPEST = 1.5  # times the width in view: about the diagonal of a square
_STEPS = 12
_TOP_THICKNESS_M = 0.06
_MIN_SIDE_POINTS, _MAX_SIDE_POINTS = 12, 500
_TURNS = np.radians(np.arange(0, 90, 2))


class Footprint(NamedTuple):
    """All the floor that an object may stand over."""

    level_xy: NDArray[np.float64]
    is_of_a_box: bool  # its sides were fitted, so it does not depend on the outline's depth


class _Corners(NamedTuple):
    """Ways in which two flat sides could meet at a right angle, seen from above."""

    axes: NDArray[np.float64]  # (corner, 2, 2): the sides' directions, away from the camera
    near_m: NDArray[np.float64]  # (corner, 1, 2): where they meet, along those axes


def shadow_xyz(solid: Solid) -> Points:
    """Points around all the space that the object may fill. This needs no floor."""
    return np.vstack([solid.measured_xyz, _swept(solid.outline_xyz, _longest(solid))])


def footprint(solid: Solid, floor: Floor, steps: int = _STEPS) -> Footprint:
    """The shadow from above. It ends at the floor, or at the far sides of a box.

    It does not end with a top that is seen from above, since a seat may lie behind a backrest.
    """
    measured, outline = floor.level(solid.measured_xyz), floor.level(solid.outline_xyz)
    rim_m = RIM_RAD * np.linalg.norm(outline[:, :2], axis=1)
    falls_m = np.maximum(floor.camera_height_m - outline[:, 2] - rim_m, 1e-6)
    stretch = np.clip(floor.camera_height_m / falls_m, 1, _longest(solid))
    is_all_in_view = len(solid.open_xyz) < MIN_OPEN_POINTS
    corners = _fitting_corners(measured) if is_all_in_view else None
    if corners:
        stretch = np.clip(_within_box(corners, measured, outline), 1, stretch)
    level_xy = np.vstack([measured[:, :2], _swept(outline[:, :2], stretch, steps)])
    return Footprint(level_xy, is_of_a_box=corners is not None)


def _longest(solid: Solid) -> Stretch:
    """An object is not much deeper than it is wide, and ends at the wall behind it."""
    outline_xz, depth_m = solid.outline_xyz[:, ::2], solid.outline_xyz[:, 2]
    width_m = np.linalg.norm(np.ptp(outline_xz, axis=0))
    by_width = 1 + _DEEPEST * width_m / np.linalg.norm(outline_xz, axis=1)
    return np.asarray(np.clip(solid.backdrop_depth_m / depth_m, 1, by_width))


def _fitting_corners(measured: Points) -> _Corners | None:
    """The upright corners that fit the points about equally well, if any fits at all."""
    top_m = np.quantile(measured[:, 2], 0.98)
    sides_xy = measured[measured[:, 2] < top_m - _TOP_THICKNESS_M, :2][:_MAX_SIDE_POINTS]
    if len(sides_xy) < _MIN_SIDE_POINTS:
        return None
    right_m, ahead_m = sides_xy.mean(axis=0)
    yaws = np.arctan2(ahead_m, right_m) - _TURNS
    axes = np.transpose([[np.cos(yaws), np.sin(yaws)], [-np.sin(yaws), np.cos(yaws)]])
    turned = sides_xy @ axes
    # Each point belongs to the side that it is nearer, and a side lies at the mean of its points.
    near_m = np.quantile(turned, 0.05, axis=1, keepdims=True)
    behind_m = turned - near_m
    belongs = behind_m == behind_m.min(axis=2, keepdims=True)
    near_m += ((behind_m * belongs).sum(axis=1) / belongs.sum(axis=1).clip(min=1))[:, None]
    misfit_m = np.abs((turned - near_m).min(axis=2)).mean(axis=1)
    if misfit_m.min() > noise.FLAT_SIDE.at(np.hypot(right_m, ahead_m)):
        return None
    fits = misfit_m <= 1.1 * misfit_m.min() + 0.002
    return _Corners(axes[fits], near_m[fits])


def _within_box(corners: _Corners, measured: Points, outline: Points) -> Stretch:
    """The stretch inside any box with such a corner, whose sides end at the outline's last rays."""
    rays = outline[:, :2] @ corners.axes
    margin_m = RIM_RAD / 2 * np.linalg.norm(outline[:, :2].mean(axis=0))
    side_m = corners.near_m + margin_m
    with np.errstate(divide="ignore", invalid="ignore"):
        # The side that lies across one axis ends along the other, at the steepest ray. One that is
        # turned away from the camera meets no ray, and so has no end.
        slope = np.where(rays > 0, rays[..., ::-1] / rays, np.inf).max(axis=1, keepdims=True)
        end_m = np.where(side_m > 0, side_m * slope, np.inf)[..., ::-1]
        far_m = np.maximum(end_m, (measured[:, :2] @ corners.axes).max(axis=1, keepdims=True))
        # A ray leaves by a far side, or by a near one if it runs against that axis.
        walls_m = np.where(rays > 0, far_m, rays.min(axis=1, keepdims=True) - margin_m)
        return np.asarray(np.abs(walls_m / rays).min(axis=2).max(axis=0))


def _swept(
    outline: NDArray[np.float64], stretch: Stretch, steps: int = _STEPS
) -> NDArray[np.float64]:
    return np.vstack([outline * step[:, None] for step in np.linspace(1, stretch, steps)])
