"""The ideal camera that a rectified image belongs to."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels, for a camera frame with x right, y down and z forward."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    def pixels(self, camera_xyz: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where points (..., 3) in front of the camera fall in the image."""
        return np.stack(self.locate(camera_xyz)[:2], axis=-1)

    def shows(self, camera_xyz: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether points (..., 3) fall in the image."""
        return self.locate(camera_xyz)[2]

    def locate(
        self, camera_xyz: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.bool_]]:
        """The column and the row of each point (..., 3), and whether it falls in the image."""
        # An axis at a time: NumPy is several times slower along a last dimension of two or three.
        x, y, z = (camera_xyz[..., axis] for axis in range(3))
        depth_m = np.maximum(z, 0.01)
        u, v = x / depth_m * self.fx + self.cx, y / depth_m * self.fy + self.cy
        is_inside = (u >= 0) & (u < self.width) & (v >= 0) & (v < self.height)
        return u, v, np.asarray(is_inside & (z > 0.1))

    def unproject(self, pixel_uv: ArrayLike, depth_m: ArrayLike) -> NDArray[np.float64]:
        """The points (..., 3) at these depths, through the centres of pixels (..., 2)."""
        xy = (np.asarray(pixel_uv) + 0.5 - (self.cx, self.cy)) / (self.fx, self.fy)
        rays = np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)
        return np.asarray(rays * np.asarray(depth_m)[..., None])
