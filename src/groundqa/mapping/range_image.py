"""A frame's range grid, placed in the recording's world."""

from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from groundqa.geometry import noise
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.floor import Points
from groundqa.observation.range_grid import RangeGrid
from groundqa.observation.sightings import Observation

_NEAREST_IN_CELL = (0.5, 0.85)  # on a floor, a cell's nearest point is at its lower edge
_AROUND = np.ones((3, 3), np.uint8)


class Located(NamedTuple):
    """Where some points fall in an image."""

    is_inside: NDArray[np.bool_]
    pixel_uv: NDArray[np.intp]  # the nearest pixel, for a point that is outside
    range_m: NDArray[np.float64]


class RangeImage:
    """Each test allows for a cell's neighbours, so that a pose that is a little off passes."""

    def __init__(self, grid: RangeGrid, camera: Pinhole, world_from_camera: ArrayLike) -> None:
        self._grid, self.camera, self.cell_px = grid, camera, grid.cell_px
        self.world_from_camera = np.array(world_from_camera, np.float64)
        self.rotation, self.position = self.world_from_camera[:3, :3], self.world_from_camera[:3, 3]

    @classmethod
    def of(cls, observation: Observation) -> Self:
        if not (observation.range_grid and observation.world_from_camera):
            raise ValueError("only an observation with a pose and a range grid can be placed")
        return cls(observation.range_grid, observation.camera, observation.world_from_camera)

    @cached_property
    def ranges_m(self) -> NDArray[np.float32]:
        """(rows, columns), and infinite where nothing was measured."""
        return self._grid.ranges_m()

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """The column and row of each cell that has a range."""
        return np.argwhere(np.isfinite(self.ranges_m))[:, ::-1]

    @cached_property
    def surface_xyz(self) -> Points:
        """The point of each of `cells`."""
        columns, rows = self.cells.T
        pixel_uv = (self.cells + _NEAREST_IN_CELL) * self.cell_px
        return self.along_rays(pixel_uv, self.ranges_m[rows, columns].astype(np.float64))

    def along_rays(self, pixel_uv: NDArray[np.generic], range_m: NDArray[np.float64]) -> Points:
        """The points at these ranges (..., N) along the rays through pixels (N, 2)."""
        rays = self.camera.unproject(pixel_uv, 1) @ self.rotation.T
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        return np.asarray(self.position + rays * range_m[..., None])

    def locate(self, world_xyz: Points) -> Located:
        camera_xyz, camera = (world_xyz - self.position) @ self.rotation, self.camera
        pixel_uv = camera.pixels(camera_xyz).clip(0, (camera.width - 1, camera.height - 1))
        range_m = np.sqrt(np.einsum("ij,ij->i", camera_xyz, camera_xyz))
        return Located(camera.shows(camera_xyz), pixel_uv.astype(np.intp), range_m)

    def sees_through(self, at: Located) -> NDArray[np.bool_]:
        """Whether the sensor reached past each point, so that nothing was there."""
        nearest_m = self._at(self._nearest_around_m, at)
        is_past = nearest_m > at.range_m + noise.SAME_POINT.at(at.range_m)
        return np.asarray(at.is_inside & is_past & (nearest_m < np.finfo(np.float32).max))

    def may_show(self, at: Located) -> NDArray[np.bool_]:
        """Whether each point is in the image, with nothing measured before it."""
        farthest_m = self._at(self._farthest_around_m, at)
        is_reached = farthest_m >= at.range_m - noise.SAME_SURFACE.at(at.range_m)
        return np.asarray(at.is_inside & is_reached)

    def lies_before(self, at: Located) -> NDArray[np.bool_]:
        """Whether each point is on or before the nearest surface of its own cell."""
        reach_m = self._at(self.ranges_m, at) + noise.SAME_POINT.at(at.range_m)
        return np.asarray(at.is_inside & (at.range_m <= reach_m))

    def meets(self, at: Located) -> NDArray[np.bool_]:
        """Whether it measured a surface at each point."""
        is_measured = np.isfinite(self._at(self.ranges_m, at))
        return np.asarray(is_measured & self.may_show(at) & ~self.sees_through(at))

    def _at(self, grid: NDArray[np.float32], at: Located) -> NDArray[np.float32]:
        columns, rows = at.pixel_uv.T // self.cell_px
        return np.asarray(grid[rows, columns])

    @cached_property
    def _nearest_around_m(self) -> NDArray[np.float32]:
        return np.asarray(cv2.erode(self.ranges_m, _AROUND), np.float32)

    @cached_property
    def _farthest_around_m(self) -> NDArray[np.float32]:
        """Infinite only where no neighbour has a range, since a scanner leaves gaps."""
        measured_m = np.where(np.isfinite(self.ranges_m), self.ranges_m, 0).astype(np.float32)
        farthest_m = cv2.dilate(measured_m, _AROUND)
        return np.where(farthest_m > 0, farthest_m, np.inf).astype(np.float32)
