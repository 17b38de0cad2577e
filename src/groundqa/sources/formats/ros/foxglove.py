"""Foxglove's protobuf messages (https://docs.foxglove.dev/docs/sdk/schemas), as ours.

They are decoded by the descriptors in the file, which are data: no code is made of them.
"""

import base64
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, message_factory
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.ros.parts import Topic
from groundqa.sources.streams.messages import (
    CameraInfoMessage,
    CloudMessage,
    ImageMessage,
    Kind,
    Message,
    PointField,
    Transform,
    TransformMessage,
    plain_frame_id,
)
from groundqa.sources.streams.video import codec_of

VIDEO = "foxglove.CompressedVideo"

# Foxglove numbers each unsigned type before its signed one, and ROS after.
_ROS_DATATYPES = {1: 2, 2: 1, 3: 4, 4: 3, 5: 6, 6: 5, 7: 7, 8: 8}
_FLOATS = {7: "<f4", 8: "<f8"}


def kind_of(topic: Topic) -> Kind:
    return _TYPES[topic.message_type][0] if topic.message_type in _TYPES else Kind.OTHER


def decode(content: bytes, topic: Topic) -> Message:
    try:
        message = _message_class(topic.descriptors, topic.message_type).FromString(content)
        return _TYPES[topic.message_type][1](message)
    except FrameError:
        raise
    except Exception as error:  # the file's descriptors may give any field any type, or none
        raise FrameError(f"it cannot be decoded as {topic.message_type}") from error


@lru_cache(maxsize=32)
def _message_class(descriptors: str, name: str) -> Any:
    files = descriptor_pb2.FileDescriptorSet.FromString(base64.b64decode(descriptors)).file
    return message_factory.GetMessages(files)[name]


def _stamp(message: Any) -> float:
    time = message.timestamp
    seconds, nanoseconds = (
        (time.sec, time.nsec) if hasattr(time, "sec") else (time.seconds, time.nanos)
    )
    return float(seconds + nanoseconds / 1e9)


def _header(message: Any) -> tuple[float, str]:
    return _stamp(message), plain_frame_id(getattr(message, "frame_id", ""))  # early ones lack it


def _pose(at: Any, turn: Any) -> Pose:
    return Pose(*map(float, (at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)))


def _raw_image(message: Any) -> ImageMessage:
    return ImageMessage(
        *_header(message),
        str(message.encoding),
        memoryview(message.data),
        width=int(message.width),
        height=int(message.height),
        step=int(message.step),
    )


def _compressed_image(message: Any) -> ImageMessage:
    encoding, data = str(message.format), memoryview(message.data)
    is_video = message.DESCRIPTOR.full_name == VIDEO or codec_of(encoding) is not None
    return ImageMessage(*_header(message), encoding, data, is_compressed=True, is_video=is_video)


def _calibration(message: Any) -> CameraInfoMessage:
    def matrix(name: str, count: int) -> tuple[float, ...]:
        numbers = tuple(map(float, getattr(message, name))) or (0.0,) * count
        if len(numbers) != count:
            raise FrameError(f"its matrix {name} has {len(numbers)} numbers, not {count}")
        return numbers

    size, model = (int(message.width), int(message.height)), str(message.distortion_model)
    d = tuple(map(float, message.D))
    lens = Lens(*size, matrix("K", 9), model, d, matrix("R", 9), matrix("P", 12))
    return CameraInfoMessage(*_header(message), lens)


def _cloud(message: Any) -> CloudMessage:
    fields = tuple(
        PointField(str(field.name), int(field.offset), _ROS_DATATYPES.get(field.type, 0))
        for field in message.fields
    )
    data, step = memoryview(message.data), int(message.point_stride)
    count = len(data) // step if data else 0
    origin = _pose(message.pose.position, message.pose.orientation)
    origin = origin if any(origin[3:]) else origin._replace(qw=1.0)  # it was left unset
    if count and origin != Pose():
        data = _moved(data, fields, count, step, origin)
    return CloudMessage(*_header(message), data, fields, count, 1, step, 0, False)


def _moved(
    data: memoryview, fields: tuple[PointField, ...], count: int, step: int, origin: Pose
) -> memoryview:
    """A cloud has an origin of its own within its frame. Its other fields stay as they are."""
    if not origin.is_valid:
        raise FrameError("its pose is not valid")
    moved, by_name = bytearray(data), {field.name.lower(): field for field in fields}
    axes: list[NDArray[Any]] = [
        np.ndarray(count, _FLOATS[field.datatype], moved, field.offset, (step,))
        for field in map(by_name.__getitem__, "xyz")
    ]
    xyz, frame_from_origin = np.array(axes, float), origin.matrix()
    xyz[:, ~xyz.any(axis=0)] = np.nan  # a miss, which must not become a point at the origin
    with np.errstate(all="ignore"):
        axes[0][:], axes[1][:], axes[2][:] = (
            frame_from_origin[:3, :3] @ xyz + frame_from_origin[:3, 3:]
        )
    return memoryview(moved)


def _transform(message: Any) -> Transform:
    parent, child = map(plain_frame_id, (message.parent_frame_id, message.child_frame_id))
    return Transform(_stamp(message), parent, child, _pose(message.translation, message.rotation))


def _one_transform(message: Any) -> TransformMessage:
    return TransformMessage((_transform(message),))


def _transforms(message: Any) -> TransformMessage:
    return TransformMessage(tuple(map(_transform, message.transforms)))


def _odometry(message: Any) -> TransformMessage:
    pose, body = _pose(message.pose.position, message.pose.orientation), message.body_frame_id
    return TransformMessage((Transform(*_header(message), plain_frame_id(body), pose),))


_TYPES: dict[str, tuple[Kind, Callable[[Any], Message]]] = {
    "foxglove.RawImage": (Kind.IMAGE, _raw_image),
    "foxglove.CompressedImage": (Kind.IMAGE, _compressed_image),
    VIDEO: (Kind.IMAGE, _compressed_image),
    "foxglove.PointCloud": (Kind.CLOUD, _cloud),
    "foxglove.CameraCalibration": (Kind.CAMERA_INFO, _calibration),
    "foxglove.FrameTransform": (Kind.TF, _one_transform),
    "foxglove.FrameTransforms": (Kind.TF, _transforms),
    "foxglove.Odometry": (Kind.ODOMETRY, _odometry),
}
