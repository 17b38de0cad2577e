"""Making frames of a message log: choosing its streams, and finding each image's lens."""

from abc import abstractmethod
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from groundqa.errors import FrameError, InputError
from groundqa.geometry.rectification import Rectifier, rectifier_for
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import GIVE_LENS
from groundqa.sources.capture import Capture
from groundqa.sources.checks.sample import ClockLead
from groundqa.sources.contents import Incomplete, RecordingSummary
from groundqa.sources.conventions import USUAL_POSES, Conventions
from groundqa.sources.frame import AlignedCloud
from groundqa.sources.pixels import image_size
from groundqa.sources.source import FrameSource
from groundqa.sources.streams.alignment import CloudAligner, RobotPoses
from groundqa.sources.streams.description import describe_log, other_streams, what_else_is_missing
from groundqa.sources.streams.messages import CameraInfoMessage, Kind, MessageLog
from groundqa.sources.streams.poses import CameraPoses
from groundqa.sources.streams.selection import (
    LogOptions,
    choose_sensors,
    is_named_rectified,
    unsupported,
)
from groundqa.sources.streams.sensors import CameraAt, Sensors, camera_info_at
from groundqa.sources.streams.track import Moment
from groundqa.sources.streams.video import VideoDecoder


class LogSource(FrameSource):
    Options = LogOptions
    has_level_world = True
    built_in_camera: ClassVar[CameraInfoMessage | None] = None  # of a format made for one robot

    def __init__(self, path: Path, options: LogOptions, *, confined: bool = False) -> None:
        self.log = self.open_log(path, confined=confined)
        images, clouds = choose_sensors(self.log, options)
        super().__init__(path, options, confined=confined, image_topic=images or "")
        if images is None:
            others = unsupported(self.log, Kind.IMAGE) or [
                "record an Image or CompressedImage topic"
            ]
            raise self._incomplete(None, f"camera images; {'. '.join(others)}")
        self.sensors = Sensors(self.log, images, clouds, options, not self.calibration.lens)
        if options.depth_scale and not self.sensors.depth:
            raise InputError("--depth-scale needs a depth stream; choose one with --depth-topic")
        self.frame_count = len(self.sensors.images)
        if not (self.sensors.camera_infos or self.calibration.lens or self.built_in_camera):
            tool = self.calibration.tool
            advice = (
                f"the {tool} file has no lens, so copy the camera's keys into it"
                if tool
                else GIVE_LENS
            )
            raise self._incomplete(
                images,
                f"CameraInfo for {images}; {advice}, or name its topic with --camera-info-topic",
            )
        mount, robot_poses = self.calibration.camera_from_lidar, self._robot_poses()
        self._aligner = CloudAligner(self.sensors, mount, options, robot_poses)
        self._poses = CameraPoses(self.sensors, self._aligner, robot_poses, self._sample_cameras)

    @staticmethod
    @abstractmethod
    def open_log(path: Path, *, confined: bool = False) -> MessageLog: ...

    def _robot_poses(self) -> RobotPoses | None:
        """What places the camera where TF does not."""
        return None

    def describe(self) -> RecordingSummary:
        with self._lock:
            summary = describe_log(self.log, self.sensors.images.name, self.sensors.names)
            summary.notes = other_streams(self.log, self.sensors.names)
        if not (self.calibration.lens or self.sensors.camera_infos):
            summary.notes.append("there is no camera_info, so the robot's built-in lens is used")
        if self.sensors.ranges is None:
            summary.problems = self._what_else_is_missing(has_images=True)
        return summary

    def _digest(self) -> str:
        return self.log.fingerprint()

    def _warnings(self) -> list[str]:
        return [*self.log.warnings, *self.sensors.clock_warnings, *self._aligner.warnings()]

    def _capture(self, index: int) -> Capture:
        message, moment = self.sensors.images.read(index), self.sensors.moment(index)
        image = self._video.picture(index) if message.is_video else message
        lens = self.calibration.lens or self._info(moment).lens_at_size(*image_size(image))
        is_assumed = not (self.calibration.lens or self.sensors.camera_infos)
        is_rectified = is_named_rectified(self.sensors.images.name)
        return Capture(moment.ts, image, lens, is_rectified, is_assumed)

    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        return self._cloud_under(Conventions(), index, 0, rectifier, is_rectified)

    def _cloud_under(
        self,
        conventions: Conventions,
        index: int,
        ts: float,
        rectifier: Rectifier,
        is_rectified: bool,
    ) -> AlignedCloud:
        camera = self._camera(index)._replace(rectifier=rectifier)
        cloud = self._aligner.align(camera, is_rectified, conventions)
        is_moved = conventions.poses == USUAL_POSES
        return cloud if is_moved else self._moved_to(ts, cloud, index, conventions)

    def _clock_lead(self) -> ClockLead | None:
        return self.sensors.clock_lead()

    def _pose_after(self, index: int, delay_s: float) -> Matrix | None:
        camera = self._camera(index)
        return self._poses.world_from_camera(camera._replace(moment=camera.moment.after(delay_s)))

    def _pose(self, index: int) -> Matrix | None:
        return self._poses.world_from_camera(self._camera(index))

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        return self._poses.up(self._camera(index), world_from_camera)

    def _camera(self, index: int) -> CameraAt:
        moment, built_in = self.sensors.moment(index), self.built_in_camera
        frame_id = self._info(moment).frame_id if self.sensors.camera_infos else ""
        frame_id = frame_id or self.sensors.images.read(index).frame_id
        frame_id = frame_id or (built_in.frame_id if built_in else "")
        lens = self.calibration.lens or self._info(moment).lens
        return CameraAt(index, moment, frame_id, rectifier_for(lens))

    def _sample_cameras(self) -> list[CameraAt]:
        """From the middle first: TF often starts after the camera does."""
        cameras = []
        for index in (self.frame_count // 2, self.frame_count - 1, 0):
            with suppress(FrameError):
                cameras.append(self._camera(index))
        return cameras

    @cached_property
    def _video(self) -> VideoDecoder:
        return VideoDecoder(self.sensors.images)

    def _info(self, moment: Moment) -> CameraInfoMessage:
        if self.sensors.camera_infos:
            return camera_info_at(self.sensors.camera_infos, moment)
        assert self.built_in_camera
        return self.built_in_camera

    def _what_else_is_missing(self, *, has_images: bool) -> list[str]:
        is_calibrated = bool(self.built_in_camera or self.options.calibration)
        return what_else_is_missing(self.log, has_images=has_images, is_calibrated=is_calibrated)

    def _incomplete(self, images: str | None, lack: str) -> Incomplete:
        summary = describe_log(self.log, images, [])
        others = self._what_else_is_missing(has_images=bool(images))
        summary.problems = [f"{self.path.name} has no {lack}", *others, *self.log.warnings]
        return Incomplete(summary)
