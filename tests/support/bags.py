"""Writing ROS bags with `rosbags`, from messages that are plain dictionaries."""

import struct
from functools import cache
from typing import NamedTuple

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from groundqa.sources.formats.memory2.reader import Memory2Log
from groundqa.sources.streams.messages import CameraInfoMessage, CloudMessage, ImageMessage
from tests.support import scenes

FLAVOURS = (
    "ros1",
    "ros1-lz4",
    "ros1-bz2",
    "sqlite3",
    "sqlite3-file",
    "sqlite3-message",
    "mcap",
    "mcap-storage",
    "mcap-file",
    "mcap-message",
)
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
FFMPEG_PACKET = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
_DEFINITIONS = {
    COMPRESSED_VIDEO: "builtin_interfaces/Time timestamp,string frame_id,uint8[] data,"
    "string format",
    FFMPEG_PACKET: "std_msgs/Header header,int32 width,int32 height,string encoding,uint64 pts,"
    "uint8 flags,bool is_bigendian,uint8[] data",
}
for _driver in ("livox_ros_driver", "livox_ros_driver2"):
    _DEFINITIONS[f"{_driver}/msg/CustomPoint"] = (
        "uint32 offset_time,float32 x,float32 y,float32 z,uint8 reflectivity,uint8 tag,uint8 line"
    )
    _DEFINITIONS[f"{_driver}/msg/CustomMsg"] = (
        "std_msgs/Header header,uint64 timebase,uint32 point_num,uint8 lidar_id,uint8[3] rsvd,"
        "CustomPoint[] points"
    )
XYZ_FIELDS = (("x", 0, 7), ("y", 4, 7), ("z", 8, 7))


class Event(NamedTuple):
    topic: str
    log_ts: float
    message_type: str
    fields: dict | bytes  # bytes are stored as they are


def _header(stamp, frame_id):
    seconds, nanoseconds = divmod(round(stamp % 1 * 1e9), 10**9)
    return {"stamp": {"sec": int(stamp) + seconds, "nanosec": nanoseconds}, "frame_id": frame_id}


def _bytes(data):
    return np.frombuffer(bytes(data), np.uint8)


def raw_image(stamp, pixels, encoding="rgb8", frame_id="camera", **changes):
    return "sensor_msgs/msg/Image", {
        "header": _header(stamp, frame_id),
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding,
        "step": pixels[0].nbytes,
        "data": _bytes(pixels.tobytes()),
    } | changes


def compressed_image(stamp, encoded, image_format="jpeg", frame_id="camera"):
    fields = {"header": _header(stamp, frame_id), "format": image_format, "data": _bytes(encoded)}
    return "sensor_msgs/msg/CompressedImage", fields


def cloud(stamp, points, frame_id="lidar", layout=XYZ_FIELDS, **changes):
    """`points` is (N, 3), or a structured array that `layout` describes."""
    points = points if points.dtype.names else points.astype("<f4")
    return "sensor_msgs/msg/PointCloud2", {
        "header": _header(stamp, frame_id),
        "height": 1,
        "width": len(points),
        "fields": [{"name": n, "offset": o, "datatype": d, "count": 1} for n, o, d in layout],
        "point_step": points.nbytes // max(len(points), 1),
        "row_step": points.nbytes,
        "data": _bytes(points.tobytes()),
        "is_dense": True,
    } | changes


def camera_info(stamp, lens=scenes.LENS, frame_id="camera", **changes):
    return "sensor_msgs/msg/CameraInfo", {
        "header": _header(stamp, frame_id),
        "width": lens.width,
        "height": lens.height,
        "distortion_model": lens.model,
        **{name: np.array(getattr(lens, name), float) for name in "dkrp"},
    } | changes


def tf(*transforms):
    """Each transform is (stamp, parent, child, pose)."""
    return "tf2_msgs/msg/TFMessage", {
        "transforms": [
            {
                "header": _header(stamp, parent),
                "child_frame_id": child,
                "transform": {
                    "translation": dict(zip("xyz", pose[:3], strict=True)),
                    "rotation": dict(zip("xyzw", pose[3:], strict=True)),
                },
            }
            for stamp, parent, child, pose in transforms
        ]
    }


def odometry(stamp, parent, child, pose):
    position, orientation = (
        dict(zip("xyz", pose, strict=False)),
        dict(zip("xyzw", pose[3:], strict=True)),
    )
    covariance = {"covariance": np.zeros(36)}
    return "nav_msgs/msg/Odometry", {
        "header": _header(stamp, parent),
        "child_frame_id": child,
        "pose": {"pose": {"position": position, "orientation": orientation}} | covariance,
        "twist": covariance,
    }


def livox(stamp, points, driver="livox_ros_driver2"):
    return f"{driver}/msg/CustomMsg", {
        "header": _header(stamp, "lidar"),
        "point_num": len(points),
        "rsvd": np.zeros(3, np.uint8),
        "points": [dict(zip("xyz", point, strict=True)) | {"line": 3} for point in points.tolist()],
    }


def video(stamp, packet, codec, carrier):
    if carrier == "image":
        return compressed_image(stamp, packet, codec)
    header, data = _header(stamp, "camera"), {"data": _bytes(packet)}
    if carrier == "ffmpeg":
        return FFMPEG_PACKET, {"header": header, "encoding": codec} | data
    return COMPRESSED_VIDEO, {
        "timestamp": header["stamp"],
        "frame_id": "camera",
        "format": codec,
    } | data


def scene_events(frames=3):
    """The scene of `scenes.py` on /camera/image_raw, /camera/camera_info, /points, /tf_static."""
    start, points_xyz = scenes.START_TS, scenes.scene_points()
    yield Event("/tf_static", start, *tf((start, "lidar", "camera", scenes.LIDAR_FROM_CAMERA)))
    for index in range(frames):
        ts = start + index * scenes.FRAME_PERIOD_S
        yield Event("/camera/camera_info", ts, *camera_info(ts))
        yield Event("/camera/image_raw", ts, *raw_image(ts, scenes.scene_image(index)))
        yield Event("/points", ts, *cloud(ts, points_xyz))


def events_of(memory2_path):
    """A Memory2 recording's messages, with their payloads unchanged."""
    recording = Memory2Log(memory2_path)
    events = []
    for name in {"color_image", "lidar", "camera_info", "tf"} & set(recording.streams):
        for position, ts in enumerate(recording.log_times(name).tolist()):
            match recording.read(name, position):
                case ImageMessage(frame_id=frame_id, data=data):
                    message = compressed_image(ts, data, frame_id=frame_id)
                case CloudMessage() as stored:
                    points = np.frombuffer(stored.data, [("bytes", f"V{stored.point_step}")])
                    message = cloud(ts, points, stored.frame_id, stored.fields)
                case CameraInfoMessage(lens=lens, frame_id=frame_id):
                    message = camera_info(ts, lens, frame_id)
                case stored:
                    message = tf(*stored.transforms)
            events.append(Event(f"/{name}", ts, *message))
    return sorted(events, key=lambda event: (event.log_ts, event.topic))


@cache
def _typestore(is_ros1):
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_JAZZY)
    if is_ros1:
        for name in ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"):
            store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    for name, fields in _DEFINITIONS.items():
        store.register(get_types_from_msg(fields.replace(",", "\n"), name))
    return store


def _build(store, message_type, fields):
    """A field that is not given is zero."""
    values = {}
    for name, (node, detail) in store.fielddefs[message_type][1]:
        value = fields.get(name.lower(), 0)
        if node is Nodetype.NAME:
            value = _build(store, detail, value or {})
        elif isinstance(value, list):
            value = [_build(store, detail[0][1], item) for item in value]
        values[name] = value
    return store.types[message_type](**values)


def serialise(event, is_ros1):
    if isinstance(event.fields, bytes):
        return event.fields
    store = _typestore(is_ros1)
    encode = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    return bytes(encode(_build(store, event.message_type, event.fields), event.message_type))


def _writer(path, container, compression):
    if container == "ros1":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
        return writer
    plugin = rosbag2.StoragePlugin[container.upper()]
    writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
    if compression:
        mode = rosbag2.CompressionMode[compression.upper()]
        writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    return writer


def write_bag(path, events, flavour="mcap"):
    """A ROS 1 bag at `path` with the suffix .bag, or a ROS 2 bag folder at `path`."""
    container, _, compression = flavour.partition("-")
    is_ros1 = container == "ros1"
    path = path.with_suffix(".bag") if is_ros1 else path
    connections = {}
    with _writer(path, container, compression) as writer:
        for event in events:
            if (key := (event.topic, event.message_type)) not in connections:
                connections[key] = writer.add_connection(
                    event.topic, event.message_type, typestore=_typestore(is_ros1)
                )
            writer.write(connections[key], round(event.log_ts * 1e9), serialise(event, is_ros1))
    return path


def write_plain_mcap(path, events, is_ros1=False):
    """With no chunks, index or summary, as the `fastwrite` preset stores it."""

    def sized(text):
        return struct.pack("<I", len(text)) + text.encode()

    def record(opcode, *parts):
        return struct.pack("<BQ", opcode, sum(map(len, parts))) + b"".join(parts)

    magic, ids = b"\x89MCAP0\r\n", {}
    records = [record(1, sized("ros1" if is_ros1 else "ros2"), sized(""))]
    for event in events:
        if event.topic not in ids:
            own = ids[event.topic] = struct.pack("<H", len(ids) + 1)
            name = event.message_type.replace("/msg/", "/") if is_ros1 else event.message_type
            encoding = sized("ros1" if is_ros1 else "cdr")
            records.append(record(3, own, sized(name), sized(""), sized("")))
            records.append(record(4, own, own, sized(event.topic), encoding, bytes(4)))
        times = struct.pack("<IQQ", 0, round(event.log_ts * 1e9), 0)
        records.append(record(5, ids[event.topic], times, serialise(event, is_ros1)))
    path.write_bytes(b"".join([magic, *records, record(15, bytes(4)), record(2, bytes(20)), magic]))
    return path
