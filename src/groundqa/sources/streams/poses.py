"""Where the camera stood in the world, and which way is up."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources.streams.alignment import CloudAligner, RobotPoses
from groundqa.sources.streams.sensors import CameraAt, Sensors
from groundqa.sources.streams.tf import WORLD_FRAMES, TfSource, short_name

_BASE_FRAMES = ("base_footprint", "base_link", "base", "body")
_UNLEVELLED = "camera_init"  # FAST-LIO's world is its sensor's first pose, however tilted


class _Reference(NamedTuple):
    tf: TfSource
    frame_id: str


class CameraPoses:
    """One world frame serves the whole recording, so that any two poses can be compared."""

    def __init__(
        self,
        sensors: Sensors,
        aligner: CloudAligner,
        robot_poses: RobotPoses | None,
        sample_cameras: Callable[[], Sequence[CameraAt]],
    ) -> None:
        self._sensors, self._aligner, self._robot_poses = sensors, aligner, robot_poses
        self._sample_cameras = sample_cameras

    def world_from_camera(self, camera: CameraAt) -> Matrix | None:
        pose = self._world and self._look_up(self._world, camera)
        shares_world = self._world is None or self._world.frame_id == "world"
        if pose is None and self._robot_poses and shares_world:
            optical_from_world = self._robot_poses.camera_from_world(camera)
            if optical_from_world is not None:
                rectified_from_optical = camera.rectifier.rectified_from_optical(with_baseline=True)
                return invert(rectified_from_optical @ optical_from_world)
        return pose

    def up(self, camera: CameraAt, world_from_camera: Matrix | None) -> Matrix | None:
        """ROS has z point up in a world frame and in a robot's base."""
        is_level = self._world is None or short_name(self._world.frame_id) != _UNLEVELLED
        if world_from_camera is not None and is_level:
            return world_from_camera[2, :3]
        base_from_camera = self._base and self._look_up(self._base, camera)
        return None if base_from_camera is None else base_from_camera[2, :3]

    @cached_property
    def _world(self) -> _Reference | None:
        """From TF, or else from TF joined with one odometry topic."""
        choices = self._aligner.tf_choices
        return next(filter(None, (self._find(each, WORLD_FRAMES) for each in choices)), None)

    @cached_property
    def _base(self) -> _Reference | None:
        # FAST-LIO's `body` is its sensor too.
        is_unlevelled = self._world and short_name(self._world.frame_id) == _UNLEVELLED
        return self._find(self._aligner.tf, _BASE_FRAMES[:-1] if is_unlevelled else _BASE_FRAMES)

    def _find(self, tf: TfSource, names: Sequence[str]) -> _Reference | None:
        for camera in self._sample_cameras():
            for window in tf.windows(camera.moment):
                named = [frame for frame in window.frames if short_name(frame) in names]
                for frame in sorted(named, key=lambda frame: names.index(short_name(frame))):
                    if self._aligner.camera_from(frame, window, camera) is not None:
                        return _Reference(tf, frame)
                window.is_settled = False
        return None

    def _look_up(self, reference: _Reference, camera: CameraAt) -> Matrix | None:
        for window in reference.tf.windows(camera.moment):
            camera_from_frame = self._aligner.camera_from(reference.frame_id, window, camera)
        return None if camera_from_frame is None else invert(camera_from_frame)
