"""MCAP files from outside ROS, written by the `mcap` library: Foxglove's and dimos's."""

from importlib import import_module

import lz4.frame
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from mcap.writer import Writer

from tests.support import scenes

DIMOS_CLASSES = {
    "color_image": "sensor_msgs.Image.Image",
    "lidar": "sensor_msgs.PointCloud2.PointCloud2",
    "camera_info": "sensor_msgs.CameraInfo.CameraInfo",
    "tf": "tf2_msgs.TFMessage.TFMessage",
    "odom": "geometry_msgs.PoseStamped.PoseStamped",
}


def foxglove(name, ts=None, **fields):
    message = getattr(import_module(f"foxglove_schemas_protobuf.{name}_pb2"), name)(**fields)
    if ts:
        message.timestamp.FromNanoseconds(round(ts * 1e9))
    return message


def vector_and_quaternion(pose):
    return dict(zip("xyz", pose[:3], strict=True)), dict(zip("xyzw", pose[3:], strict=True))


def foxglove_transform(ts, parent, child, pose):
    translation, rotation = vector_and_quaternion(pose)
    frames = {"parent_frame_id": parent, "child_frame_id": child}
    return foxglove("FrameTransform", ts, **frames, translation=translation, rotation=rotation)


def write_foxglove(path, events):
    """Each event is a topic, a time and a protobuf message."""

    def with_imports(file):
        return [file, *(inner for each in file.dependencies for inner in with_imports(each))]

    with path.open("wb") as file:
        writer, channels = Writer(file), {}
        writer.start()
        for topic, ts, message in events:
            if topic not in channels:
                descriptors = FileDescriptorSet()
                for each in dict.fromkeys(with_imports(message.DESCRIPTOR.file)):
                    each.CopyToProto(descriptors.file.add())
                name, data = message.DESCRIPTOR.full_name, descriptors.SerializeToString()
                schema = writer.register_schema(name, "protobuf", data)
                channels[topic] = writer.register_channel(topic, "protobuf", schema)
            time_ns = round(ts * 1e9)
            writer.add_message(channels[topic], time_ns, message.SerializeToString(), time_ns)
        writer.finish()
    return path


def write_dimos(path, rows, profile="dimos", has_wire_names=False):
    """Memory2 rows, each stream received with a delay of its own."""
    with path.open("wb") as file:
        writer, channels = Writer(file, chunk_size=1 << 16), {}
        writer.start(profile=profile)
        for stream, ts, payload, _ in rows:
            codec = {"color_image": "jpeg", "lidar": "lz4+lcm"}.get(stream, "lcm")
            if stream not in channels:
                metadata = {"dimos.observation_time": "publish_time"}
                topic = f"dimos/{stream}/{DIMOS_CLASSES[stream].rpartition('.')[0]}"
                if not has_wire_names:
                    topic, metadata["dimos.payload_type"] = (
                        stream,
                        f"dimos.msgs.{DIMOS_CLASSES[stream]}",
                    )
                channels[stream] = writer.register_channel(topic, codec, 0, metadata)
            content = lz4.frame.compress(payload) if "lz4" in codec else payload
            delay_s = 3 * scenes.FRAME_PERIOD_S * list(DIMOS_CLASSES).index(stream) / 4
            writer.add_message(
                channels[stream], round((ts + delay_s) * 1e9), content, round(ts * 1e9)
            )
        writer.finish()
    return path
