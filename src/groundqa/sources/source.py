"""What every recording format provides."""

import hashlib
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.files.images import Image
from groundqa.geometry.panorama import Panorama
from groundqa.geometry.rectification import Rectifier, is_panoramic
from groundqa.geometry.transforms import Matrix, invert
from groundqa.sources import odometry
from groundqa.sources.calibration import Calibration, load_calibration
from groundqa.sources.capture import Capture, fitted_rectifier
from groundqa.sources.checks.findings import Verdict
from groundqa.sources.checks.sample import ClockLead, Recording, spread
from groundqa.sources.checks.verdict import check_recording, stated_conventions
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.conventions import USUAL_POSES, Conventions, PoseConvention
from groundqa.sources.frame import AlignedCloud, CalibratedFrame, NoCloud
from groundqa.sources.ignore_mask import IgnoreMask
from groundqa.sources.options import SourceOptions
from groundqa.sources.pixels import decode_pixels

_NAMED_FILES = {"calibration", "ignore_mask"}  # whose content the fingerprint covers


class FrameSource(ABC):
    """A recording that loads any frame at the same cost, from any thread.

    A format subclasses this in `groundqa.sources.formats`. Its private methods are called by one
    thread at a time. `confined` forbids data outside the recording's own folder.
    """

    title: ClassVar[str]
    Options: ClassVar[type[SourceOptions]] = SourceOptions
    suffixes: ClassVar[tuple[str, ...]] = ()  # of a recording that is one file
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ()  # the names that such a folder holds
    has_level_world: ClassVar[bool] = False  # whether the format has z point up in its world

    frame_count: int
    views_per_image = 1  # how many consecutive frames are cut from one image

    def __init__(
        self, path: Path, options: Any, *, confined: bool = False, image_topic: str = ""
    ) -> None:
        self.path, self.options, self.confined = path, options, confined
        self.calibration = (
            load_calibration(Path(options.calibration), image_topic=image_topic)
            if options.calibration
            else Calibration()
        )
        self._mask = IgnoreMask(Path(options.ignore_mask)) if options.ignore_mask else None
        self._lock = threading.RLock()
        self._is_level = cache(self._looks_level)

    @classmethod
    def has_layout(cls, folder: Path) -> bool:
        return any(all((folder / name).exists() for name in names) for names in cls.layouts)

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        """Whether this is the format of a folder, or of a file that begins with `head`."""
        return cls.has_layout(path)

    @abstractmethod
    def describe(self) -> RecordingSummary:
        """The streams, and what can be said of them without loading a frame."""

    @abstractmethod
    def _digest(self) -> str:
        """A digest of a bounded sample of the content, which no move or copy changes."""

    @abstractmethod
    def _capture(self, index: int) -> Capture: ...

    @abstractmethod
    def _cloud(self, index: int, rectifier: Rectifier, is_rectified: bool) -> AlignedCloud:
        """The frame's points, placed in the rectified camera's frame. May raise `NoCloud`."""

    def _cloud_under(
        self,
        conventions: Conventions,
        index: int,
        ts: float,
        rectifier: Rectifier,
        is_rectified: bool,
    ) -> AlignedCloud:
        """The cloud, with the camera's motion until the image's time undone where poses give it."""
        cloud = self._cloud(index, rectifier, is_rectified)
        return self._moved_to(ts, cloud, index, conventions)

    def _pose(self, index: int) -> Matrix | None:
        """`world_from_camera` as it is recorded, found without decoding an image or a cloud."""
        return None

    def _pose_after(self, index: int, delay_s: float) -> Matrix | None:
        """The same a little after the image, or before it, where poses have times of their own."""
        return None

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        """The up direction. The pose is given only if its world has z up."""
        return None if world_from_camera is None else world_from_camera[2, :3]

    def _clock_lead(self) -> ClockLead | None:
        return None

    def _warnings(self) -> list[str]:
        return []

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the recording's content, its options' files and how they are read."""
        if not self.poses_are_estimated:
            return self._content_fingerprint
        estimated = f"{self._content_fingerprint} odometry {odometry.REVISION}"
        return hashlib.sha256(estimated.encode()).hexdigest()[:32]

    @property
    def poses_are_estimated(self) -> bool:
        """Whether they come from the LiDAR's scans. The checks never see those."""
        with self._lock:
            return bool(self._odometry and self._odometry.gives_poses)

    @cached_property
    def _odometry(self) -> odometry.LidarOdometry | None:
        """Only where no pose is recorded, since the two would not share a world."""
        recorded = (self._recorded_pose(index, 0) for index in self.sample_indices(32))
        if not self.conventions.poses or any(pose is not None for pose in recorded):
            return None
        key = f"{self._content_fingerprint} {self.options.model_dump(exclude=_NAMED_FILES)}"
        return odometry.LidarOdometry(self.load_without_pose, self.frame_count, key)

    @cached_property
    def _content_fingerprint(self) -> str:
        lens, transform = self.calibration.lens, self.calibration.camera_from_lidar
        with self._lock:
            parts: tuple[object, ...] = (
                self._digest(),
                lens,
                transform is None or transform.tolist(),
            )
            changes = self._verdict.conventions, bool(self._verdict.cloud_fault)
        if changes != (stated_conventions(self.options), False):
            parts += changes
        mask = self._mask.digest if self._mask else b""
        return hashlib.sha256(repr(parts).encode() + mask).hexdigest()[:32]

    @property
    def warnings(self) -> list[str]:
        """What the user should know before a run."""
        with self._lock:
            verdict, doubts = self._verdict, [*self._warnings(), *self._lens_findings[0]]
        return [*doubts, *verdict.warnings, *filter(None, [verdict.roll_note])]

    @property
    def notes(self) -> list[str]:
        """What was assumed or noticed, and is no fault. A warning may be among them."""
        with self._lock:
            others = self._verdict.roll_note, self._odometry.note if self._odometry else None
            return [*self._lens_findings[1], *filter(None, others)]

    @property
    def conventions(self) -> Conventions:
        """How its frames are read, after the checks."""
        with self._lock:
            return self._verdict.conventions

    @cached_property
    def panorama(self) -> Panorama | None:
        """What each image shows, if the lens is panoramic. `open_source` then cuts it up."""
        if (lens := self.calibration.lens) and not is_panoramic(lens.model):
            return None
        fault = None
        for index in self.sample_indices(8):
            try:
                with self._lock:
                    capture = self._capture(index)
                is_panorama = is_panoramic(capture.lens.model)
                return fitted_rectifier(capture).panorama if is_panorama else None
            except FrameError as error:
                fault = error
        if lens and fault:
            raise InputError(f"{self.path.name} cannot be read as panoramas: {fault}")
        return None

    def sample_indices(self, count: int) -> list[int]:
        """Up to this many frames, spread from the first to the last."""
        return spread(self.frame_count, count)

    def pose(self, index: int) -> Matrix | None:
        """A frame's `world_from_camera`, which decodes nothing unless it must be estimated."""
        self._check_index(index)
        with self._lock:
            if self._odometry and self._odometry.gives_poses:
                return self._odometry.pose(index)
            return self._pose_under(self.conventions, index)

    def picture(self, index: int) -> Image:
        """A frame's image alone, as it was recorded."""
        self._check_index(index)
        with self._lock:
            capture = self._capture(index)
        return decode_pixels(capture.image)

    def load(self, index: int) -> CalibratedFrame:
        """Decode and rectify one frame. Raises FrameError if its data is damaged."""
        frame = self.load_without_pose(index)
        if self.poses_are_estimated:
            frame = replace(frame, world_from_camera=self.pose(index))
        return _read_only(frame)

    def load_without_pose(self, index: int) -> CalibratedFrame:
        """As `load`, but with no pose unless one is recorded: estimating one takes time."""
        self._check_index(index)
        with self._lock:
            verdict = self._verdict
        frame = self._read_frame(index, verdict.conventions)
        if verdict.cloud_fault:
            return replace(frame, cloud=None, no_cloud_reason=verdict.cloud_fault, up=None)
        return frame

    @cached_property
    def _verdict(self) -> Verdict:
        """From the same few frames in every process, so that all workers agree."""
        reading = self._read_frame, self._recorded_pose, self._clock_lead()
        return check_recording(Recording(self.frame_count, self.options, *reading))

    @cached_property
    def _lens_findings(self) -> tuple[list[str], list[str]]:
        """Doubts and notes. A lens that cannot describe these images is refused."""
        try:
            capture = self._capture(self.frame_count // 2)
            lens, fitted = capture.lens, fitted_rectifier(capture).lens
        except FrameError:
            return [], []
        notes, is_rectified = [], self._is_rectified(capture)
        if lens.width and lens.width != fitted.width:
            notes.append(
                f"the calibration is for {lens.width}x{lens.height}, and is scaled to the images' "
                f"{fitted.width}x{fitted.height}, which is right unless they were cropped"
            )
        if is_rectified and self.options.rectified is None and any(lens.d):
            notes.append("by their name the images are rectified; if not, give --no-rectified")
        doubt = self.calibration.lens_doubt
        return [doubt] if doubt and not is_rectified else [], notes

    def _read_frame(self, index: int, conventions: Conventions) -> CalibratedFrame:
        cloud = no_cloud_reason = None
        with self._lock:
            capture = self._capture(index)
            rectifier, is_rectified = fitted_rectifier(capture), self._is_rectified(capture)
            try:
                cloud = self._cloud_under(conventions, index, capture.ts, rectifier, is_rectified)
            except NoCloud as reason:
                no_cloud_reason = str(reason)
            pose, up = self._pose_and_up(conventions, index)
        cloud = cloud and conventions.corrected(cloud)
        image_rgb = decode_pixels(capture.image)
        image_rgb = image_rgb if is_rectified else rectifier.rectify(image_rgb)
        frame = CalibratedFrame(
            index, capture.ts, image_rgb, rectifier.camera, cloud, no_cloud_reason, pose, up
        )
        return self._mask.applied_to(frame, rectifier) if self._mask else frame

    def _pose_and_up(
        self, conventions: Conventions, index: int
    ) -> tuple[Matrix | None, Matrix | None]:
        pose = self._pose_under(conventions, index)
        is_level = pose is not None and self._is_level(conventions.poses)
        return pose, self._up(index, pose if is_level else None) if conventions.poses else None

    def _recorded_pose(self, index: int, delay_s: float) -> Matrix | None:
        with suppress(FrameError):
            return self._pose_after(index, delay_s) if delay_s else self._pose(index)
        return None

    def _pose_under(
        self, conventions: Conventions, index: int, delay_s: float = 0
    ) -> Matrix | None:
        if conventions.poses is None or (pose := self._recorded_pose(index, delay_s)) is None:
            return None
        return conventions.poses.world_from_camera(pose)

    def _moved_to(
        self, ts: float, cloud: AlignedCloud, index: int, conventions: Conventions
    ) -> AlignedCloud:
        if not (delay_s := cloud.ts - ts):
            return cloud
        now, then = (self._pose_under(conventions, index, each) for each in (0, delay_s))
        if now is None or then is None:
            return cloud
        return replace(cloud, camera_from_cloud=invert(now) @ then @ cloud.camera_from_cloud)

    def _looks_level(self, poses: PoseConvention | None) -> bool:
        """A motion-capture world has z up, but a SLAM system's is its first camera pose.

        In a level world, a camera is seldom rolled, and the top of its image points upwards.
        """
        if self.has_level_world and poses == USUAL_POSES:
            return True
        sampled = (self._pose_under(Conventions(poses), at) for at in self.sample_indices(32))
        ups = np.array([pose[2, :3] for pose in sampled if pose is not None]).reshape(-1, 3)
        is_upright = (np.abs(ups[:, 0]) < 0.35) & (ups[:, 1] < -0.3) & (ups[:, 2] < 0.35)
        return bool(is_upright.sum() > 0.8 * len(ups))

    def _is_rectified(self, capture: Capture) -> bool:
        """Whether the image is undistorted already. One that cannot be made so is refused."""
        if is_panoramic(capture.lens.model):
            return False
        stated: bool | None = self.options.rectified
        is_rectified = capture.is_rectified if stated is None else stated
        if self.calibration.tool == "KITTI" and not is_rectified:
            raise InputError(
                "a KITTI calibration has no distortion, since it describes rectified images; if "
                "these are, say so with --rectified, and if not, give a file with camera_matrix "
                "(from P2), distortion_coefficients and camera_from_lidar (R0_rect times "
                "Tr_velo_to_cam)"
            )
        return is_rectified

    def _check_index(self, index: int) -> None:
        if not 0 <= index < self.frame_count:
            raise InputError(
                f"there is no frame {index}; the frames are 0 to {self.frame_count - 1}"
            )


def _read_only(frame: CalibratedFrame) -> CalibratedFrame:
    for value in (*vars(frame).values(), *(vars(frame.cloud).values() if frame.cloud else ())):
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return frame
