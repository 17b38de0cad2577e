"""What each tick of a log says of its sensors, in the order in which they were read."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from groundqa.geometry.transforms import Pose
from groundqa.ticks import layout
from groundqa.ticks.discovery import question_folders
from groundqa.ticks.records import mapping, number, read_rows, text

IMAGE, POSE, SCAN = "image", "pose", "registered"  # as a record's stamps name them


class Reading(NamedTuple):
    tick_id: str
    time_s: float
    pose: Pose | None  # the LiDAR's, in the map frame
    files: dict[str, str]  # by sensor, relative to the recording
    stamps_s: dict[str, float]  # by sensor, where the logger kept them


def record_folders(log: Path) -> list[Path]:
    """Those of one session or question. A folder of sessions has none, as it has no one world."""
    if (log / layout.TICKS_FILE).is_file():
        return [log]
    exploration = log / layout.EXPLORATION_FOLDER
    return question_folders(log) + [exploration] * (exploration / layout.TICKS_FILE).is_file()


def read_log(log: Path, locate: Callable[[str], Path], notes: list[str]) -> list[Reading]:
    """Exploration's ticks are placed between the questions', unless the clock was reset."""
    asked: list[Reading] = []
    explored: list[Reading] = []
    for folder in record_folders(log):
        prefix = "" if folder == log else f"{folder.name}/"
        readings = explored if folder.name == layout.EXPLORATION_FOLDER else asked
        own_notes: list[str] = []
        for row in read_rows(locate(prefix + layout.TICKS_FILE), dict, own_notes):
            readings.append(_reading(row, prefix, len(readings)))
        notes += [prefix + note for note in own_notes]
    is_one_clock = all(one.time_s <= later.time_s for one, later in pairwise(asked))
    return sorted(explored + asked, key=lambda one: one.time_s if is_one_clock else 0)


def _reading(row: dict[str, Any], prefix: str, position: int) -> Reading:
    time_s, stamps = number(row.get("tick_time")), mapping(row.get("stamps"))
    files = {IMAGE: row.get("image_path"), SCAN: mapping(row.get("pointclouds")).get(SCAN)}
    return Reading(
        text(row.get("tick_id"))[:20] or "?",
        position if time_s is None else time_s,
        _pose(mapping(row.get("pose"))),
        {name: prefix + text(file).replace("\\", "/") for name, file in files.items() if file},
        # ROS leaves a stamp at zero when nobody set it.
        {name: stamp for name in (IMAGE, POSE, SCAN) if (stamp := number(stamps.get(name)))},
    )


def _pose(fields: dict[str, Any]) -> Pose | None:
    parts = ("position", "xyz"), ("orientation", "xyzw")
    given = [number(mapping(fields.get(part)).get(axis)) for part, axes in parts for axis in axes]
    values = [value for value in given if value is not None]
    return pose if len(values) == len(given) and (pose := Pose(*values)).is_valid else None
