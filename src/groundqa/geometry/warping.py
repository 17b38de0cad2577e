"""Where each pixel of one posed view lies in another, and whether that view shows the same."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.projection import Projection

_MAX_CELLS = 80_000
_SAME_COLOUR = 24  # of 255, in each channel
_MAX_ZOOM = 1.5  # a model that sees a thing much smaller or larger may judge it otherwise
_NEIGHBOURS = np.ones((3, 3), np.uint8)

Cells = NDArray[np.bool_]


@dataclass(frozen=True)
class DepthView:
    """A posed picture on a coarse grid, in which each cell has the depth of the nearest point."""

    camera: Pinhole  # of the grid
    world_from_camera: NDArray[np.float64]
    image_rgb: NDArray[np.uint8]
    depth_m: NDArray[np.float32]

    @classmethod
    def of(
        cls,
        image_rgb: NDArray[np.uint8],
        camera: Pinhole,
        world_from_camera: NDArray[np.float64],
        points: Projection,
    ) -> Self:
        """There must be at least one point."""
        step = math.ceil(math.sqrt(camera.width * camera.height / _MAX_CELLS))
        width, height = camera.width // step, camera.height // step
        x, y = width / camera.width, height / camera.height
        grid = Pinhole(camera.fx * x, camera.fy * y, camera.cx * x, camera.cy * y, width, height)
        columns, rows = (points.pixel_uv * (x, y)).astype(np.intp).T
        sparse_m = np.zeros((height, width), np.float32)
        sparse_m[rows, columns] = points.camera_xyz[:, 2]
        _, nearest = cv2.distanceTransformWithLabels(
            (sparse_m == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        small = cv2.resize(image_rgb, (width, height), interpolation=cv2.INTER_AREA)
        depth_m = sparse_m[sparse_m > 0][nearest - 1]
        return cls(grid, world_from_camera, np.asarray(cv2.blur(small, (3, 3))), depth_m)


class Warp:
    """`view`'s cells, looked up in `other`."""

    def __init__(self, view: DepthView, other: DepthView) -> None:
        other_from_view = np.linalg.inv(other.world_from_camera) @ view.world_from_camera
        moved = other_from_view[:3, :3] @ (_rays(view.camera) * view.depth_m.ravel())
        moved += other_from_view[:3, 3:]
        xyz = moved.T.reshape(*view.depth_m.shape, 3)  # each axis stays contiguous
        *other_uv, is_inside = other.camera.locate(xyz)
        self._columns, self._rows = ((along - 0.5).astype(np.float32) for along in other_uv)
        self._other_size = other.camera.width, other.camera.height
        depth_m = xyz[..., 2]

        nearest_m, farthest_m = self._extremes(other.depth_m)
        slack_m = noise.SAME_SURFACE.at(depth_m)
        darkest, brightest = self._extremes(other.image_rgb)
        beyond = cv2.absdiff(view.image_rgb, cv2.min(cv2.max(view.image_rgb, darkest), brightest))
        is_recoloured = cv2.inRange(beyond, np.zeros(3), np.full(3, float(_SAME_COLOUR))) == 0
        zoom = depth_m / view.depth_m * view.camera.fx / other.camera.fx
        is_unhidden = is_inside & (farthest_m >= depth_m - slack_m)

        # The other view looks at this very place, and finds it empty or of another colour.
        self.changed: Cells = is_unhidden & ((nearest_m > depth_m + slack_m) | is_recoloured)
        self.covered: Cells = (
            is_unhidden & ~self.changed & (zoom < _MAX_ZOOM) & (zoom > 1 / _MAX_ZOOM)
        )

    def carry(self, mask: NDArray[np.bool_]) -> Cells:
        """The cells that show what a mask of the other picture holds."""
        small = cv2.resize(mask.astype(np.float32), self._other_size, interpolation=cv2.INTER_AREA)
        cells = (self._look_up(small, cv2.INTER_LINEAR) >= 0.5) & self._covered_but_for_seams
        return np.asarray(cv2.medianBlur(cells.astype(np.uint8), 3) > 0)

    @cached_property
    def _covered_but_for_seams(self) -> Cells:
        """A highlight or a sharp edge differs between views, and must not cut a mask."""
        closed = cv2.morphologyEx(self.covered.astype(np.uint8), cv2.MORPH_CLOSE, _NEIGHBOURS)
        return np.asarray(closed > 0)

    def _extremes(self, cells: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The least and the most round each place, since poses and outlines are a little off."""
        spread = (extreme(cells, _NEIGHBOURS) for extreme in (cv2.erode, cv2.dilate))
        return tuple(self._look_up(one, cv2.INTER_NEAREST) for one in spread)

    def _look_up(self, cells: NDArray[Any], interpolation: int) -> NDArray[Any]:
        at = self._columns, self._rows
        return np.asarray(cv2.remap(cells, *at, interpolation, borderMode=cv2.BORDER_REPLICATE))


@lru_cache(4)
def _rays(grid: Pinhole) -> NDArray[np.float64]:
    """Through every cell, at a depth of one, with a row for each axis."""
    cell_uv = np.indices((grid.height, grid.width))[::-1].reshape(2, -1).T
    return np.ascontiguousarray(grid.unproject(cell_uv, 1).T)
