"""One camera image with everything needed to measure in it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.camera import Pinhole

REGISTERED = "registered depth"  # the transform's source, where depth shows the colour view


@dataclass(frozen=True)
class AlignedCloud:
    """The point cloud nearest in time to an image, and where the camera stood in it."""

    points_xyz: NDArray[np.float32] | NDArray[np.float64]  # (N, 3), finite, in the cloud's frame
    ts: float
    camera_from_cloud: NDArray[np.float64]  # (4, 4)
    transform_source: str  # "tf", "odom", ...: kept as evidence
    depth_unit_m: float | None = None  # if a depth image gave the points, in its camera's frame
    is_panoramic: bool = False  # that image held the range along each ray, all round

    @property
    def is_depth(self) -> bool:
        """Whether a depth camera gave the points, as an image or as a cloud in optical axes."""
        if self.depth_unit_m:
            return True
        is_ahead = np.abs(self.points_xyz[:, :2]) < 10 * self.points_xyz[:, 2:]
        return bool(np.trace(self.camera_from_cloud[:3, :3]) > 2.9 and is_ahead.all())


@dataclass(frozen=True)
class CalibratedFrame:
    """A rectified image and, where the recording allows, its cloud. The arrays are read-only."""

    index: int
    image_ts: float
    image_rgb: NDArray[np.uint8]  # (H, W, 3)
    camera: Pinhole
    cloud: AlignedCloud | None
    no_cloud_reason: str | None = None
    world_from_camera: NDArray[np.float64] | None = None  # (4, 4), one world for the recording
    up: NDArray[np.float64] | None = None  # (3,) unit vector in the camera's frame, if recorded
    ignored: NDArray[np.bool_] | None = None  # (H, W), true on the robot's own body


class NoCloud(Exception):
    """The frame keeps its image, and this says why it has nothing to measure with."""
