"""What a message log holds and lacks, in words."""

from collections.abc import Sequence
from contextlib import suppress

from groundqa.errors import FrameError
from groundqa.sources.calibration import GIVE_LENS, GIVE_TRANSFORM
from groundqa.sources.contents import RecordingSummary, StreamSummary
from groundqa.sources.pixels import image_size
from groundqa.sources.streams.messages import (
    CameraInfoMessage,
    CloudMessage,
    ImageMessage,
    Kind,
    MessageLog,
    Stream,
)
from groundqa.sources.streams.points import decode_points
from groundqa.sources.streams.selection import (
    depth_streams,
    how_to_choose,
    listed,
    streams_of,
    unsupported,
)

MAX_DESCRIBED_STREAMS = 64


def describe_log(log: MessageLog, images: str | None, used: Sequence[str]) -> RecordingSummary:
    summary = RecordingSummary(str(log.path), log.format)
    if images:
        times = log.log_times(images)
        summary.frame_count, summary.duration_s = len(times), float(times[-1] - times[0])
    streams = sorted(log.streams.values(), key=lambda one: (list(Kind).index(one.kind), one.name))
    depth = depth_streams(log)
    for number, stream in enumerate(streams):
        first = _first_message(log, stream) if number < MAX_DESCRIBED_STREAMS else ""
        summary.streams[stream.name] = StreamSummary(
            Kind.DEPTH if stream in depth else stream.kind,
            stream.message_type,
            stream.message_count,
            stream.name in used,
            first,
        )
    return summary


def other_streams(log: MessageLog, used: Sequence[str]) -> list[str]:
    depth = depth_streams(log)
    cameras = [each for each in streams_of(log, Kind.IMAGE) if each not in depth]
    kinds = {Kind.IMAGE: cameras, Kind.CLOUD: streams_of(log, Kind.CLOUD), Kind.DEPTH: depth}
    notes = [
        f"other {kind} topics: {listed(others)}; choose with {how_to_choose(kind)}"
        for kind, streams in kinds.items()
        if (others := [each.name for each in streams if each.name not in used])
    ]
    return [*notes, *unsupported(log, Kind.IMAGE)]


def why_no_ranges(log: MessageLog, depth_choices: Sequence[str] = ()) -> str:
    if depth_choices:
        return (
            f"the recording has several depth topics: {listed(depth_choices)}; choose with "
            f"{how_to_choose(Kind.DEPTH)}"
        )
    advice = ". ".join(unsupported(log, Kind.CLOUD))
    advice = advice or "record a PointCloud2 or a depth topic to measure distances"
    return f"the recording has no point cloud; {advice}"


def what_else_is_missing(log: MessageLog, *, has_images: bool, is_calibrated: bool) -> list[str]:
    """All of it at once, so that the user need not find the gaps one by one."""
    kinds = {stream.kind for stream in log.streams.values() if stream.message_count}
    lacks = [] if Kind.CLOUD in kinds or depth_streams(log) else [why_no_ranges(log)]
    if not (is_calibrated or has_images or Kind.CAMERA_INFO in kinds):
        lacks.append(f"the recording has no CameraInfo; record it, or {GIVE_LENS}")
    if not (is_calibrated or kinds & {Kind.TF, Kind.STATIC_TF}):
        lacks.append(f"the recording has no TF; record /tf and /tf_static, or {GIVE_TRANSFORM}")
    return lacks


def _first_message(log: MessageLog, stream: Stream) -> str:
    if stream.unreadable_reason or stream.kind is Kind.OTHER or not stream.message_count:
        return stream.unreadable_reason or ""
    with suppress(FrameError):
        match message := log.read(stream.name, 0):
            case ImageMessage(is_video=True):
                content = f"{message.encoding} video"
            case ImageMessage():
                size = (
                    image_size(message)
                    if message.is_compressed
                    else (message.width, message.height)
                )
                content = f"{size[0]}x{size[1]} {message.encoding}"
            case CloudMessage():
                content = f"{len(decode_points(message)):,} points"
            case CameraInfoMessage(lens=lens):
                content = f"{lens.width}x{lens.height} {lens.model}".strip()
            case _:
                return ""
        return f"{content}, frame id {message.frame_id}" if message.frame_id else content
    return "cannot be decoded"
