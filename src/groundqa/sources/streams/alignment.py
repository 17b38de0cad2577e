"""Finding an image's point cloud or depth image, and where the camera stood in it."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.calibration import GIVE_TRANSFORM
from groundqa.sources.conventions import USUAL_POSES, Conventions
from groundqa.sources.frame import AlignedCloud, NoCloud
from groundqa.sources.options import TIME_SLACK_S, check_in_sync
from groundqa.sources.streams.depth_camera import DepthCamera
from groundqa.sources.streams.description import why_no_ranges
from groundqa.sources.streams.points import Points, decode_sweep
from groundqa.sources.streams.selection import LogOptions, listed
from groundqa.sources.streams.sensors import CameraAt, Sensors
from groundqa.sources.streams.sweep import deskewed, is_named_deskewed, knots_s, seconds_after_stamp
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
        topic = sensors.clouds.name if sensors.clouds else ""
        self._deskews = not is_named_deskewed(topic) if options.deskew is None else options.deskew
        self.tf = TfSource(sensors.tf, sensors.static_tf, tolerance_s, sensors.log.max_tf_gap_s)
        # TF alone, and then joined with each odometry topic.
        self.tf_choices = [self.tf, *map(self.tf.joined_with, sensors.odometry)]

    def align(self, camera: CameraAt, is_rectified: bool, conventions: Conventions) -> AlignedCloud:
        """The nearest cloud. The robot's motion is undone if its poses hold as they are written."""
        if self._sensors.ranges is None:
            raise NoCloud(why_no_ranges(self._sensors.log, self._sensors.depth_choices))
        offset_s, undoes_motion = conventions.cloud_time_offset_s, conventions.poses == USUAL_POSES
        position, ts = self._sensors.ranges.nearest(camera.moment.after(offset_s))
        ts -= offset_s
        check_in_sync(ts - camera.moment.ts, self._tolerance_s)
        since_ts = ts if undoes_motion else camera.moment.ts
        if self._depth:
            cloud, frame_id = self._depth.cloud(position, ts, camera, is_rectified)
            if frame_id is None:
                motion = self._own_motion(camera, since_ts)
                return replace(cloud, camera_from_cloud=motion @ cloud.camera_from_cloud)
        else:
            message = self._sensors.ranges.read(position)
            frame_id = message.frame_id
            deskews = self._deskews and undoes_motion and not _is_world(frame_id)
            points_xyz, times = decode_sweep(message, with_times=deskews)
            if times is not None:
                offsets_s = seconds_after_stamp(times, message.stamp)
                points_xyz = self._deskewed(points_xyz, offsets_s, frame_id, ts, camera)
            cloud = AlignedCloud(points_xyz, ts, np.eye(4), "")
        camera_from_cloud, source = self._locate(camera, position, frame_id, since_ts)
        return replace(cloud, camera_from_cloud=camera_from_cloud, transform_source=source)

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

    def _deskewed(
        self,
        points_xyz: Points,
        offsets_s: NDArray[np.float64] | None,
        frame_id: str,
        ts: float,
        camera: CameraAt,
    ) -> Points:
        """The sweep as it was at `ts`, where TF or odometry follows the scanner or the camera."""
        if offsets_s is None:
            return points_xyz
        span_s = abs(ts - camera.moment.ts) + float(np.abs(offsets_s).max())

        def motion(window: TfWindow, offset_s: float) -> Matrix | None:
            if (mount := self._camera_from_lidar) is None or frame_id in window.frames:
                return _motion(window, frame_id, ts + offset_s, ts)
            of_camera = _motion(window, camera.frame_id, ts + offset_s, ts)
            return None if of_camera is None else invert(mount) @ of_camera @ mount

        for tf in self.tf_choices:
            for window in tf.windows(camera.moment, span_s):
                motions = [motion(window, offset_s) for offset_s in knots_s(offsets_s)]
            known = [each for each in motions if each is not None]
            if len(known) == len(motions) and not np.allclose(known, np.eye(4)):
                return deskewed(points_xyz, offsets_s, known)
        return points_xyz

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
    """Moves points from a sensor's frame as it was for the cloud to as it is for the image."""
    motion = _motion(window, frame_id, cloud_ts, camera.moment.ts)
    is_in_camera = window.ancestors(frame_id)[-1:] == [camera.frame_id]  # which may be moving
    return np.eye(4) if motion is None or is_in_camera else motion


def _motion(window: TfWindow, frame_id: str, from_ts: float, to_ts: float) -> Matrix | None:
    """Moves points from a frame as it was at one time to as it is at another.

    This needs a frame that stands still. `odom` is preferred, because `map` jumps.
    """
    if ancestors := window.ancestors(frame_id):
        line = [frame_id, *ancestors]
        fixed = next((name for name in line if short_name(name) == "odom"), line[-1])
        then, now = (window.lookup(fixed, frame_id, ts) for ts in (from_ts, to_ts))
        if then is not None and now is not None:
            return invert(now) @ then
    return None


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
