"""What every recording format provides."""

import hashlib
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from groundqa.errors import FrameError, InputError
from groundqa.files.images import Image
from groundqa.geometry.rectification import Rectifier
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import Calibration, load_calibration
from groundqa.sources.capture import Capture, fitted_rectifier
from groundqa.sources.contents import RecordingSummary
from groundqa.sources.frame import AlignedCloud, CalibratedFrame, NoCloud
from groundqa.sources.ignore_mask import IgnoreMask
from groundqa.sources.options import SourceOptions
from groundqa.sources.pixels import decode_pixels
from groundqa.sources.placement import CHECKED_FRAMES, Verdict, check_placement


class FrameSource(ABC):
    """A recording that loads any frame at the same cost, from any thread.

    A format subclasses this in `groundqa.sources.formats`. Its private methods are called by one
    thread at a time. `confined` forbids data outside the recording's own folder.
    """

    title: ClassVar[str]
    Options: ClassVar[type[SourceOptions]] = SourceOptions
    suffixes: ClassVar[tuple[str, ...]] = ()  # of a recording that is one file
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ()  # the names that such a folder holds

    frame_count: int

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

    def _pose(self, index: int) -> Matrix | None:
        """`world_from_camera`, found without decoding an image or a cloud."""
        return None

    def _up(self, index: int, world_from_camera: Matrix | None) -> Matrix | None:
        return None

    def _warnings(self) -> list[str]:
        return []

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the content of the recording and its options' files, at a bounded cost."""
        lens, transform = self.calibration.lens, self.calibration.camera_from_lidar
        with self._lock:
            parts = self._digest(), lens, transform is None or transform.tolist()
        mask = self._mask.digest if self._mask else b""
        return hashlib.sha256(repr(parts).encode() + mask).hexdigest()[:32]

    @property
    def warnings(self) -> list[str]:
        """What the user should know before a run."""
        with self._lock:
            verdict, doubts = self._verdict, [*self._warnings(), *self._lens_findings[0]]
        return [*doubts, *verdict.doubts, *filter(None, (verdict.cloud_fault, verdict.roll_note))]

    @property
    def notes(self) -> list[str]:
        """What was assumed or noticed, and is no fault. A warning may be among them."""
        with self._lock:
            return [*self._lens_findings[1], *filter(None, [self._verdict.roll_note])]

    def sample_indices(self, count: int) -> list[int]:
        """Up to this many frames, spread from the first to the last."""
        spread = np.linspace(0, self.frame_count - 1, min(count, self.frame_count))
        return [int(index) for index in spread]

    def pose(self, index: int) -> Matrix | None:
        """A frame's `world_from_camera`, without decoding its image or its cloud."""
        self._check_index(index)
        with self._lock:
            return None if self._verdict.pose_fault else self._pose(index)

    def picture(self, index: int) -> Image:
        """A frame's image alone, as it was recorded."""
        self._check_index(index)
        with self._lock:
            capture = self._capture(index)
        return decode_pixels(capture.image)

    def load(self, index: int) -> CalibratedFrame:
        """Decode and rectify one frame. Raises FrameError if its data is damaged."""
        self._check_index(index)
        frame = self._load_as_recorded(index)
        with self._lock:
            verdict = self._verdict
        if verdict.cloud_fault:
            frame = replace(frame, cloud=None, no_cloud_reason=verdict.cloud_fault)
        return replace(frame, world_from_camera=None, up=None) if verdict.pose_fault else frame

    @cached_property
    def _verdict(self) -> Verdict:
        """From the same few frames in every process, so that all workers agree."""
        frames = []
        for index in self.sample_indices(
            0 if self.options.check_placement is False else CHECKED_FRAMES
        ):
            with suppress(FrameError):
                frames.append(self._load_as_recorded(index))
        return check_placement(frames)

    @cached_property
    def _lens_findings(self) -> tuple[list[str], list[str]]:
        """Doubts and notes. A lens that cannot describe these images is refused."""
        try:
            capture = self._capture(self.frame_count // 2)
            lens, camera = capture.lens, fitted_rectifier(capture).camera
        except FrameError:
            return [], []
        notes, is_rectified = [], self._is_rectified(capture)
        if lens.width and lens.width != camera.width:
            notes.append(
                f"the calibration is for {lens.width}x{lens.height}, and is scaled to the images' "
                f"{camera.width}x{camera.height}, which is right unless they were cropped"
            )
        if is_rectified and self.options.rectified is None and any(lens.d):
            notes.append("by their name the images are rectified; if not, give --no-rectified")
        doubt = self.calibration.lens_doubt
        return [doubt] if doubt and not is_rectified else [], notes

    def _load_as_recorded(self, index: int) -> CalibratedFrame:
        cloud = no_cloud_reason = None
        with self._lock:
            capture = self._capture(index)
            rectifier, is_rectified = fitted_rectifier(capture), self._is_rectified(capture)
            try:
                cloud = self._cloud(index, rectifier, is_rectified)
            except NoCloud as reason:
                no_cloud_reason = str(reason)
            pose = self._pose(index)
            up = self._up(index, pose)
        image_rgb = decode_pixels(capture.image)
        image_rgb = image_rgb if is_rectified else rectifier.rectify(image_rgb)
        frame = CalibratedFrame(
            index, capture.ts, image_rgb, rectifier.camera, cloud, no_cloud_reason, pose, up
        )
        return _read_only(self._mask.applied_to(frame, rectifier) if self._mask else frame)

    def _is_rectified(self, capture: Capture) -> bool:
        """Whether the image is undistorted already. One that cannot be made so is refused."""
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
