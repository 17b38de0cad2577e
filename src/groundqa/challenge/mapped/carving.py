"""Finding the floor, the walls and the empty space from a recording's range images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from groundqa.challenge.mapped.space import LAYERS, MAX_COLUMNS, VOXEL_M, Mask, Points, SeenSpace
from groundqa.geometry.camera import Pinhole
from groundqa.observation.range_grid import RangeGrid

_SIGHT_M = 10.0
_BORDER_M = 1.5  # unseen, so that a gap in the walls leads somewhere
_WALL_LAYERS = slice(11, 18)  # 1.2 to 1.9 m: over most furniture, and under a door's lintel
_FLOOR_SHARE = 0.25  # of the points at the height that has the most
_ONE_STOREY_M = 1.5


class RangeView(NamedTuple):
    camera: Pinhole
    world_from_camera: Points  # (4, 4), with z up
    grid: RangeGrid


def carve(views: Sequence[RangeView]) -> SeenSpace | None:
    """None for a recording that is too wide for the grid, or that is not of one storey."""
    surfaces_of_views = [_surface_points(view) for view in views]
    surfaces = np.concatenate([np.empty((0, 3), np.float32), *surfaces_of_views])
    cameras = np.array([view.world_from_camera[:3, 3] for view in views]).reshape(-1, 3)
    below = surfaces[surfaces[:, 2] < cameras[:, 2].min(initial=np.inf), 2]
    if not len(below) or np.ptp(cameras[:, 2]) > _ONE_STOREY_M:
        return None
    extent = np.vstack([surfaces.min(axis=0), surfaces.max(axis=0), cameras])[:, :2]
    columns = np.ceil((np.ptp(extent, axis=0) + 2 * _BORDER_M) / VOXEL_M)
    if columns.prod() > MAX_COLUMNS:
        return None
    corner_m = np.array([*extent.min(axis=0) - _BORDER_M, _floor_height_m(below) + VOXEL_M]).round(
        3
    )
    is_passed = np.zeros((*columns.astype(int), LAYERS), bool)
    for view, points in zip(views, surfaces_of_views, strict=True):
        _mark_passed(is_passed, corner_m, view, points)
    cells = np.floor((surfaces - corner_m) / VOXEL_M).astype(np.intp)
    is_hit = np.zeros_like(is_passed)
    is_hit[tuple(cells[(cells[:, 2] >= 0) & (cells[:, 2] < LAYERS)].T)] = True
    # What stood where the sensor later saw through, as a person or a door may, is no wall.
    is_wall = (is_hit & ~ndimage.binary_erosion(is_passed))[..., _WALL_LAYERS].any(axis=2)
    return SeenSpace.of(corner_m, is_passed & ~is_hit, is_wall)


def _surface_points(view: RangeView) -> NDArray[np.float32]:
    ranges_m = view.grid.ranges_m()
    rows, columns = np.nonzero(ranges_m < _SIGHT_M)
    rays = view.camera.unproject(
        (np.column_stack([columns, rows]) + 0.5) * view.grid.cell_px - 0.5, 1
    )
    camera_xyz = rays * (ranges_m[rows, columns] / np.linalg.norm(rays, axis=1))[:, None]
    pose = view.world_from_camera
    return np.asarray(camera_xyz @ pose[:3, :3].T + pose[:3, 3], np.float32)


def _floor_height_m(heights_m: NDArray[np.float32]) -> float:
    """The lowest height that many points share. Reflections put a few under the floor."""
    layers = ((heights_m - heights_m.min()) / VOXEL_M).astype(int)
    counts = np.bincount(layers)
    lowest = np.argmax(counts >= _FLOOR_SHARE * counts.max())
    return float(np.median(heights_m[(layers == lowest) | (layers == lowest + 1)]))


def _mark_passed(
    is_passed: Mask, corner_m: Points, view: RangeView, surfaces: NDArray[np.float32]
) -> None:
    """Mark the voxels beyond which this frame measured a surface."""
    ranges_m = view.grid.ranges_m()
    # Between the lines of a LiDAR, the nearest neighbour stands in.
    ranges_m = np.where(np.isinf(ranges_m), ndimage.minimum_filter(ranges_m, 3), ranges_m)
    ranges_m = np.where(np.isinf(ranges_m), 0, ranges_m.clip(max=_SIGHT_M))
    position = view.world_from_camera[:3, 3]
    reached = np.vstack([surfaces, position])[:, :2]
    low, high = np.floor(
        (np.array([reached.min(0), reached.max(0)]) - corner_m[:2]) / VOXEL_M
    ).astype(int)
    block = is_passed[low[0] : high[0] + 1, low[1] : high[1] + 1]
    cells = np.argwhere(~block)
    world_xyz = (cells + (*low, 0) + 0.5) * VOXEL_M + corner_m
    camera_xyz = (world_xyz - position) @ view.world_from_camera[:3, :3]
    is_shown = view.camera.shows(camera_xyz)
    cells, camera_xyz = cells[is_shown], camera_xyz[is_shown]
    columns, rows = (view.camera.pixels(camera_xyz) // view.grid.cell_px).astype(np.intp).T
    is_before = np.linalg.norm(camera_xyz, axis=1) < ranges_m[rows, columns]
    block[tuple(cells[is_before].T)] = True
