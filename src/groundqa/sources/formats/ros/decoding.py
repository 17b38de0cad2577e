"""A bag's messages as the format-neutral messages of this package."""

from collections.abc import Callable
from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from groundqa.errors import FrameError
from groundqa.geometry.rectification import Lens, Readout
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import lcm
from groundqa.sources.formats.ros import foxglove, vendors
from groundqa.sources.formats.ros.dimos import is_dimos
from groundqa.sources.formats.ros.parts import Topic
from groundqa.sources.streams.compression import ZSTD_MAGIC, unpack
from groundqa.sources.streams.messages import (
    COMPRESSED_ENCODINGS,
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

_TF = "tf2_msgs/msg/TFMessage"
_VIDEO = "foxglove_msgs/msg/CompressedVideo"
_FFMPEG = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
_ROS_SERIALIZATIONS = ("ros1", "cdr")
_DEFINITIONS = {
    _TF: "geometry_msgs/TransformStamped[] transforms",
    _VIDEO: "builtin_interfaces/Time timestamp;string frame_id;uint8[] data;string format",
    _FFMPEG: "std_msgs/Header header;int32 width;int32 height;string encoding;uint64 pts;"
    "uint8 flags;bool is_bigendian;uint8[] data",
}


def _header(message: Any) -> tuple[float, str]:
    stamp = message.header.stamp
    return stamp.sec + stamp.nanosec / 1e9, plain_frame_id(message.header.frame_id)


def _image(message: Any) -> ImageMessage:
    return ImageMessage(
        *_header(message),
        message.encoding,
        memoryview(message.data),
        is_compressed=message.encoding.lower() in COMPRESSED_ENCODINGS,
        width=message.width,
        height=message.height,
        step=message.step,
        is_bigendian=bool(message.is_bigendian),
    )


def _compressed_image(message: Any) -> ImageMessage:
    data, is_video = memoryview(message.data), codec_of(message.format) is not None
    return ImageMessage(
        *_header(message), message.format, data, is_compressed=True, is_video=is_video
    )


def _compressed_video(message: Any) -> ImageMessage:
    stamp = message.timestamp.sec + message.timestamp.nanosec / 1e9
    frame_id, data = plain_frame_id(message.frame_id), memoryview(message.data)
    return ImageMessage(stamp, frame_id, message.format, data, is_compressed=True, is_video=True)


def _ffmpeg_packet(message: Any) -> ImageMessage:
    data = memoryview(message.data)
    return ImageMessage(
        *_header(message), message.encoding, data, is_compressed=True, is_video=True
    )


def _cloud(message: Any) -> CloudMessage:
    return CloudMessage(
        *_header(message),
        memoryview(message.data),
        tuple(PointField(field.name, field.offset, field.datatype) for field in message.fields),
        message.width,
        message.height,
        message.point_step,
        message.row_step,
        message.is_bigendian,
    )


def _camera_info(message: Any) -> CameraInfoMessage:
    # ROS 1 spells the matrices in capitals.
    d, k, r, p = (
        tuple(getattr(message, name).tolist())
        for name in ("DKRP" if hasattr(message, "K") else "dkrp")
    )
    lens = Lens(message.width, message.height, k, message.distortion_model, d, r, p)
    roi = message.roi
    window_xywh = roi.x_offset, roi.y_offset, roi.width or lens.width, roi.height or lens.height
    readout = Readout(*window_xywh, message.binning_x or 1, message.binning_y or 1)
    return CameraInfoMessage(*_header(message), lens, readout)


def _transform(stamped: Any) -> Transform:
    shift, turn = stamped.transform.translation, stamped.transform.rotation
    pose = Pose(shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w)
    return Transform(*_header(stamped), plain_frame_id(stamped.child_frame_id), pose)


def _tf(message: Any) -> TransformMessage:
    return TransformMessage(tuple(map(_transform, message.transforms)))


def _odometry(message: Any) -> TransformMessage:
    at, turn = message.pose.pose.position, message.pose.pose.orientation
    pose = Pose(at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w)
    child = plain_frame_id(message.child_frame_id)
    return TransformMessage((Transform(*_header(message), child, pose),))


_TYPES: dict[str, tuple[Kind, Callable[[Any], Message]]] = {
    "sensor_msgs/msg/Image": (Kind.IMAGE, _image),
    "sensor_msgs/msg/CompressedImage": (Kind.IMAGE, _compressed_image),
    _VIDEO: (Kind.IMAGE, _compressed_video),
    _FFMPEG: (Kind.IMAGE, _ffmpeg_packet),
    "sensor_msgs/msg/PointCloud2": (Kind.CLOUD, _cloud),
    "sensor_msgs/msg/CameraInfo": (Kind.CAMERA_INFO, _camera_info),
    "nav_msgs/msg/Odometry": (Kind.ODOMETRY, _odometry),
    _TF: (Kind.TF, _tf),
}


def with_usual_type(topic: Topic) -> Topic:
    """One spelling for each type: old and new publishers of ROS 1 share /tf under two names."""
    if topic.serialization not in _ROS_SERIALIZATIONS:
        return topic
    name = topic.message_type.replace("/msg/", "/").replace("/", "/msg/")
    name = _TF if name == "tf/msg/tfMessage" else name
    usual = topic._replace(message_type=name)
    return topic if kind_of(usual) is Kind.OTHER else usual


def kind_of(topic: Topic) -> Kind:
    if is_dimos(topic):
        return lcm.kind_of(topic.name, topic.message_type)
    kind = foxglove.kind_of(topic) if topic.serialization == "protobuf" else _ros_kind(topic)
    return Kind.STATIC_TF if kind is Kind.TF and topic.name.endswith("tf_static") else kind


def _ros_kind(topic: Topic) -> Kind:
    is_old_ffmpeg = topic.message_type == _FFMPEG and topic.serialization == "ros1"  # which varies
    if topic.serialization not in _ROS_SERIALIZATIONS or is_old_ffmpeg:
        return Kind.OTHER
    if topic.message_type not in _TYPES:
        return (
            Kind.CLOUD if vendors.is_livox(topic) else vendors.realsense_kind(topic) or Kind.OTHER
        )
    return _TYPES[topic.message_type][0]


def is_second_choice(topic: Topic) -> bool:
    return topic.message_type in (_VIDEO, _FFMPEG, foxglove.VIDEO) or vendors.is_livox(topic)


@cache
def _typestore(serialization: str) -> Typestore:
    """The standard definitions. A bag's own are never used: they would be compiled to code."""
    store = get_typestore(Stores.ROS2_HUMBLE if serialization == "cdr" else Stores.ROS1_NOETIC)
    for name in _DEFINITIONS.keys() - store.types.keys():
        store.register(get_types_from_msg(_DEFINITIONS[name].replace(";", "\n"), name))
    return store


def decode_message(content: bytes, topic: Topic, ts: float) -> Message:
    """`ts` is the time that the container gives it, which dimos trusts over its header."""
    if is_dimos(topic):
        return lcm.parse_message(content, ts, topic.serialization.count("lz4+"))
    if topic.serialization == "protobuf":
        return foxglove.decode(content, topic)
    if topic.serialization == "cdr" and content.startswith(ZSTD_MAGIC):
        content = unpack(content, "zstd")  # `--compression-mode message`
    try:
        if vendors.is_livox(topic):
            return vendors.livox_cloud(content, topic)
        message = _deserialise(content, topic)
    except Exception as error:  # generated code: damaged bytes can raise nearly anything
        raise FrameError(f"it cannot be decoded as {topic.message_type}") from error
    if topic.message_type not in _TYPES:
        return vendors.realsense_message(message, topic)
    return vendors.with_realsense_frame(_TYPES[topic.message_type][1](message), topic)


def _deserialise(content: bytes, topic: Topic) -> Any:
    """Unlike the typestore's own methods, this allows padding and a vendor's extra fields."""
    store = _typestore(topic.serialization)
    definition = store.get_msgdef(topic.message_type)
    if topic.serialization == "ros1":
        return definition.deserialize_ros1(content, 0, definition.cls, store)[0]
    by_order = {b"\0\0": definition.deserialize_cdr_be, b"\0\1": definition.deserialize_cdr_le}
    return by_order[content[:2]](memoryview(content)[4:], 0, definition.cls, store)[0]
