"""The stretch of a path that lies under the sensor's view, as other frames saw it."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.floor import Floor, Points
from groundqa.questions.measuring.floor_view import OBSTACLE_M
from groundqa.questions.measuring.scans import PlacedScan
from groundqa.questions.measuring.seen_space import (
    LOW_RAY_M,
    MAX_ERROR_M,
    SeenSpace,
    is_witness,
    passes,
)
from groundqa.spec import Robot

_PROBE_M = 0.1
_AROUND_M = 1.0  # something that moves this near may have entered since
_MIN_MOVING_POINTS = 10
_MAX_TRIED_POINTS = 5000


class BlindZone:
    """Points here are level: metres to the right of the camera, ahead of it and above the floor."""

    def __init__(
        self, space: SeenSpace, floor: Floor, robot: Robot, steps_m: NDArray[np.float64]
    ) -> None:
        """`steps_m` are the distances ahead at which the frame itself shows no free floor."""
        self._space, self._floor, self._robot = space, floor, robot
        self.end_m = float(steps_m[-1])
        lanes = math.ceil((robot.width_m / 2 + MAX_ERROR_M) / _PROBE_M)
        self._lanes_m = _PROBE_M * np.arange(-lanes, lanes + 1)
        heights_m = np.linspace(LOW_RAY_M, robot.height_m, math.ceil(robot.height_m / LOW_RAY_M))
        grids = np.meshgrid(self._lanes_m, steps_m, heights_m, indexing="ij")
        self._probes_xyz = floor.in_camera(np.stack(grids, axis=-1))
        views = space.views_of(self._probes_xyz[::2, ::2, 0].reshape(-1, 3))
        self._near_xyz = {view: self._around(floor.level(view.xyz)) for view in views}

    def clouds(self) -> list[tuple[Points, float]]:
        """What each view measured in and around the zone, and how far off that may be placed."""
        return [(xyz, min(view.error_m, MAX_ERROR_M)) for view, xyz in self._near_xyz.items()]

    def is_free(self) -> bool:
        """Whether rays passed through every lane at every step, up to the robot's top."""
        witnesses = [view for view, xyz in self._near_xyz.items() if is_witness(view, xyz)]
        if not witnesses:
            return False
        passed = np.any([self._passed(view) for view in witnesses], axis=0)
        is_in_way = np.abs(self._lanes_m) < (self._robot.width_m + _PROBE_M) / 2
        return bool(passed[is_in_way].all())

    def _around(self, xyz: Points) -> Points:
        is_beside = np.abs(xyz[:, 0]) <= self._robot.width_m / 2 + _AROUND_M
        return np.asarray(
            xyz[is_beside & (xyz[:, 1] >= -_AROUND_M) & (xyz[:, 1] <= self.end_m + _AROUND_M)]
        )

    def _passed(self, view: PlacedScan) -> NDArray[np.bool_]:
        """For each probe, whether the view's rays went through it and all within its error."""
        passed = passes(view, self._probes_xyz, self._floor)
        lanes = 2 * round(view.error_m / _PROBE_M) + 1
        return np.asarray(scipy.ndimage.minimum_filter1d(passed, lanes, axis=0))

    def has_motion(self) -> bool:
        """Whether one view measured something standing where another saw through."""
        if not (near_xyz := dict(self._near_xyz)):
            return False
        if own := self._space.own:
            near_xyz[own] = self._around(self._floor.level(own.xyz))
        standing = [
            xyz[(xyz[:, 2] >= OBSTACLE_M) & (xyz[:, 2] <= self._robot.height_m)]
            for xyz in near_xyz.values()
        ]
        seen_by = np.repeat(range(len(standing)), list(map(len, standing)))
        stride = len(seen_by) // _MAX_TRIED_POINTS + 1
        tried_xyz = self._floor.in_camera(np.vstack(standing)[::stride])
        is_gone = self._space.seen_through(tried_xyz, list(near_xyz))
        most = np.bincount(seen_by[::stride][is_gone]).max(initial=0)
        return bool(most * stride >= _MIN_MOVING_POINTS)
