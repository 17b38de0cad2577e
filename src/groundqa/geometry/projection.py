"""Projecting a point cloud into a rectified image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.camera import Pinhole

MIN_DEPTH_M = 0.01


@dataclass(frozen=True)
class Projection:
    """The cloud's points that fall in the image, at most one per pixel."""

    pixel_uv: NDArray[np.intp]  # (N, 2) column and row
    camera_xyz: NDArray[np.float64]  # (N, 3) metres
    point_index: NDArray[np.intp]  # (N,) row in the source cloud

    def __len__(self) -> int:
        return len(self.point_index)

    def select(self, rows: NDArray[np.intp]) -> "Projection":
        pixel_uv, camera_xyz = self.pixel_uv.T.take(rows, 1), self.camera_xyz.T.take(rows, 1)
        return Projection(pixel_uv.T, camera_xyz.T, self.point_index[rows])


def project(
    points_xyz: NDArray[np.floating[Any]], camera_from_cloud: NDArray[np.float64], camera: Pinhole
) -> Projection:
    """Project (N, 3) points and keep the one with the smallest depth in each pixel."""
    # One contiguous row per axis: the arithmetic below is several times faster than on columns.
    xyz = camera_from_cloud[:3, :3] @ points_xyz.T.astype(np.float64)
    xyz += camera_from_cloud[:3, 3:]
    x, y, z = xyz
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        u = camera.fx * x / z + camera.cx
        v = camera.fy * y / z + camera.cy
    in_image = (z >= MIN_DEPTH_M) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    index = np.flatnonzero(in_image)
    columns, rows = u[index].astype(np.intp), v[index].astype(np.intp)
    nearest = _nearest_in_each_pixel(rows * camera.width + columns, z[index])
    index = index[nearest]
    return Projection(np.array([columns[nearest], rows[nearest]]).T, xyz.take(index, 1).T, index)


def _nearest_in_each_pixel(pixel: NDArray[np.intp], depth: NDArray[np.float64]) -> NDArray[np.intp]:
    # Positive floats order as their bits do, so one integer sort orders by pixel, then depth.
    order = np.argsort(pixel.astype(np.int64) << 32 | depth.astype(np.float32).view(np.uint32))
    in_order = pixel[order]
    is_first = np.ones(len(order), np.bool_)
    is_first[1:] = in_order[1:] != in_order[:-1]
    return order[is_first]
