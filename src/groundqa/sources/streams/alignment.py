"""Finding an image's point cloud or depth image, and where the camera stood in it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np

from groundqa.errors import FrameError
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.calibration import GIVE_TRANSFORM
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import TIME_SLACK_S, check_in_sync
from groundqa.sources.streams.depth_camera import DepthCamera
from groundqa.sources.streams.description import why_no_ranges
from groundqa.sources.streams.points import decode_points
from groundqa.sources.streams.selection import LogOptions, listed
from groundqa.sources.streams.sensors import CameraAt, Sensors
from groundqa.sources.streams.tf import WORLD_FRAMES, TfSource, TfWindow, short_name

_MOUNT_IN_WORLD = (
    "the cloud is in a world frame, not a sensor's, so camera_from_lidar is used only where the "
    "recording does not place the camera, and is right only if the camera never moves"
)


class RobotPoses(Protocol):
    def camera_from_cloud(
        self, camera: CameraAt, cloud_position: int, cloud_frame: str
    ) -> tuple[Matrix, str] | None:
        """The transform and the name of its source."""

    def camera_from_world(self, camera: CameraAt) -> Matrix | None: ...


class CloudAligner:
    def __init__(
        self,
        sensors: Sensors,
        camera_from_lidar: Matrix | None,
        options: LogOptions,
        robot_poses: RobotPoses | None,
    ) -> None:
        tolerance_s, depth_scale_m = options.sync_tolerance_s, options.depth_scale
        self._sensors = sensors
        self._depth = DepthCamera(sensors, sensors.depth, depth_scale_m) if sensors.depth else None
        self._camera_from_lidar = camera_from_lidar
        self._tolerance_s = tolerance_s
        self._robot_poses = robot_poses
        self.tf = TfSource(sensors.tf, sensors.static_tf, tolerance_s, sensors.log.max_tf_gap_s)

    def align(self, camera: CameraAt, is_rectified: bool) -> AlignedCloud:
        if self._sensors.ranges is None:
            raise NoCloud(why_no_ranges(self._sensors.log, self._sensors.depth_choices))
        position, ts = self._sensors.ranges.nearest(camera.moment)
        check_in_sync(ts - camera.moment.ts, self._tolerance_s)
        if self._depth:
            cloud, frame_id = self._depth.cloud(position, ts, camera, is_rectified)
            if frame_id is None:
                return replace(
                    cloud, camera_from_cloud=self._own_motion(camera, ts) @ cloud.camera_from_cloud
                )
            points_xyz = cloud.points_xyz
        else:
            message = self._sensors.ranges.read(position)
            points_xyz, frame_id = decode_points(message), message.frame_id
        return AlignedCloud(points_xyz, ts, *self._locate(camera, position, frame_id, ts))

    def warnings(self) -> list[str]:
        if self._sensors.ranges is None:
            return [why_no_ranges(self._sensors.log, self._sensors.depth_choices)]
        is_misplaced = self._camera_from_lidar is not None and _is_world(self._cloud_frame)
        return [_MOUNT_IN_WORLD] if is_misplaced else []

    def camera_from(self, frame_id: str, window: TfWindow, camera: CameraAt) -> Matrix | None:
        """Look a frame up in TF, through the LiDAR if a file mounts the camera on that."""
        mount, ts = self._camera_from_lidar, camera.moment.ts
        if mount is not None and self._cloud_frame and not _is_world(self._cloud_frame):
            lidar_from_frame = window.lookup(self._cloud_frame, frame_id, ts)
            if lidar_from_frame is not None:
                rectified_from_optical = camera.rectifier.rectified_from_optical(with_baseline=True)
                return rectified_from_optical @ mount @ lidar_from_frame
        optical_from_frame = window.lookup(camera.frame_id, frame_id, ts)
        if optical_from_frame is None or not camera.frame_id:
            return None
        with_baseline = not _holds_baseline(window, camera)
        return (
            camera.rectifier.rectified_from_optical(with_baseline=with_baseline)
            @ optical_from_frame
        )

    @cached_property
    def _cloud_frame(self) -> str:
        with suppress(FrameError):
            return self._sensors.clouds.read(0).frame_id if self._sensors.clouds else ""
        return ""

    def _own_motion(self, camera: CameraAt, ts: float) -> Matrix:
        """Moves points from the rectified camera as it was at `ts` to as it is for the image."""
        for window in self.tf.windows(camera.moment, abs(ts - camera.moment.ts)):
            motion = _motion_since(window, camera.frame_id, ts, camera)
        rectified_from_optical = camera.rectifier.rectified_from_optical(with_baseline=False)
        return rectified_from_optical @ motion @ invert(rectified_from_optical)

    def _locate(
        self, camera: CameraAt, position: int, frame_id: str, ts: float
    ) -> tuple[Matrix, str]:
        """The file's mount corrects the recording's, but cannot follow a camera through a world."""
        mount = self._camera_from_lidar
        if mount is None and not (frame_id and camera.frame_id):
            nameless = "camera" if frame_id else "cloud"
            raise NoCloud(f"the {nameless} has an empty frame id; {GIVE_TRANSFORM}")
        trusts_mount = mount is not None and not _is_world(frame_id)
        for window in self.tf.windows(camera.moment, abs(ts - camera.moment.ts)):
            by_tf = (
                None if trusts_mount else window.lookup(camera.frame_id, frame_id, camera.moment.ts)
            )
            known = mount if by_tf is None else by_tf
            optical_from_cloud = _at_image_time(known, window, frame_id, ts, camera)
        source = "calibration file" if by_tf is None else "tf"
        if by_tf is None and not trusts_mount and self._robot_poses and not self._depth:
            placed = self._robot_poses.camera_from_cloud(camera, position, frame_id)
            optical_from_cloud, source = placed or (optical_from_cloud, source)
        if optical_from_cloud is None and self._robot_poses and _is_world(frame_id):
            raise NoCloud(
                f"there is no TF path from {frame_id} to {camera.frame_id} at the image's time, no "
                "odometry near it, and no upright pose in its row but a placeholder at most"
            )
        if optical_from_cloud is None:
            raise NoCloud(
                f"no TF path from {frame_id} to {camera.frame_id} at the image's time (TF frames: "
                f"{listed(window.frames)}); record /tf, and fixed mounts on /tf_static, name the "
                f"whole folder of a split bag, or {GIVE_TRANSFORM}"
            )
        with_baseline = not (source == "tf" and _holds_baseline(window, camera))
        rectified_from_optical = camera.rectifier.rectified_from_optical(
            with_baseline=with_baseline
        )
        return rectified_from_optical @ optical_from_cloud, source


def _is_world(frame_id: str) -> bool:
    return short_name(frame_id) in WORLD_FRAMES


def _at_image_time(
    optical_from_cloud: Matrix | None,
    window: TfWindow,
    frame_id: str,
    cloud_ts: float,
    camera: CameraAt,
) -> Matrix | None:
    """Undoes the robot's motion since the cloud, by whichever of the two sensors TF follows."""
    if optical_from_cloud is None or abs(cloud_ts - camera.moment.ts) <= TIME_SLACK_S:
        return optical_from_cloud
    if frame_id in window.frames or _is_world(frame_id):
        return optical_from_cloud @ _motion_since(window, frame_id, cloud_ts, camera)
    return _motion_since(window, camera.frame_id, cloud_ts, camera) @ optical_from_cloud


def _motion_since(window: TfWindow, frame_id: str, cloud_ts: float, camera: CameraAt) -> Matrix:
    """Moves points from a sensor's frame as it was for the cloud to as it is for the image.

    This needs a frame that stands still. `odom` is preferred, because `map` jumps.
    """
    if ancestors := window.ancestors(frame_id):
        line = [frame_id, *ancestors]
        fixed = next((name for name in line if short_name(name) == "odom"), line[-1])
        then, now = (window.lookup(fixed, frame_id, ts) for ts in (cloud_ts, camera.moment.ts))
        if fixed != camera.frame_id and then is not None and now is not None:
            return invert(now) @ then
    return np.eye(4)


def _holds_baseline(window: TfWindow, camera: CameraAt) -> bool:
    """Whether TF has already moved the camera by the stereo baseline that P also states.

    By the ROS convention both cameras of a pair name the first one's frame. Many drivers give the
    second its own, and then TF has a parallel frame just where P says that the first camera is.
    """
    baseline_xyz = camera.rectifier.baseline_xyz
    if not baseline_xyz.any():
        return False
    for frame in window.frames:
        camera_from_other = window.lookup(camera.frame_id, frame, camera.moment.ts)
        if camera_from_other is not None:
            miss_m = np.linalg.norm(camera_from_other[:3, 3] - baseline_xyz)
            is_parallel = np.trace(camera_from_other[:3, :3]) > 2.99  # within 6 degrees
            if is_parallel and miss_m < 0.2 * np.linalg.norm(baseline_xyz):
                return True
    return False
