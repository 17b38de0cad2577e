"""Whether the surfaces that two views measured meet, once one view is moved onto the other."""

import math
from functools import cached_property

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.noise import CLEAR_OF_SURFACE, MEETS_SURFACE
from groundqa.geometry.projection import MIN_DEPTH_M

Points = NDArray[np.float64]  # (N, 3), in a camera's frame

_CELL_DEG = 1.2  # about a scanner's gap between lines, so that neighbours lie all round a point
_MAX_CELLS = 3500
_MAX_FILL_CELLS = 2
_NEIGHBOURS = 9


class Surface:
    """What one view saw, as one point for each cell of a coarse grid over its image."""

    def __init__(self, camera_xyz: Points, camera: Pinhole) -> None:
        cell_px = camera.fx * math.radians(_CELL_DEG)
        cell_px = max(cell_px, math.sqrt(camera.width * camera.height / _MAX_CELLS))
        self._focal = camera.fx / cell_px, camera.fy / cell_px
        self._centre = camera.cx / cell_px, camera.cy / cell_px
        self._shape = math.ceil(camera.height / cell_px), math.ceil(camera.width / cell_px)
        cells = self._cells(*camera_xyz.T)
        # The point of median depth, since the nearest would lie on the noise's crest.
        order = np.lexsort((camera_xyz[:, 2], cells))
        order = order[cells[order] >= 0]
        self._filled, first, counts = np.unique(cells[order], return_index=True, return_counts=True)
        self.xyz: Points = camera_xyz[order[first + counts // 2]]

    def __len__(self) -> int:
        return len(self.xyz)

    def compare(self, xyz: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """For points (..., 3): how closely each meets the surface, and whether it contradicts it.

        Closeness falls from 1 to 0 at the tolerance. A point contradicts the view if that saw
        through it. One that is hidden or out of view does neither.
        """
        x, y, z = np.moveaxis(xyz, -1, 0)
        own_z, a, b, c, offset, nearest_z = self._table.take(self._cells(x, y, z), axis=1)
        tolerance = MEETS_SURFACE.at(own_z)
        off_plane = np.abs(a * x + b * y + c * z - offset) / tolerance
        is_beside = np.abs(z - own_z) < 10 * tolerance  # a plane holds only nearby
        closeness = np.where(is_beside & (off_plane < 1), 1 - off_plane**2, 0)
        return closeness, (closeness == 0) & (z < nearest_z - CLEAR_OF_SURFACE.at(nearest_z))

    def _cells(self, *xyz: NDArray[np.float64]) -> NDArray[np.intp]:
        """Each point's cell, or -1."""
        (x, y, z), (height, width) = xyz, self._shape
        depth = np.maximum(z, MIN_DEPTH_M / 100)
        u, v = (self._focal[at] * each / depth + self._centre[at] for at, each in enumerate((x, y)))
        is_inside = (z > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        return np.where(is_inside, np.floor(v) * width + np.floor(u), -1).astype(np.intp)

    @cached_property
    def _table(self) -> NDArray[np.float64]:
        """A column for each cell: its depth, its plane and the least depth around it.

        Cells far from any point hold NaN, and so does a last column for what is out of view.
        """
        _, near = scipy.spatial.KDTree(self.xyz).query(self.xyz, _NEIGHBOURS)
        offsets = self.xyz[near] - self.xyz[near].mean(axis=1, keepdims=True)
        normals = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)[1][:, :, 0]
        columns = np.vstack([self.xyz[:, 2], normals.T, np.einsum("ij,ij->i", normals, self.xyz)])
        point_at = np.full(self._shape, -1)
        point_at.flat[self._filled] = np.arange(len(self))
        gaps, nearest = scipy.ndimage.distance_transform_edt(point_at < 0, return_indices=True)
        table = columns[:, point_at[tuple(nearest)]]
        table = np.concatenate([table, cv2.erode(table[0], np.ones((3, 3), np.uint8))[None]])
        table[:, gaps > _MAX_FILL_CELLS] = np.nan
        return np.column_stack([table.reshape(6, -1), np.full(6, np.nan)])
