"""Checking that a recording's camera stands where the recording says.

A wrong mount gives wrong ranges that look right. The check uses the up direction, the floor, and
how depth edges meet image edges. It finds fault only where another placement explains a few
sampled frames better, so a camera may be tilted or held in the hand.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.edges import CELL_DEG, REACH_CELLS
from groundqa.geometry.transforms import Matrix, Pose, invert, turn_deg
from groundqa.sources.checks.edges import (
    CHANCE,
    Scores,
    best,
    combined,
    edges_meet,
    in_place,
    scores_of,
)
from groundqa.sources.checks.findings import Finding, most
from groundqa.sources.checks.sample import Sample, View
from groundqa.sources.frame import AlignedCloud, CalibratedFrame

_SURE_OF_MANY, _SURE_OF_FEW = 5.0, 6.5  # edge scores
_CLEARLY_BETTER = 1.5
_MANY_VIEWS = 3
_REFINED_TURNS = 3  # the best on a few views, which all views then judge
_PARALLEL_DEG = 18
_DENSE_POINTS = 5000
_MIN_FLOOR_POINTS = 500
_LAYER_M, _LAYER_SHARE = 0.15, 0.04  # the floor is this thick, and holds this much of a cloud
# How much wider than the colour camera a depth camera may see. A Kinect's 0.9 is tolerated.
_ZOOMS = 0.67, 0.75, 1.3, 1.42, 1.55, 1.75
# About x, y and z. The search for a shift covers 12 degrees round each pitch and yaw.
_WIDE_TURNS_DEG = [
    tuple(sign * angle for angle in turn)
    for turn in ((22, 0, 0), (0, 22, 0), (0, 44, 0), (0, 0, 12), (0, 0, 25))
    for sign in (1, -1)
]

_NOT_OPTICAL = (
    "the camera's frame is probably not its optical one (z forward, y down); name the optical "
    "frame in the images' headers, or give camera_from_lidar with --calibration"
)
_INVERTED = "the transform is probably inverted; swap its direction in TF or in --calibration"
_RECALIBRATE = "check that the mount is this camera's, or calibrate again and give --calibration"
_NOT_ALIGNED = (
    "the depth is not aligned to colour, or the lens is another camera's; save or record aligned "
    "depth (align_depth in the RealSense driver)"
)


def _turned(pose: Pose) -> Callable[[Matrix], Matrix]:
    return lambda camera_from_cloud: pose.matrix() @ camera_from_cloud


_MISTAKES: tuple[tuple[Callable[[Matrix], Matrix], str], ...] = (
    (invert, _INVERTED),
    (_turned(Pose(0, 0, 0, 0.5, -0.5, 0.5, 0.5)), _NOT_OPTICAL),
    (_turned(Pose(0, 0, 0, 0, 0, 1, 0)), f"the camera is rolled by half a turn; {_RECALIBRATE}"),
    (_turned(Pose(0, 0, 0, 0, 1, 0, 0)), f"the camera faces the other way; {_RECALIBRATE}"),
    (_turned(Pose(0, 0, 0, 0, 1, 0, 1)), f"the camera faces a side; {_RECALIBRATE}"),
    (_turned(Pose(0, 0, 0, 0, -1, 0, 1)), f"the camera faces a side; {_RECALIBRATE}"),
)


def check_mount(sample: Sample) -> Finding | None:
    views = sample.views
    if not views:
        return None
    is_registered = most(view.is_registered for view in views)
    fault = _by_zoom(views) if is_registered else None
    if not (fault or edges_meet(views)):
        advice = _NOT_ALIGNED if is_registered else f"the mount or the lens is off; {_RECALIBRATE}"
        fault = None if most(map(_shares_axes, views)) else _by_up(views)
        fault = fault or _by_shift(views, advice) or _by_mistake(views) or _by_chance(views, advice)
        fault = fault or _by_turn(views, advice)
    return Finding(fault, withholds_ranges=True, withholds_poses=True) if fault else None


def check_up(sample: Sample) -> Finding | None:
    if most(_looks_up(frame.up) for frame in sample.frames if frame.up is not None):
        text = f"the poses have the camera look straight up: {_NOT_OPTICAL}"
        return Finding(text, withholds_poses=True)
    return None


def roll_note(sample: Sample) -> str | None:
    ups = [frame.up for frame in sample.frames if frame.up is not None]
    roll = "upside down" if most(up[1] > 0.7 for up in ups) else None
    roll = "on their side" if most(abs(up[0]) > 0.7 for up in ups) else roll
    return roll and (
        f"the images are {roll}, as the camera is mounted: ranges hold, but detectors miss more, "
        "and left and right are the image's"
    )


def _shares_axes(view: View) -> bool:
    """Whether the cloud is a depth camera's that looks the way the colour camera does."""
    return view.cloud.is_depth and turn_deg(view.cloud.camera_from_cloud) < _PARALLEL_DEG


def _by_up(views: Sequence[View]) -> str | None:
    ups = [(up, view.cloud) for view in views if (up := _up(view.frame, view.cloud)) is not None]
    if most(_looks_up(up) for up, _ in ups):
        return f"the camera looks straight up: {_NOT_OPTICAL}"
    if most(_inverse_stands_upright(up, cloud) for up, cloud in ups):
        lies = "lies on its side" if most(abs(up[0]) > 0.7 for up, _ in ups) else "is overturned"
        return f"the camera {lies}, and the inverse would stand it upright: {_INVERTED}"
    if most((_floor_height_m(_heights_m(up, cloud)) or 0) > _LAYER_M for up, cloud in ups):
        return (
            "the camera is under the floor: the mount's translation probably has the wrong "
            "sign, or is not in metres"
        )
    return None


def _by_zoom(views: Sequence[View]) -> str | None:
    """Edges near the middle meet under any field of view, so this is tried even where they do."""
    own = scores_of(views)
    for zoom in _ZOOMS if in_place(own) < _SURE_OF_FEW else ():
        scores = scores_of(views, np.diag([zoom, zoom, 1, 1]).__matmul__)
        if _is_sure(best(scores), own):
            return (
                f"depth edges meet the image's edges only if the depth's view is {zoom:.1f} times "
                f"as wide: {_NOT_ALIGNED}"
            )
    return None


def _by_shift(views: Sequence[View], advice: str) -> str | None:
    scores = scores_of(views)
    if not (_is_sure(best(scores), scores) and _is_shared(scores)):
        return None
    down, right = _shift_deg(scores)
    return (
        f"depth edges meet the image's edges only when moved {abs(right):.0f} degrees "
        f"{'left' if right < 0 else 'right'} and {abs(down):.0f} "
        f"{'up' if down < 0 else 'down'}: {advice}"
    )


def _by_mistake(views: Sequence[View]) -> str | None:
    for correct, cause in _MISTAKES:
        if _is_sure(in_place(scores_of(views, correct)), scores_of(views)):
            return f"depth edges meet the image's edges only in another placement: {cause}"
    return None


def _by_chance(views: Sequence[View], advice: str) -> str | None:
    """With edges enough, a right placement does better than chance, whatever else is tried."""
    scores = scores_of(views)
    is_dense = all(len(view.cloud.points_xyz) >= _DENSE_POINTS for view in views)
    if is_dense and len(scores) > _MANY_VIEWS + 1 and in_place(scores) < CHANCE:
        return f"depth edges do not follow the image's edges: {advice}"
    return None


def _by_turn(views: Sequence[View], advice: str) -> str | None:
    """Look round the placement for a turn that is too wide for one shift to undo."""
    # A turned mount may leave only flat ground in view, or nothing, so any view may serve.
    few = sorted(views, key=lambda view: view.edge_scores is None)[: _MANY_VIEWS + 1]
    if len(views) < _MANY_VIEWS:
        return None
    tried = [(turn, scores_of(few, turn.__matmul__)) for turn in map(_turn, _WIDE_TURNS_DEG)]
    for turn, scores in sorted(tried, key=lambda each: -best(each[1]))[:_REFINED_TURNS]:
        if scores:
            down_deg, right_deg = _shift_deg(scores)
            refined = _turn((-down_deg, right_deg, 0)) @ turn
            scores = scores_of(views, refined.__matmul__)
            needed = max(_SURE_OF_MANY, _CLEARLY_BETTER * in_place(scores_of(views)))
            if in_place(scores) >= needed and _is_shared(scores):
                return (
                    f"depth edges meet the image's edges only when turned by about "
                    f"{turn_deg(refined):.0f} degrees: {advice}"
                )
    return None


def _turn(xyz_deg: Sequence[float]) -> Matrix:
    turn = np.eye(4)
    turn[:3, :3] = scipy.spatial.transform.Rotation.from_rotvec(xyz_deg, degrees=True).as_matrix()
    return turn


def _peak(scores: Scores) -> tuple[np.intp, ...]:
    total = combined(scores)
    return np.unravel_index(total.argmax(), total.shape)


def _shift_deg(scores: Scores) -> list[float]:
    """How far down and to the right the points meet the image's edges best."""
    return [(int(cell) - REACH_CELLS) * CELL_DEG for cell in _peak(scores)]


def _is_shared(scores: Scores) -> bool:
    """Whether several views agree on the best shift, so that it is not one view's chance."""
    return len(scores) >= _MANY_VIEWS and most(each[_peak(scores)] > 2.5 for each in scores)


def _is_sure(score: float, own: Scores) -> bool:
    """Whether another placement's score shows that the recording's own is wrong."""
    return score >= max(
        _SURE_OF_MANY if len(own) >= _MANY_VIEWS else _SURE_OF_FEW, _CLEARLY_BETTER * in_place(own)
    )


def _up(frame: CalibratedFrame, cloud: AlignedCloud) -> Matrix | None:
    """As recorded, or else the cloud's z axis, if there is a floor beneath the sensor along it."""
    if frame.up is not None:
        return frame.up
    floor_m = _floor_height_m(cloud.points_xyz[:, 2])
    return cloud.camera_from_cloud[:3, 2] if floor_m is not None and floor_m < 0 else None


def _looks_up(up: Matrix) -> bool:
    """As a frame with x forward and z up does if it is taken for an optical one, at any pitch."""
    return bool(up[2] > 0.5 and abs(up[1]) < 0.3)


def _inverse_stands_upright(up: Matrix, cloud: AlignedCloud) -> bool:
    rotation = cloud.camera_from_cloud[:3, :3]
    return bool(up[1] > -0.5 and up @ rotation[:, 2] > 0.9 and rotation[2, 1] < -0.85)


def _heights_m(up: Matrix, cloud: AlignedCloud) -> Matrix:
    *direction, offset = up @ cloud.camera_from_cloud[:3]
    return np.asarray(cloud.points_xyz @ direction + offset)


def _floor_height_m(heights_m: NDArray[np.floating[Any]]) -> float | None:
    """The height of a cloud's lowest layer, if that is much denser than those above it."""
    if len(heights_m) < _MIN_FLOOR_POINTS:
        return None
    lowest_m = float(np.quantile(heights_m, 0.01))
    layers = np.clip((heights_m - lowest_m) / _LAYER_M, -1, 6).astype(int) + 1
    shares = np.bincount(layers, minlength=8) / len(heights_m)
    floor_share = shares[1:3].max()
    return lowest_m if floor_share > max(_LAYER_SHARE, 1.5 * np.median(shares[3:7])) else None
