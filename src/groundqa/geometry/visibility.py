"""Dropping the points that the camera cannot see.

A cloud is mostly gaps, so a hidden surface shows through a nearer one. Voxel maps hold whole
hidden surfaces, and a scanner mounted above the camera sees over things that the camera cannot.
"""

from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import Projection

_CELL_RAD = 0.01
_SPACING_SAMPLES = 16
_NEIGHBOUR = 4  # on a square grid, the fourth nearest point is still one step away
_WIDEST_GAP = 1.5  # in spacings: a square grid seen turned by 45 degrees leaves 1.41
_KERNEL_CELLS = np.array([1, 3, 5, 9, 15, 25, 41])
_SURFACE_THICKNESS = 0.04  # of the depth: sensor noise, and a slope's run across one cell


def visible_points(projection: Projection, camera: Pinhole) -> Projection:
    """Keep the points that lie on the surface nearest the camera.

    Each point is widened to its spacing in a coarse depth buffer and the result is narrowed again
    (a morphological closing). That fills the gaps in a surface, yet neither grows its outline nor
    lets a slope such as the floor hide itself.
    """
    if len(projection) <= _NEIGHBOUR:
        return projection
    depth_m = projection.camera_xyz[:, 2]
    spacing_m = _spacing_m(projection.camera_xyz)
    cell_px = max(round(camera.fx * _CELL_RAD), 1)
    shape = (camera.height // cell_px + 1, camera.width // cell_px + 1)
    columns, rows = projection.pixel_uv.T // cell_px
    cell = rows * shape[1] + columns

    gap_cells = _WIDEST_GAP * spacing_m / depth_m * camera.fx / cell_px
    level = np.searchsorted(_KERNEL_CELLS[:-1], gap_cells)
    inverse_depth = (1 / depth_m).astype(np.float32)
    points, surface = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    # Wider levels stay in the buffer, so that a surface spanning two levels has no seam.
    for current in np.flatnonzero(np.bincount(level))[::-1]:
        at_level = level == current
        np.maximum.at(points.reshape(-1), cell[at_level], inverse_depth[at_level])
        kernel = np.ones((_KERNEL_CELLS[current],) * 2, np.uint8)
        np.maximum(surface, cv2.morphologyEx(points, cv2.MORPH_CLOSE, kernel), out=surface)

    behind_m = depth_m - 1 / surface.reshape(-1)[cell]
    tolerance_m = np.maximum(_WIDEST_GAP * spacing_m, _SURFACE_THICKNESS * depth_m)
    return projection.select(np.flatnonzero(behind_m <= tolerance_m))


def _spacing_m(camera_xyz: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each point is from its neighbours, judged from a few samples.

    A map's spacing is the same everywhere; a scan's grows with range. The better fit is taken.
    """
    squares = np.einsum("ij,ij->i", camera_xyz, camera_xyz)
    picks = np.linspace(0, len(camera_xyz) - 1, _SPACING_SAMPLES + 2).astype(np.intp)[1:-1]
    # Squared distances, less each sample's own square, which does not change their order.
    apart = -2 * camera_xyz[picks] @ camera_xyz.T
    apart += squares
    samples = np.arange(_SPACING_SAMPLES)
    for _ in range(_NEIGHBOUR):  # striking out the nearer ones is quicker than a partition
        apart[samples, apart.argmin(axis=1)] = np.inf
    log_gap = np.log(np.maximum(apart.min(axis=1) + squares[picks], 1e-12)) / 2
    metres, misfit_as_map = _typical(log_gap)
    radians, misfit_as_scan = _typical(log_gap - np.log(squares[picks]) / 2)
    if misfit_as_map <= misfit_as_scan:
        return np.full(len(camera_xyz), metres)
    return np.asarray(radians * np.sqrt(squares))


def _typical(logarithms: NDArray[np.float64]) -> tuple[float, float]:
    """The median value, and the median deviation of the logarithms from it."""
    values = logarithms.tolist()
    middle = median(values)
    return np.exp(middle), median(abs(value - middle) for value in values)
