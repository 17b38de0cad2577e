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
        depth_m = np.maximum(camera_xyz[..., 2:], 0.01)
        return np.asarray(camera_xyz[..., :2] / depth_m * (self.fx, self.fy) + (self.cx, self.cy))

    def shows(self, camera_xyz: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Whether points (..., 3) fall in the image."""
        pixel_uv = self.pixels(camera_xyz)
        is_inside = ((pixel_uv >= 0) & (pixel_uv < (self.width, self.height))).all(axis=-1)
        return np.asarray(is_inside & (camera_xyz[..., 2] > 0.1))

    def unproject(self, pixel_uv: ArrayLike, depth_m: ArrayLike) -> NDArray[np.float64]:
        """The points (..., 3) at these depths, through the centres of pixels (..., 2)."""
        xy = (np.asarray(pixel_uv) + 0.5 - (self.cx, self.cy)) / (self.fx, self.fy)
        rays = np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)
        return np.asarray(rays * np.asarray(depth_m)[..., None])
