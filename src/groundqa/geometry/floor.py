"""Finding the floor in a point cloud, and with it the direction that is up."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise

Points = NDArray[np.float64]  # (N, 3) metres, in the camera's frame

_REACH_M = 20.0  # beyond this a road is no longer one plane
_SAMPLES = 4000
_TRIALS = 300
_NEIGHBOURS = 40
_MAX_SLOPE_DEG = 12  # between the floor's normal and a known up direction
_PITCH_DEG = (-15, 60)  # with none known, how far down an upright camera may look
_MAX_ROLL_DEG = 27
_MIN_POINTS = 40
_MAX_ERROR_M = 0.06  # of the camera's height: a small patch far away leaves the tilt unknown
# Furniture can fill the bottom of a view, with nothing lower in sight. A floor is either longer
# than a bed, or farther below the camera than a hand or a mast holds it over a table.
_LONGER_THAN_FURNITURE_M = 2.5
_LOWER_THAN_FURNITURE_M = 1.1
_STRAYS_BELOW, _REFLECTIONS_BELOW = 0.005, 0.03  # shares of the cloud


@dataclass(frozen=True)
class Floor:
    """A plane under the camera."""

    up: NDArray[np.float64]  # its unit normal
    camera_height_m: float
    seen_xyz: Points  # a sample of the points that lie on it

    def height_m(self, xyz: Points) -> NDArray[np.float64]:
        return xyz @ self.up + self.camera_height_m

    def level(self, xyz: Points) -> Points:
        """Points as metres to the right of the camera, ahead of it, and above the floor."""
        return xyz @ self._axes().T + (0, 0, self.camera_height_m)

    def in_camera(self, level_xyz: Points) -> Points:
        """The inverse of `level`."""
        return (level_xyz - (0, 0, self.camera_height_m)) @ self._axes()

    def error_m(self, xyz: NDArray[np.float64]) -> float:
        """How far off a height at this point may be. It grows away from the floor that was seen."""
        seen = self.level(self.seen_xyz)
        offset = self.level(xyz)[:2] - seen[:, :2].mean(axis=0)
        spread = np.cov(seen[:, :2].T) + 1e-6 * np.eye(2)  # a single scan line has no width
        spreads_away = math.sqrt(offset @ np.linalg.solve(spread, offset))
        return float(seen[:, 2].std()) * math.hypot(1, spreads_away / 2)

    def _axes(self) -> NDArray[np.float64]:
        right = np.cross((0, 0, 1), self.up)
        right /= np.linalg.norm(right)
        return np.array([right, np.cross(self.up, right), self.up])


def find_floor(camera_xyz: Points, up_hint: NDArray[np.float64] | None = None) -> Floor | None:
    """The level surface that nothing lies below, or None where that could be a table or a bed.

    `up_hint` is the up direction where poses or TF give it. Without it the camera is taken to be
    roughly upright. The same points always give the same floor.
    """
    points = _even_sample(camera_xyz)
    if len(points) < max(_MIN_POINTS, _NEIGHBOURS):
        return None
    tolerance_m = noise.FLOOR_INLIER.at(np.linalg.norm(points, axis=1))
    planes = _trial_planes(points)
    planes = planes[_could_be_level(planes, up_hint)]
    for kept in (20, 5, 1, 1, 1):  # the best few are refitted, since three points fix a plane badly
        best = np.argsort(-_scores(planes, points, tolerance_m), kind="stable")[:kept]
        planes = np.array([_refit(planes[at], points, tolerance_m) for at in best]).reshape(-1, 4)
        planes = planes[_could_be_level(planes, up_hint)]
    if not len(planes) or _scores(planes, points, tolerance_m)[0] < _MIN_POINTS:
        return None
    up, height_m = planes[0, :3], float(planes[0, 3])
    steps = (points @ up + height_m) / tolerance_m
    floor = Floor(up, height_m, points[np.abs(steps) <= 1])
    is_sure = floor.error_m(np.zeros(3)) <= _MAX_ERROR_M
    return floor if is_sure and _is_no_furniture(floor, float(np.mean(steps < -3))) else None


def _even_sample(xyz: Points) -> Points:
    """One point to a cell, so that a surface counts by its area and not by its nearness."""
    generator = np.random.default_rng(0)
    xyz = xyz[generator.permutation(len(xyz))[: 10 * _SAMPLES]].astype(np.float64)
    xyz = xyz[np.linalg.norm(xyz, axis=1) < _REACH_M]
    if not len(xyz):
        return np.empty((0, 3))
    cell_m = max(0.015 * float(np.median(np.linalg.norm(xyz, axis=1))), 0.01)
    cells = (xyz // cell_m).astype(np.int64) @ (1, 1 << 16, 1 << 32)
    return np.asarray(xyz[np.sort(np.unique(cells, return_index=True)[1])[:_SAMPLES]])


def _trial_planes(points: Points) -> NDArray[np.float64]:
    """Planes through small patches, as rows (a, b, c, d) whose normals face the camera."""
    centres = points[:: max(len(points) // _TRIALS // 3, 1)]
    _, near = scipy.spatial.KDTree(points).query(centres, _NEIGHBOURS)
    return _fit(points[near])


def _fit(patches: NDArray[np.float64]) -> NDArray[np.float64]:
    centres = patches.mean(axis=1)
    offsets = patches - centres[:, None]
    normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
    distances_m = -np.einsum("ij,ij->i", normals, centres)
    return np.asarray(np.column_stack([normals, distances_m]) * np.sign(distances_m)[:, None])


def _refit(
    plane: NDArray[np.float64], points: Points, tolerance_m: NDArray[np.float64]
) -> NDArray[np.float64]:
    on_plane = points[np.abs(points @ plane[:3] + plane[3]) <= tolerance_m]
    return np.asarray(_fit(on_plane[None])[0]) if len(on_plane) >= 3 else plane


def _could_be_level(
    planes: NDArray[np.float64], up_hint: NDArray[np.float64] | None
) -> NDArray[np.bool_]:
    if up_hint is not None:
        return np.asarray(planes[:, :3] @ up_hint >= math.cos(math.radians(_MAX_SLOPE_DEG)))
    pitch_deg = np.degrees(np.arctan2(-planes[:, 2], -planes[:, 1]))
    is_upright = np.abs(planes[:, 0]) <= math.sin(math.radians(_MAX_ROLL_DEG))
    return np.asarray(is_upright & (_PITCH_DEG[0] <= pitch_deg) & (pitch_deg <= _PITCH_DEG[1]))


def _scores(
    planes: NDArray[np.float64], points: Points, tolerance_m: NDArray[np.float64]
) -> NDArray[np.int64]:
    """Points on each plane count for it, and points beneath it count heavily against.

    So do those just above it, which cancel the walls and legs that any plane cuts through.
    """
    steps = (planes[:, :3] @ points.T + planes[:, 3:]) / tolerance_m
    on, just_above, below = np.abs(steps) <= 1, (steps > 1) & (steps <= 2), steps < -3
    return np.asarray(on.sum(axis=1) - just_above.sum(axis=1) - 5 * below.sum(axis=1))


def _is_no_furniture(floor: Floor, share_below: float) -> bool:
    if floor.camera_height_m >= _LOWER_THAN_FURNITURE_M:
        return share_below <= _REFLECTIONS_BELOW
    seen_xy = floor.level(floor.seen_xyz)[:, :2]
    along_m = seen_xy @ np.linalg.eigh(np.cov(seen_xy.T))[1][:, 1]
    length_m = float(np.ptp(np.quantile(along_m, (0.02, 0.98))))
    return share_below <= _STRAYS_BELOW and length_m >= _LONGER_THAN_FURNITURE_M
