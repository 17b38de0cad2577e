"""The equirectangular projection, and the pinhole views that a panorama is cut into.

The image's middle looks along z, with x to the right and y down. Columns are even steps of
longitude, and rows of latitude.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.transforms import Matrix, Pose

# Views overlap by half, so anything up to 45 degrees wide is whole in one of them.
VIEW_DEG, VIEW_STEP_DEG = 90, 45


@dataclass(frozen=True)
class Panorama:
    width: int
    height: int
    across_deg: float
    down_deg: float

    @classmethod
    def of(cls, width: int, height: int, across_deg: float = 0, down_deg: float = 0) -> "Panorama":
        """By default it goes all the way round, and its pixels are square."""
        across_deg = across_deg or 360
        down_deg = down_deg or across_deg * height / width
        if not (VIEW_DEG <= across_deg <= 360 and 10 <= down_deg <= 181):
            raise FrameError(
                f"an equirectangular image of {width}x{height} cannot span {across_deg:.3g} by "
                f"{down_deg:.3g} degrees: horizontal_fov_deg is from {VIEW_DEG} to 360, and "
                "vertical_fov_deg from 10 to 180"
            )
        return cls(width, height, across_deg, down_deg)

    @property
    def view_camera(self) -> Pinhole:
        """About as sharp in its middle as the panorama is, and no taller than that shows."""
        half_width = max(round(self.width / self.across_deg * 60), 1)
        slope = math.tan(math.radians(min(self.down_deg, VIEW_DEG) / 2))
        half_height = max(int(half_width * slope + 1e-6), 1)
        focal_px = half_width / math.tan(math.radians(VIEW_DEG / 2))
        return Pinhole(focal_px, focal_px, half_width, half_height, 2 * half_width, 2 * half_height)

    @property
    def view_yaws_deg(self) -> list[int]:
        """How far to the right each view looks, from the one straight ahead."""
        yaws_deg = ((yaw + 180) % 360 - 180 for yaw in range(0, 360, VIEW_STEP_DEG))
        is_ring = self.across_deg == 360
        return [yaw for yaw in yaws_deg if is_ring or 2 * abs(yaw) + VIEW_DEG <= self.across_deg]

    def pixels(self, camera_xyz: NDArray[np.float64]) -> NDArray[np.float64]:
        """Where points (..., 3) fall in the image."""
        x, y, z = np.moveaxis(camera_xyz, -1, 0)
        angles_deg = np.degrees(np.stack([np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))], -1))
        shares = angles_deg / (self.across_deg, self.down_deg) + 0.5
        return np.asarray(shares * (self.width, self.height))

    def rays(self, pixel_uv: NDArray[np.float64]) -> NDArray[np.float64]:
        """Unit vectors (..., 3) through places (..., 2) in the image."""
        angles_deg = (pixel_uv / (self.width, self.height) - 0.5) * (self.across_deg, self.down_deg)
        right, down = np.moveaxis(np.radians(angles_deg), -1, 0)
        level = np.cos(down)
        return np.stack([level * np.sin(right), np.sin(down), level * np.cos(right)], -1)

    def view_map(self, view_from_panorama: Matrix) -> NDArray[np.float32]:
        """For `cv2.remap`: where each pixel of a view lies, given its 3x3 rotation."""
        camera = self.view_camera
        grid = np.meshgrid(np.arange(camera.width), np.arange(camera.height))
        rays = camera.unproject(np.dstack(grid), 1.0)
        pixel_uv = self.pixels(rays @ view_from_panorama) - 0.5
        pixel_uv[..., 1] = pixel_uv[..., 1].clip(0, self.height - 1)  # only columns wrap round
        return pixel_uv.astype(np.float32)


def view_from_ahead(yaw_deg: float) -> Matrix:
    """The transform into a view that looks this far to the right."""
    half = math.radians(yaw_deg) / 2
    return Pose(qy=-math.sin(half), qw=math.cos(half)).matrix()
