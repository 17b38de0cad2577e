"""Choosing the streams to read: by the user's word, by convention, or by type."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Annotated

from pydantic import Field

from groundqa.errors import FrameError, InputError
from groundqa.sources.depth import DepthOptions
from groundqa.sources.options import Flag, SyncOptions
from groundqa.sources.pixels import is_16_bit_grey, is_depth
from groundqa.sources.streams.messages import ImageMessage, Kind, MessageLog, Stream

_MAX_LISTED = 20
_MAX_UNSUPPORTED = 4
_LOOKALIKES = {
    Kind.IMAGE: (
        "image|video|theora|ffmpeg|ffmpg",
        "republish it as sensor_msgs/Image or CompressedImage, as `image_transport republish` does",
    ),
    Kind.CLOUD: (
        "cloud|scan( |$)|disparity|packet(s|msg|array)$|"
        "(velodyne|ouster|lidar|hesai|pandar).*packet",
        "replay the bag through its driver and record a sensor_msgs/PointCloud2 or a depth image",
    ),
}

_OUTSIDE_ROS = "write it as protobuf, in foxglove.CompressedImage, RawImage or PointCloud"

_Topic = Annotated[str | None, Field(max_length=500), Flag("TOPIC")]


class LogOptions(DepthOptions, SyncOptions):
    image_topic: _Topic = Field(
        default=None, title="Image topic", description="The camera, if there are several."
    )
    cloud_topic: _Topic = Field(
        default=None, title="Cloud topic", description="The point cloud, if there are several."
    )
    depth_topic: _Topic = Field(
        default=None,
        title="Depth topic",
        description="The depth images to take ranges from, in place of a point cloud.",
    )
    camera_info_topic: _Topic = Field(
        default=None, title="CameraInfo topic", description="The CameraInfo, if there are several."
    )
    cloud_time_offset_s: Annotated[float | None, Flag("SECONDS", "--cloud-time-offset")] = Field(
        default=None,
        ge=-1e10,
        le=1e10,
        title="Cloud time offset (s)",
        description="How far the clock of the clouds or the depth is ahead of the camera's.",
    )
    deskew: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Deskew",
        description="Whether motion during a sweep is undone. By default it is, if it can be.",
    )


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + more if names else "none"


def is_named_rectified(topic: str) -> bool:
    """As in image_rect_color, which is ROS's convention, image_color_rect or image_undistorted."""
    return bool(re.search(r"image_rect|(^|[/_])(rect|rectified|undist|undistorted)($|[/_])", topic))


def how_to_choose(kind: Kind) -> str:
    return f"--{kind.replace('_', '-')}-topic (spec key {kind}_topic)"


def streams_of(recording: MessageLog, kind: Kind) -> list[Stream]:
    """Those that hold messages, and those that should but cannot be read."""
    return [
        stream
        for stream in recording.streams.values()
        if stream.kind is kind and (stream.message_count or stream.unreadable_reason)
    ]


def readable(recording: MessageLog, stream: Stream) -> str:
    if stream.unreadable_reason:
        raise InputError(
            f"cannot read {stream.name} in {recording.path.name}: {stream.unreadable_reason}"
        )
    return stream.name


def depth_streams(recording: MessageLog) -> list[Stream]:
    return [each for each in streams_of(recording, Kind.IMAGE) if _holds_depth(recording, each)]


def unsupported(recording: MessageLog, kind: Kind) -> list[str]:
    """A sentence for each stream that looks like such a sensor's, but whose type is not read."""
    looks, _ = _LOOKALIKES.get(kind, ("$^", ""))
    return [
        _why_not_read(stream, kind)
        for stream in streams_of(recording, Kind.OTHER)
        if re.search(looks, stream.message_type, re.IGNORECASE)
    ][:_MAX_UNSUPPORTED]


def choose_depth(recording: MessageLog, wanted: str | None, images: str) -> list[str]:
    """The best of the camera's own: aligned if there is one, and raw. Several are a tie."""
    streams = [each for each in streams_of(recording, Kind.IMAGE) if each.name != images]
    if name := _named(recording, Kind.DEPTH, streams, wanted):
        return [name]
    ranks = {
        stream.name: (
            _shared_depth(stream.name, images),
            bool(re.search("aligned|registered", stream.name)),
            "compressed" not in stream.message_type.lower(),
            stream.name.endswith("compressedDepth"),
        )
        for stream in depth_streams(recording)
        if stream.name != images
    }
    return [name for name, rank in ranks.items() if rank == max(ranks.values())]


def closest(recording: MessageLog, kind: Kind, topic: str) -> str | None:
    """The stream of this kind whose namespace is most like the topic's."""
    names = [stream.name for stream in streams_of(recording, kind)]
    return max(names, key=lambda name: _shared_depth(name, topic), default=None)


def choose_camera_info(recording: MessageLog, wanted: str | None, images: str) -> str | None:
    """A camera's calibration is published in the same namespace as its images."""
    streams = streams_of(recording, Kind.CAMERA_INFO)
    if name := _named(recording, Kind.CAMERA_INFO, streams, wanted):
        return name
    cameras = [stream.name for stream in streams_of(recording, Kind.IMAGE)]
    closeness = {
        stream: _shared_depth(stream.name, images)
        for stream in streams
        if all(
            _shared_depth(stream.name, other) <= _shared_depth(stream.name, images)
            for other in cameras
        )
    }
    closest = [stream for stream, depth in closeness.items() if depth == max(closeness.values())]
    return _only(recording, Kind.CAMERA_INFO, closest)


def choose_tf(recording: MessageLog, kind: Kind, sensors: Sequence[str]) -> list[str]:
    """Robots that each have a /tf of their own use the same frame names, so they must not mix."""

    def holds_a_sensor(namespace: str) -> bool:
        return any(name.strip("/").startswith(f"{namespace}/") for name in sensors)

    namespaces = {
        stream: stream.name.strip("/").rpartition("/")[0]
        for stream in (*streams_of(recording, Kind.TF), *streams_of(recording, Kind.STATIC_TF))
    }
    own = set(filter(holds_a_sensor, namespaces.values()))
    return [
        readable(recording, stream)
        for stream, namespace in namespaces.items()
        if stream.kind is kind and (not own or not namespace or namespace in own)
    ]


def choose_sensors(recording: MessageLog, options: LogOptions) -> tuple[str | None, str | None]:
    """The images and the clouds. Where both are in doubt, one error says so."""
    if options.cloud_topic and options.depth_topic:
        raise InputError("ranges come from one sensor; give --cloud-topic or --depth-topic")
    if options.depth_topic:
        return _choose(recording, Kind.IMAGE, options.image_topic), None
    chosen, doubts = [], []
    for kind, wanted in ((Kind.IMAGE, options.image_topic), (Kind.CLOUD, options.cloud_topic)):
        try:
            chosen.append(_choose(recording, kind, wanted))
        except InputError as doubt:
            doubts.append(str(doubt))
    if doubts:
        raise InputError(". ".join(doubts))
    return chosen[0], chosen[1]


def _choose(recording: MessageLog, kind: Kind, wanted: str | None) -> str | None:
    streams = streams_of(recording, kind)
    if name := _named(recording, kind, streams, wanted):
        return name
    depth = depth_streams(recording) if kind is Kind.IMAGE else []
    return _only(recording, kind, [each for each in streams if each not in depth] or streams)


def _why_not_read(stream: Stream, kind: Kind) -> str:
    advice = _LOOKALIKES[kind][1] if "/" in stream.message_type else _OUTSIDE_ROS
    return f"{stream.name} is {stream.message_type}, which is not read; {advice}"


def _shared_depth(topic: str, other: str) -> int:
    pairs = zip(topic.strip("/").split("/"), other.strip("/").split("/"), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _named(
    recording: MessageLog, kind: Kind, streams: Sequence[Stream], wanted: str | None
) -> str | None:
    if not wanted:
        by_name = {stream.name: stream for stream in streams}
        usual = [by_name[name] for name in recording.usual_names.get(kind, ()) if name in by_name]
        return readable(recording, usual[0]) if usual else None
    for stream in streams:
        if stream.name.strip("/") == wanted.strip().strip("/"):
            return readable(recording, stream)
    for stream in streams_of(recording, Kind.OTHER):
        if stream.name.strip("/") == wanted.strip().strip("/") and kind in _LOOKALIKES:
            raise InputError(_why_not_read(stream, kind))
    raise InputError(
        f"{recording.path.name} has no {kind} messages on {wanted!r}; give {how_to_choose(kind)} "
        f"one of its {kind} topics: {listed([stream.name for stream in streams])}"
    )


def _only(recording: MessageLog, kind: Kind, streams: Sequence[Stream]) -> str | None:
    streams = [each for each in streams if not each.is_second_choice] or streams
    if len(streams) > 1:
        raise InputError(
            f"{recording.path.name} has several {kind} topics: "
            f"{listed([stream.name for stream in streams])}; choose with {how_to_choose(kind)}"
        )
    return readable(recording, streams[0]) if streams else None


def _holds_depth(recording: MessageLog, stream: Stream) -> bool:
    is_named_depth = "depth" in stream.name.lower().replace("depthai", "")
    for position in range(0 if stream.unreadable_reason else min(stream.message_count, 3)):
        with suppress(FrameError):
            if isinstance(message := recording.read(stream.name, position), ImageMessage):
                return is_depth(message) or (is_named_depth and is_16_bit_grey(message))
    return False
