"""What a recording's numbers mean, where tools differ and the files do not say."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.transforms import Matrix, Pose, invert
from groundqa.sources.frame import AlignedCloud

# Each with the matrix that takes a point from the optical frame into it.
_AXES = {
    "opencv": ("x right, y down and z forward", np.eye(3)),
    "opengl": ("x right, y up and z backwards", np.diag([1, -1, -1])),
    "ros": ("x forward, y left and z up", np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])),
    "ned": ("x forward, y right and z down", np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0]])),
    "unity": ("x right, y up and z forward", np.diag([1, -1, 1])),
}
POSE_AXES = tuple(_AXES)
POSE_UNITS_M = {"": 1.0, "cm": 0.01, "mm": 0.001}

_NAME = re.compile(rf"({'|'.join(_AXES)})(-inverted)?(-wxyz)?(?:-(cm|mm))?")
_CLIP_SLACK = 1e-4  # of the range: the rounding of floats


@dataclass(frozen=True)
class PoseConvention:
    """How poses are written. By default they take optical axes into the world, in metres."""

    axes: str = "opencv"
    is_inverted: bool = False
    is_scalar_first: bool = False
    unit: str = ""

    @classmethod
    def named(cls, name: str) -> "PoseConvention":
        if not (match := _NAME.fullmatch(name.strip().lower())):
            raise ValueError(
                f"give one of {', '.join(_AXES)}, followed by any of -inverted, -wxyz, and -cm or "
                "-mm, in that order"
            )
        return cls(match[1], bool(match[2]), bool(match[3]), match[4] or "")

    @property
    def name(self) -> str:
        parts = self.axes, self.is_inverted * "inverted", self.is_scalar_first * "wxyz", self.unit
        return "-".join(filter(None, parts))

    @property
    def description(self) -> str:
        traits = (
            self.is_inverted * "inverted (camera from world)",
            (self.axes != "opencv") * f"in the axes {_AXES[self.axes][0]}",
            self.is_scalar_first * "written with the quaternion's scalar first",
            self.unit and f"in {self.unit}",
        )
        return ", ".join(filter(None, traits)) or "as recorded"

    def world_from_camera(self, recorded: Matrix) -> Matrix:
        if self == USUAL_POSES:
            return recorded
        pose, axes = recorded.copy(), _AXES[self.axes][1]
        pose[:3, 3] *= POSE_UNITS_M[self.unit]
        if self.is_scalar_first:
            w, x, y, z = scipy.spatial.transform.Rotation.from_matrix(pose[:3, :3]).as_quat()
            pose[:3, :3] = Pose(0, 0, 0, x, y, z, w).matrix()[:3, :3]
        pose = invert(pose) if self.is_inverted else pose
        pose[:3, :3] = pose[:3, :3] @ axes
        if np.linalg.det(axes) < 0:  # the world is left-handed too
            pose[:3] = axes @ pose[:3]
        return pose


USUAL_POSES = PoseConvention()


@dataclass(frozen=True)
class Conventions:
    """How a recording is read: as its format has it, as the user says, or as the checks find."""

    poses: PoseConvention | None = USUAL_POSES  # None leaves them unused
    depth_unit_m: float | None = None
    is_depth_along_ray: bool = False
    far_clip_m: float | None = None
    cloud_time_offset_s: float = 0.0  # how far the clouds' clock is ahead of the camera's

    def corrected(self, cloud: AlignedCloud) -> AlignedCloud:
        """The cloud in the right unit, without clipped points, and with depth along the axis."""
        if cloud.depth_unit_m and self.depth_unit_m:
            points_xyz = cloud.points_xyz * np.float32(self.depth_unit_m / cloud.depth_unit_m)
            cloud = replace(cloud, points_xyz=points_xyz, depth_unit_m=self.depth_unit_m)
        if self.far_clip_m:
            is_surface = ~is_clipped(measured_m(cloud), self.far_clip_m)
            cloud = replace(cloud, points_xyz=cloud.points_xyz[is_surface])
        if cloud.depth_unit_m and self.is_depth_along_ray and not cloud.is_panoramic:
            cloud = replace(cloud, points_xyz=along_rays(cloud.points_xyz))
        return cloud


def measured_m(cloud: AlignedCloud) -> NDArray[np.floating[Any]]:
    """What the sensor measured of each point: a depth camera its depth, a scanner its range."""
    is_axial = cloud.is_depth and not cloud.is_panoramic
    return cloud.points_xyz[:, 2] if is_axial else np.linalg.norm(cloud.points_xyz, axis=1)


def is_clipped(values_m: NDArray[np.floating[Any]], far_clip_m: float) -> NDArray[np.bool_]:
    return np.asarray(values_m >= far_clip_m * (1 - _CLIP_SLACK))


def along_rays(points_xyz: NDArray[Any]) -> NDArray[Any]:
    """A depth camera's points, moved so that each one's depth becomes its range."""
    return np.asarray(points_xyz * (points_xyz[:, 2] / np.linalg.norm(points_xyz, axis=1))[:, None])
