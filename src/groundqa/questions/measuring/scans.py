"""One frame's cloud, ready to be laid over another frame's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Floor, Points, find_floor
from groundqa.geometry.projection import project
from groundqa.geometry.transforms import Matrix
from groundqa.observation.range_grid import RangeGrid
from groundqa.sources.frame import AlignedCloud, CalibratedFrame

_VOXEL_M = 0.03
_COMPARED_POINTS, _MIN_SHARED_POINTS = 3000, 100
_COMPARED_RANGE_M = 8.0  # farther off, the gaps between a scanner's lines would pass for error
# Floors and walls slide along themselves when a pose is wrong, so only a few points show it.
_MISFIT_QUANTILE, _CONTRADICTED_QUANTILE = 0.98, 0.998
_DRIFT = noise.RangeNoise(0.02, 0.02)  # over the way between two frames, even where they agree


class Scan:
    """Points are in its own camera's frame."""

    def __init__(self, frame: CalibratedFrame, cloud: AlignedCloud, pose: Matrix) -> None:
        self.world_from_camera, self._camera, self._up = pose, frame.camera, frame.up
        self.xyz = _one_to_a_voxel(moved(cloud.points_xyz, cloud.camera_from_cloud))
        in_image = project(cloud.points_xyz, cloud.camera_from_cloud, frame.camera)
        grid = RangeGrid.of(in_image, frame.camera)
        self._cell_px, self._ranges_m = grid.cell_px, grid.ranges_m()

    @classmethod
    def of(cls, frame: CalibratedFrame) -> "Scan | None":
        """None for a frame that lacks a pose or points."""
        if frame.cloud is None or frame.world_from_camera is None:
            return None
        return cls(frame, frame.cloud, frame.world_from_camera)

    @cached_property
    def floor(self) -> Floor | None:
        return find_floor(self.xyz, self._up)

    @cached_property
    def sample_xyz(self) -> Points:
        near = self.xyz[np.linalg.norm(self.xyz, axis=1) <= _COMPARED_RANGE_M]
        return np.asarray(np.random.default_rng(0).permutation(near)[:_COMPARED_POINTS])

    def reach_m(self, xyz: Points, spare_m: float = 0) -> NDArray[np.float64]:
        """How far it saw towards each point, and NaN where it measured nothing.

        With `spare_m`, it is the least over all rays that pass so near the point.
        """
        reach_m = np.full(len(xyz), np.nan)
        if not (inside := self._camera.shows(xyz)).any():
            return reach_m
        columns, rows = (self._camera.pixels(xyz[inside]) // self._cell_px).astype(np.intp).T
        spare_cells = np.ceil(spare_m / xyz[inside, 2] * self._camera.fx / self._cell_px)
        found_m = self._ranges_m[rows, columns]
        is_measured = np.isfinite(found_m)
        for cells in np.unique(spare_cells[spare_cells > 0]):
            square = np.ones((2 * int(min(cells, len(self._ranges_m))) + 1,) * 2, np.uint8)
            least_m, at = cv2.erode(self._ranges_m, square, borderValue=(0,)), spare_cells == cells
            found_m[at] = least_m[rows[at], columns[at]]
        reach_m[inside] = np.where(is_measured, found_m, np.nan)
        return reach_m

    def misfits_m(self, xyz: Points) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For the points that it should have seen: how far its own are, and if it saw past them."""
        range_m = np.linalg.norm(xyz, axis=1)
        beyond = (self.reach_m(xyz) - range_m) / noise.SAME_POINT.at(range_m)
        is_compared = (beyond >= -1) & (range_m <= _COMPARED_RANGE_M)
        return self._tree.query(xyz[is_compared])[0], beyond[is_compared] > 1

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.xyz, balanced_tree=False)


@dataclass(frozen=True, eq=False)
class PlacedScan:
    """A scan, placed in the camera's frame of the one that is asked about."""

    scan: Scan
    asked: Scan

    @cached_property
    def asked_from_scan(self) -> Matrix:
        return np.linalg.inv(self.asked.world_from_camera) @ self.scan.world_from_camera

    @property
    def eye_xyz(self) -> Points:
        return self.asked_from_scan[:3, 3]

    @cached_property
    def xyz(self) -> Points:
        return moved(self.scan.xyz, self.asked_from_scan)

    @cached_property
    def error_m(self) -> float:
        """How far off it may be placed, by how the two clouds meet. Infinite if too few can."""
        if self.scan is self.asked:
            return _DRIFT.fixed_m
        here = self.asked.misfits_m(moved(self.scan.sample_xyz, self.asked_from_scan))
        there = self.scan.misfits_m(self._in_scan(self.asked.sample_xyz))
        misfits_m, is_contradicted = np.r_[here[0], there[0]], np.r_[here[1], there[1]]
        if len(misfits_m) < _MIN_SHARED_POINTS:
            return np.inf
        return max(
            float(np.quantile(misfits_m, _MISFIT_QUANTILE)),
            float(np.quantile(misfits_m * is_contradicted, _CONTRADICTED_QUANTILE)),
            _DRIFT.at(float(np.linalg.norm(self.eye_xyz))),
        )

    def reach_m(self, xyz: Points) -> NDArray[np.float64]:
        return self.scan.reach_m(self._in_scan(xyz))

    def sees_through(self, xyz: Points) -> NDArray[np.bool_]:
        """Whether it shows that nothing was at each point, allowing for its error, if finite."""
        range_m = np.linalg.norm(xyz - self.eye_xyz, axis=1)
        reach_m = self.scan.reach_m(self._in_scan(xyz), spare_m=self.error_m)
        return np.asarray(reach_m > range_m + self.error_m + noise.SAME_POINT.at(range_m))

    def _in_scan(self, xyz: Points) -> Points:
        return np.asarray((xyz - self.eye_xyz) @ self.asked_from_scan[:3, :3])


def moved(xyz: NDArray[np.float32] | Points, transform: Matrix) -> Points:
    return np.asarray(xyz @ transform[:3, :3].T + transform[:3, 3])


def _one_to_a_voxel(xyz: Points) -> Points:
    voxels = np.floor(xyz / _VOXEL_M).astype(np.int64) @ (1, 1 << 20, 1 << 40)
    return np.asarray(xyz[np.sort(np.unique(voxels, return_index=True)[1])])
