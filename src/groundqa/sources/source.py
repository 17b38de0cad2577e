"""What every recording format provides, and the options that all of them take."""

import hashlib
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from groundqa.errors import FrameError, InputError
from groundqa.files.images import Image
from groundqa.geometry.rectification import Lens, Rectifier, rectifier_for
from groundqa.geometry.transforms import Matrix
from groundqa.sources.calibration import GIVE_LENS, Calibration, load_calibration
from groundqa.sources.frame import AlignedCloud, CalibratedFrame
from groundqa.sources.ignore_mask import IgnoreMask
from groundqa.sources.pixels import StoredImage, decode_pixels, image_size
from groundqa.sources.placement import CHECKED_FRAMES, Verdict, check_placement

TIME_SLACK_S = 1e-6  # seconds since 1970 are good to a quarter of this in a float


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line. One whose value is a FILE is looked up by name."""

    metavar: str
    name: str | None = None  # by default the key, with dashes


class SourceOptions(BaseModel):
    """Each field is also a spec key, a flag, and a field of the dashboard's form.

    A new one defaults to None, which a dataset that was made without it takes as unchanged.
    """

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    calibration: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        max_length=4096,
        title="Calibration file",
        description="A ROS camera YAML, camera_from_lidar, or both.",
    )
    rectified: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Rectified already",
        description="Whether the images are undistorted already. By default this is worked out.",
    )
    check_placement: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Check the placement",
        description="Whether a mount that looks wrong costs its ranges. By default it does.",
    )
    ignore_mask: Annotated[str | None, Flag("FILE")] = Field(
        default=None,
        max_length=4096,
        title="Ignore mask",
        description="An image whose white pixels show the robot's own body.",
    )


class SyncOptions(SourceOptions):
    """For formats that match sensors by time."""

    sync_tolerance_s: Annotated[float, Flag("SECONDS", "--sync-tolerance")] = Field(
        default=0.25,
        ge=0,
        le=60,
        title="Sync tolerance (s)",
        description="How far apart in time an image and its cloud may be.",
    )


@dataclass(frozen=True)
class StreamSummary:
    kind: str
    message_type: str
    message_count: int
    is_used: bool = True
    first_message: str = ""


@dataclass
class RecordingSummary:
    recording: str
    format: str
    frame_count: int = 0
    duration_s: float = 0.0
    streams: dict[str, StreamSummary] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # the spec keys that this format takes


class Incomplete(InputError):
    """The recording can be read, but lacks something that every frame needs."""

    def __init__(self, summary: RecordingSummary) -> None:
        super().__init__(summary.problems[0])
        self.summary = summary


class NoCloud(Exception):
    """The frame keeps its image, and this says why it has nothing to measure with."""


def check_in_sync(gap_s: float, tolerance_s: float) -> None:
    if abs(gap_s) > tolerance_s + TIME_SLACK_S:
        raise NoCloud(
            f"the nearest cloud is {abs(gap_s):.3f} s from the image, over the tolerance of "
            f"{tolerance_s:g} s; --sync-tolerance (spec key sync_tolerance_s) sets it"
        )


class Capture(NamedTuple):
    """A camera image as its format stores it."""

    ts: float
    image: StoredImage
    lens: Lens
    is_rectified: bool = False
    is_lens_assumed: bool = False  # nothing recorded says that the lens is this camera's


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
            lens, camera = capture.lens, _rectifier(capture).camera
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
            rectifier, is_rectified = _rectifier(capture), self._is_rectified(capture)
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


def _rectifier(capture: Capture) -> Rectifier:
    """For the image's size. A lens that states none must at least be centred in the image."""
    lens, (width, height) = capture.lens, image_size(capture.image)
    try:
        if (lens.width, lens.height) == (0, 0):
            rectifier = rectifier_for(replace(lens, width=width, height=height))
            cx, cy = lens.k[2], lens.k[5]
            if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > 0.2:
                raise FrameError(
                    f"the image is {width}x{height} but the calibration, which states no size, "
                    f"has its centre at ({cx:.0f}, {cy:.0f})"
                )
            return rectifier
        resized = lens.resized(width, height)
        if resized is None or (capture.is_lens_assumed and resized is not lens):
            whose = "the robot's built-in" if capture.is_lens_assumed else "the"
            raise FrameError(
                f"the image is {width}x{height} but {whose} calibration is for "
                f"{lens.width}x{lens.height}"
            )
        return rectifier_for(resized)
    except FrameError as error:
        raise FrameError(f"{error}; {GIVE_LENS}") from None


def _read_only(frame: CalibratedFrame) -> CalibratedFrame:
    for value in (*vars(frame).values(), *(vars(frame.cloud).values() if frame.cloud else ())):
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
    return frame
