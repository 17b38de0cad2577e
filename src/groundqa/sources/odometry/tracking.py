"""Following a LiDAR from scan to scan with KISS-ICP, and judging whether each scan was placed.

ICP always gives an answer, also for scans of two different streets or of a bare corridor. So a
pose counts only if surfaces that face every way meet under it.
"""

import math
from collections import deque
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy
from kiss_icp.config import KISSConfig, config
from kiss_icp.kiss_icp import KissICP
from kiss_icp.voxelization import voxel_down_sample
from numpy.typing import NDArray

from groundqa.geometry.transforms import Matrix, Pose, invert
from groundqa.sources.odometry.scans import MAX_GAP_S, Placed, Scan, between

# Lengths are in voxels, which follow the scans' reach.
_VOXELS_IN_REACH = 80
_SEARCH_REACH, _SEARCH_POINTS, _SEARCH_STARTS = 7, 100, 6
_SEARCH_TURNS_DEG = -9, -6, -3, 0, 3, 6, 9
_MEETS_WITHIN = 0.2
_NEIGHBOURS = 12
_MIN_FLAT_POINTS = 50
_MIN_MEETING_SHARE = 0.45
_MIN_FACING_SHARE = 0.02  # of the surfaces must face along any line, or the scan could slide on it


class _Surfaces(NamedTuple):
    """A scan's flat patches."""

    xyz: Matrix
    normals: Matrix


class Tracker:
    def __init__(self, reach_m: float) -> None:
        self._voxel_m = reach_m / _VOXELS_IN_REACH
        self._reach_m = 1.5 * reach_m
        self._recent: deque[tuple[Placed, Matrix]] = deque(maxlen=2)  # with points in the world
        self._share = 1.0
        # Every setting is given, so that none comes from the environment. Several threads would
        # add in a changing order, and no two workers would get quite the same poses.
        self._icp = KissICP(
            KISSConfig(
                data=config.DataConfig(max_range=self._reach_m, deskew=False),
                mapping=config.MappingConfig(voxel_size=self._voxel_m),
                registration=config.RegistrationConfig(max_num_threads=1),
                adaptive_threshold=config.AdaptiveThresholdConfig(
                    initial_threshold=self._voxel_m, min_motion_th=self._voxel_m / 10
                ),
            )
        )

    def add(self, scan: Scan, world_from_lidar: Matrix) -> Placed:
        """Put a scan whose pose is known in the map."""
        dense = self._dense(scan)
        self._icp.local_map.update(self._icp.voxelize(dense)[1], world_from_lidar)
        placed = Placed(scan.frame_index, scan.ts, world_from_lidar)
        self._recent.append((placed, _moved(dense, world_from_lidar)))
        return placed

    def place(self, scan: Scan) -> Placed | None:
        """Find the pose of the next scan, and add it. None leaves the map as it was."""
        dense, last = self._dense(scan), self._recent[-1][0]
        surfaces = _flat_patches(dense, self._voxel_m)
        if not 0 < scan.ts - last.ts <= MAX_GAP_S or len(surfaces.xyz) < _MIN_FLAT_POINTS:
            return None
        known = scipy.spatial.KDTree(np.vstack([xyz for _, xyz in self._recent]))
        sparse = self._icp.voxelize(dense)[0]

        def aligned(guess: Matrix) -> tuple[float, Matrix]:
            sigma = self._icp.adaptive_threshold.get_threshold()
            pose = self._icp.registration.align_points_to_map(
                sparse, self._icp.local_map, guess, 3 * sigma, sigma
            )
            return self._meeting_share(surfaces, pose, known), pose

        expected = between(self._recent[0][0], last, scan.ts)
        fits = [aligned(expected)]
        # ICP finds only what is within a voxel, and a car may have gone several by the first scan.
        if fits[0][0] < max(_MIN_MEETING_SHARE, 0.75 * self._share):
            fits += map(aligned, self._other_starts(surfaces, expected, known))
        share, pose = max(fits, key=lambda fit: fit[0])
        if share < _MIN_MEETING_SHARE:
            return None
        self._share = share
        self._icp.adaptive_threshold.update_model_deviation(invert(expected) @ pose)
        return self.add(scan, pose)

    def _dense(self, scan: Scan) -> Matrix:
        in_reach = scan.xyz[np.linalg.norm(scan.xyz, axis=1) < self._reach_m]
        return np.asarray(voxel_down_sample(in_reach, self._voxel_m / 4)).reshape(-1, 3)

    def _meeting_share(
        self, surfaces: _Surfaces, pose: Matrix, known: "scipy.spatial.KDTree"
    ) -> float:
        """Of the surfaces that face along a line, the share that meet known ones; at its least."""
        if not np.isfinite(pose).all():
            return 0.0
        turned = surfaces.normals @ pose[:3, :3].T
        meets = self._meets(_moved(surfaces.xyz, pose), turned, known, _MEETS_WITHIN)
        every, met = (
            normals.T @ normals for normals in (surfaces.normals, surfaces.normals[meets])
        )
        if np.linalg.eigvalsh(met)[0] < _MIN_FACING_SHARE * max(meets.sum(), _MIN_FLAT_POINTS):
            return 0.0
        return float(scipy.linalg.eigvalsh(met, every)[0])

    def _meets(
        self, xyz: Matrix, normals: Matrix, known: "scipy.spatial.KDTree", within: float
    ) -> NDArray[np.bool_]:
        """Whether each patch passes within so many voxels of a known point that is near it."""
        apart_m, nearest = known.query(xyz, distance_upper_bound=self._voxel_m)
        offsets = xyz - known.data.take(nearest, axis=0, mode="clip")
        along_m = np.abs(np.sum(offsets * normals, axis=-1))
        return np.asarray(np.isfinite(apart_m) & (along_m < within * self._voxel_m))

    def _other_starts(
        self, surfaces: _Surfaces, expected: Matrix, known: "scipy.spatial.KDTree"
    ) -> list[Matrix]:
        """The turns about the LiDAR's z axis, and shifts across it, at which most walls meet."""
        walls = np.flatnonzero(np.abs(surfaces.normals[:, 2]) < 0.5)
        walls = walls[:: len(walls) // _SEARCH_POINTS + 1]
        steps_m = np.arange(-_SEARCH_REACH, _SEARCH_REACH + 1) * self._voxel_m
        moves = [
            Pose(x, y, 0, 0, 0, math.sin(turn / 2), math.cos(turn / 2)).matrix()
            for turn, x, y in product(np.radians(_SEARCH_TURNS_DEG), steps_m, steps_m)
        ]
        starts = expected @ np.array(moves)
        turned = starts[:, :3, :3].transpose(0, 2, 1)
        xyz = surfaces.xyz[walls] @ turned + starts[:, None, :3, 3]
        counts = self._meets(xyz, surfaces.normals[walls] @ turned, known, 0.5).sum(axis=1)
        return list(starts[np.argsort(-counts, kind="stable")[:_SEARCH_STARTS]])


def _flat_patches(dense: Matrix, voxel_m: float) -> _Surfaces:
    if len(dense) < _NEIGHBOURS:
        return _Surfaces(dense[:0], dense[:0])
    xyz = np.asarray(voxel_down_sample(dense, voxel_m))
    around = dense[scipy.spatial.KDTree(dense).query(xyz, _NEIGHBOURS)[1]]
    around -= around.mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(around.transpose(0, 2, 1) @ around)
    # Points along one scan line have no normal.
    is_flat = (spreads[:, 0] < 0.1 * spreads[:, 1]) & (spreads[:, 1] > 0.05 * spreads[:, 2])
    return _Surfaces(xyz[is_flat], axes[is_flat, :, 0])


def _moved(xyz: Matrix, a_from_b: Matrix) -> Matrix:
    return np.asarray(xyz @ a_from_b[:3, :3].T + a_from_b[:3, 3])
