"""What a recording holds, and what is missing or suspicious in it."""

from dataclasses import dataclass, replace
from pathlib import Path

from groundqa.errors import FrameError
from groundqa.geometry.projection import project
from groundqa.sources.checks.sample import CHECKED_FRAMES
from groundqa.sources.contents import Incomplete, RecordingSummary
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.options import SourceOptions
from groundqa.sources.recognition import format_of
from groundqa.sources.registry import open_source, recording_at
from groundqa.sources.source import FrameSource

FEW_POINTS = 50
FEW_POINTS_SHARE = 0.005


@dataclass(frozen=True)
class FrameSummary:
    frame: int
    image_ts: float
    width: int
    height: int
    lidar_ts: float | None = None
    point_count: int = 0
    projected_point_count: int = 0
    camera_from_cloud: list[list[float]] | None = None
    transform_source: str | None = None
    no_cloud_reason: str | None = None
    world_from_camera: list[list[float]] | None = None
    up: list[float] | None = None


def summarise(path: Path, options: SourceOptions, *, confined: bool = False) -> RecordingSummary:
    """Describe a recording and check a few of its frames. What it lacks is listed, not raised."""
    try:
        source = open_source(path, options, confined=confined)
    except Incomplete as lack:
        summary = lack.summary
    else:
        summary, warnings = source.describe(), source.warnings
        faults, placed_by = _check_frames(source, warnings)
        summary.notes += source.notes
        problems = dict.fromkeys([*warnings, *faults, *summary.problems])
        summary.problems = [problem for problem in problems if problem not in summary.notes]
        for name in placed_by & set(summary.streams):
            summary.streams[name] = replace(summary.streams[name], is_used=True)
        if source.calibration.camera_from_lidar is not None and options.calibration:
            summary.notes.append(f"camera_from_lidar comes from {options.calibration}")
        if source.calibration.lens and options.calibration:
            summary.notes.append(f"the camera's calibration comes from {options.calibration}")
    summary.recording = str(path.absolute())
    summary.options = list(format_of(recording_at(path, confined=confined)).Options.model_fields)
    return summary


def summarise_frame(frame: CalibratedFrame) -> FrameSummary:
    image = frame.index, frame.image_ts, frame.camera.width, frame.camera.height
    pose, up = (
        None if each is None else each.tolist() for each in (frame.world_from_camera, frame.up)
    )
    if (cloud := frame.cloud) is None:
        return FrameSummary(
            *image, no_cloud_reason=frame.no_cloud_reason, world_from_camera=pose, up=up
        )
    return FrameSummary(
        *image,
        cloud.ts,
        len(cloud.points_xyz),
        len(project(cloud.points_xyz, cloud.camera_from_cloud, frame.camera)),
        cloud.camera_from_cloud.tolist(),
        cloud.transform_source,
        world_from_camera=pose,
        up=up,
    )


def _check_frames(source: FrameSource, known: list[str]) -> tuple[list[str], set[str]]:
    """Load a few frames from end to end: each kind of fault once, and the transforms' sources."""
    indices = source.sample_indices(CHECKED_FRAMES)
    faults: dict[str, list[tuple[int, str]]] = {}
    sources = set()
    for index in indices:
        try:
            frame = summarise_frame(source.load_without_pose(index))
            sources.add(frame.transform_source or "")
            fault = frame_problem(frame)
        except FrameError as error:
            fault = str(error)
        if fault and fault not in known:
            faults.setdefault("".join(filter(str.isalpha, fault)), []).append((index, fault))
    lines = [
        f"{len(alike)} of {len(indices)} frames checked, such as frame {alike[0][0]}: {alike[0][1]}"
        for alike in faults.values()
    ]
    return lines, sources


def frame_problem(frame: FrameSummary) -> str | None:
    if frame.no_cloud_reason:
        return frame.no_cloud_reason
    if not frame.point_count:
        return "the cloud has no points; check the sensor, and --cloud-topic or --depth-scale"
    if frame.projected_point_count >= max(FEW_POINTS, FEW_POINTS_SHARE * frame.point_count):
        return None
    return (
        f"almost no points fall in the image ({frame.projected_point_count:,} of "
        f"{frame.point_count:,}); check that the camera's frame is its optical one (z forward) and "
        "that the transform is not inverted, look with --overlay, and correct it with --calibration"
    )
