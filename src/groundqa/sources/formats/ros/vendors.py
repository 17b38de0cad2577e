"""Messages that one maker's tools write: Livox's clouds, and the RealSense SDK's own bags."""

import re
import struct
from dataclasses import replace
from typing import Any

from groundqa.errors import FrameError
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.ros.parts import Topic
from groundqa.sources.streams.messages import (
    CameraInfoMessage,
    CloudMessage,
    DepthScaleMessage,
    ImageMessage,
    Kind,
    Message,
    PointField,
    Transform,
    TransformMessage,
    plain_frame_id,
)

_LIVOX_TYPE = re.compile(r"livox_\w+/(msg/)?CustomMsg")
_LIVOX_FIELDS = (
    PointField("offset_time", 0, 6),
    PointField("x", 4, 7),
    PointField("y", 8, 7),
    PointField("z", 12, 7),
)
_REALSENSE_STREAM = re.compile(r"/(?P<stream>(?P<device>device_\d+)/sensor_\d+/\w+)/(?P<rest>.+)")


def is_livox(topic: Topic) -> bool:
    return bool(_LIVOX_TYPE.fullmatch(topic.message_type))


def livox_cloud(content: bytes, topic: Topic) -> CloudMessage:
    """A CustomMsg, whose points are read in place: an object for each would take far longer."""
    is_cdr = topic.serialization == "cdr"
    order = ">" if is_cdr and content[1:2] == b"\0" else "<"
    seconds, nanoseconds, name_bytes = struct.unpack_from(f"{order}4x3I", content)
    frame_id = content[16 : 16 + name_bytes].rstrip(b"\0").decode(errors="replace")
    place = 16 + name_bytes
    place += (4 - place) % 8 if is_cdr else 0  # CDR aligns from after its own four bytes
    (count,) = struct.unpack_from(f"{order}16xI", content, place)  # after timebase, number and id
    step = 20 if is_cdr else 19
    data = memoryview(content[place + 20 :] + b"\0")  # CDR does not pad the last point
    stamp = seconds + nanoseconds / 1e9
    return CloudMessage(
        stamp, plain_frame_id(frame_id), data, _LIVOX_FIELDS, count, 1, step, 0, order == ">"
    )


def realsense_kind(topic: Topic) -> Kind | None:
    """The SDK records each stream's mount, and the depth unit, in bare messages."""
    if match := _REALSENSE_STREAM.fullmatch(topic.name):
        if match["rest"].startswith("tf/") and topic.message_type == "geometry_msgs/msg/Transform":
            return Kind.STATIC_TF
        if match["rest"] == "Depth Units/value" and topic.message_type == "std_msgs/msg/Float32":
            return Kind.DEPTH_SCALE
    return None


def realsense_message(message: Any, topic: Topic) -> Message:
    match = _REALSENSE_STREAM.fullmatch(topic.name)
    if match is None or realsense_kind(topic) is Kind.DEPTH_SCALE:
        if not 0 < message.data < 1:
            raise FrameError("it is not a depth unit in metres")
        return DepthScaleMessage(0.0, "", message.data)
    shift, turn = message.translation, message.rotation
    stream_from_group = Pose(shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
    if not stream_from_group.is_valid:
        raise FrameError("it is not a transform")
    group = f"{match['device']}/{match['rest']}"
    return TransformMessage((Transform(0.0, group, match["stream"], stream_from_group.inverse()),))


def with_realsense_frame(message: Message, topic: Topic) -> Message:
    """The SDK keeps a version number in each frame id, so the stream's name stands in."""
    match = _REALSENSE_STREAM.fullmatch(topic.name)
    if match and isinstance(message, ImageMessage | CameraInfoMessage):
        return replace(message, frame_id=match["stream"])
    return message
