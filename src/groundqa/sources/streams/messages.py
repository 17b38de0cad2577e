"""Sensor messages, the same in every format, and the log that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.rectification import Lens, Readout
from groundqa.geometry.transforms import Pose
from groundqa.sources.pixels import StoredImage

MAX_MESSAGE_BYTES = 256 << 20
COMPRESSED_ENCODINGS = ("jpeg", "jpg", "mjpeg", "png")  # as a plain Image may state them


def plain_frame_id(frame_id: str) -> str:
    """ROS 1 allowed a leading slash, and recordings mix both spellings."""
    return frame_id.strip().lstrip("/")


@dataclass(frozen=True)
class _Header:
    stamp: float
    frame_id: str


@dataclass(frozen=True)
class ImageMessage(StoredImage, _Header):
    is_video: bool = False  # then `data` is one packet, and `encoding` names its codec


class PointField(NamedTuple):
    name: str
    offset: int
    datatype: int


@dataclass(frozen=True)
class CloudMessage(_Header):
    data: memoryview
    fields: tuple[PointField, ...]
    width: int
    height: int
    point_step: int
    row_step: int
    is_bigendian: bool


@dataclass(frozen=True)
class CameraInfoMessage(_Header):
    lens: Lens
    readout: Readout | None = None

    def lens_at_size(self, width: int, height: int) -> Lens:
        """Some drivers state binning that K already allows for, so the image's size decides."""
        lens, readout = self.lens, self.readout
        if readout and (lens.width, lens.height) != (width, height) == readout.image_size:
            return readout.applied_to(lens)
        return lens


@dataclass(frozen=True)
class DepthScaleMessage(_Header):
    metres: float


class Transform(NamedTuple):
    stamp: float
    parent: str
    child: str
    parent_from_child: Pose


@dataclass(frozen=True)
class TransformMessage:
    """A TF message, or an odometry pose as the one transform that it states."""

    transforms: tuple[Transform, ...]

    @property
    def stamp(self) -> float:
        return self.transforms[0].stamp if self.transforms else 0.0


Message = ImageMessage | CloudMessage | CameraInfoMessage | DepthScaleMessage | TransformMessage


class Kind(StrEnum):
    IMAGE = "image"
    DEPTH = "depth"  # which only a look at an image stream's messages can tell
    CLOUD = "cloud"
    CAMERA_INFO = "camera_info"
    DEPTH_SCALE = "depth_scale"
    TF = "tf"
    STATIC_TF = "static_tf"
    ODOMETRY = "odometry"
    OTHER = "other"


@dataclass(frozen=True)
class Stream:
    """A Memory2 stream or a ROS topic."""

    name: str
    kind: Kind
    message_type: str
    message_count: int
    unreadable_reason: str | None = None
    is_second_choice: bool = False  # where a plainer stream of its kind is there too
    mixes_static_tf: bool = False  # fixed mounts may be published once, among moving transforms


class MessageLog(Protocol):
    """Random access to a recording's messages. One thread at a time may use it."""

    path: Path
    format: str
    usual_names: Mapping[Kind, Sequence[str]]  # the streams to take, where a format names them
    logs_capture_time: bool  # whether `log_times` are when sensors measured, so stamps add nothing
    max_tf_gap_s: float  # the longest gap between two transforms that is interpolated
    warnings: Sequence[str]  # about the files

    @property
    def streams(self) -> Mapping[str, Stream]:
        """By name."""

    def log_times(self, stream: str) -> NDArray[np.float64]:
        """When the recorder stored each message, in seconds, never falling."""

    def read(self, stream: str, position: int) -> Message:
        """The message at this position in `log_times`. Raises FrameError if it is damaged."""

    def fingerprint(self) -> str:
        """A digest of a bounded sample of the content, which no move or copy changes."""
