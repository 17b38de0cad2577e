"""A log's JSONL, read leniently, since its writer may have been killed.

A bad line costs only that line, and a value that makes no sense reads as absent.
"""

import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from groundqa.errors import InputError
from groundqa.files.text import stream_lines
from groundqa.ticks.layout import CLOUD_FIELDS
from groundqa.ticks.plain import to_plain

MAX_LINES = 20_000
MAX_FILE_CHARS = 512 << 20
MAX_WAYPOINTS = 100
_MAX_MAGNITUDE = 1e12

T = TypeVar("T")
Xy = tuple[float, float]


class RobotPose(NamedTuple):
    position: tuple[float, float, float]
    quaternion_xyzw: tuple[float, float, float, float]

    @property
    def xy(self) -> Xy:
        return self.position[:2]

    @property
    def yaw_rad(self) -> float:
        x, y, z, w = self.quaternion_xyzw
        return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


@dataclass(frozen=True)
class Output:
    json_text: str  # parsed, a long log's outputs would take many times the memory
    kind: str
    summary: str
    rationale: str = ""
    waypoints: tuple[Xy, ...] = ()
    box: tuple[float, ...] | None = None  # centre x, y, z, then length, width, heading

    @property
    def raw(self) -> Any:
        return json.loads(self.json_text)

    def answers(self, question_type: str) -> bool:
        """During a count or a search, a path is a move to a better view and no answer."""
        return self.kind != "waypoint_path" or question_type == "instruction_following"


@dataclass(frozen=True)
class Tick:
    id: int | None
    time_s: float | None
    question_text: str
    question_type: str
    pose: RobotPose | None
    system_prompt: str
    user_text: str
    output: Output | None
    inference_ms: float | None
    evidence: tuple[str, ...]
    scene: str
    image_path: str
    cloud_paths: dict[str, str]
    stamps_s: dict[str, float]
    error: str
    problems: dict[str, str]
    lost_before: int

    @property
    def label(self) -> str:
        return "?" if self.id is None else str(self.id)


def number(value: Any) -> float | None:
    """A finite number of a size that can be drawn, or None."""
    if isinstance(value, bool):
        return None
    try:
        return float(value) if abs(float(value)) < _MAX_MAGNITUDE else None
    except (TypeError, ValueError, OverflowError):
        return None


def text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _numbers(source: Any, keys: str) -> Any:
    values = tuple(number(mapping(source).get(key)) for key in keys)
    return None if None in values else values


def _whole(value: Any) -> int | None:
    if type(value) is int:
        return value
    return None if (parsed := number(value)) is None else int(parsed)


def _pose(source: Any) -> RobotPose | None:
    if (position := _numbers(mapping(source).get("position"), "xyz")) is None:
        return None
    return RobotPose(position, _numbers(source.get("orientation"), "xyzw") or (0, 0, 0, 1))


def parse_output(value: Any) -> Output | None:
    if value is None:
        return None
    raw = to_plain(value, lambda _: None)
    fields, kept = mapping(raw), json.dumps(raw)
    kind, rationale = text(fields.get("kind")) or "unknown", text(fields.get("rationale"))
    if kind == "numerical":
        # 3, 3.0 and "3" are one answer.
        value = number(fields.get("value"))
        count = str(int(value)) if value is not None and value.is_integer() else None
        return Output(kept, kind, count or text(fields.get("value")) or "?", rationale)
    if kind == "object_reference":
        center, size = _numbers(fields.get("center"), "xyz"), _numbers(fields.get("size"), "xy")
        place = f" at {_point(center)}" if center else ""
        box = (*center, *size, number(fields.get("heading")) or 0.0) if center and size else None
        return Output(kept, kind, (text(fields.get("label")) or "box") + place, rationale, box=box)
    if kind == "waypoint_path":
        given = fields["waypoints"] if isinstance(fields.get("waypoints"), list) else []
        points = [point for item in given if (point := _numbers(item, "xy"))]
        if not points:
            return Output(kept, kind, "no usable waypoint", rationale)
        via = f" via {len(points) - 1}" if len(points) > 1 else ""
        shown = (*points[:-1][: MAX_WAYPOINTS - 1], points[-1])
        return Output(kept, kind, f"go to {_point(points[-1])}{via}", rationale, shown)
    return Output(kept, kind, text(raw), rationale)


def _point(values: tuple[float, ...]) -> str:
    return f"({', '.join(f'{value:z.2f}' for value in values)})"


def _scene_text(scene: Any) -> str:
    """A line for each object or viewpoint, so that a change touches few lines."""
    if not isinstance(scene, dict):
        return text(scene)
    lines = []
    for key, value in scene.items():
        if isinstance(value, list):
            lines += [f"{key}:", *(f"  {text(item)}" for item in value)]
        else:
            lines.append(f"{key}: {text(value)}")
    return "\n".join(lines)


def parse_tick(row: dict[str, Any]) -> Tick:
    if not row.keys() & {"tick_id", "tick_time", "output"}:
        raise ValueError
    evidence = row.get("evidence") or []
    notes = evidence if isinstance(evidence, list) else [evidence]
    clouds, stamps = mapping(row.get("pointclouds")), mapping(row.get("stamps"))
    return Tick(
        id=_whole(row.get("tick_id")),
        time_s=number(row.get("tick_time")),
        question_text=text(row.get("question_text")),
        question_type=text(row.get("question_type")),
        pose=_pose(row.get("pose")),
        # Every tick repeats the system prompt and all earlier notes; interning keeps one copy.
        system_prompt=sys.intern(text(row.get("system_prompt"))),
        user_text=text(row.get("user_text")),
        output=parse_output(row.get("output")),
        inference_ms=number(row.get("inference_ms")),
        evidence=tuple(sys.intern(text(note)) for note in notes),
        scene=_scene_text(row.get("scene")),
        image_path=text(row.get("image_path")),
        cloud_paths={name: text(clouds[name]) for name in CLOUD_FIELDS if clouds.get(name)},
        stamps_s={
            name: stamp
            for name in ("image", "pose", *CLOUD_FIELDS)
            if (stamp := number(stamps.get(name))) is not None
        },
        error=text(row.get("error")),
        problems={part: text(cause) for part, cause in mapping(row.get("problems")).items()},
        lost_before=_whole(row.get("lost_ticks")) or 0,
    )


def some(noun: str, items: Sequence[object]) -> str:
    """`tick 4`, or `12 ticks (4, 5, 6, ...)`."""
    if len(items) == 1:
        return f"{noun} {items[0]}"
    more = ", ..." if len(items) > 3 else ""
    return f"{len(items):,} {noun}s ({', '.join(map(str, items[:3]))}{more})"


def read_rows(path: Path, parse: Callable[[dict[str, Any]], T], notes: list[str]) -> Iterator[T]:
    """Yield what `parse` makes of each object; it raises ValueError for one that is no use."""
    skipped: list[int] = []
    non_finite: dict[int, None] = {}
    number = chars = 0

    def note_non_finite(_: str) -> None:
        non_finite[number] = None

    try:
        for count, (number, line) in enumerate(stream_lines(path, "replace"), 1):
            chars += len(line)
            if count > MAX_LINES or chars > MAX_FILE_CHARS:
                notes.append(
                    f"{path.name} is over the limit of {MAX_LINES:,} lines or "
                    f"{MAX_FILE_CHARS >> 20} MiB: it was read up to line {number - 1:,}"
                )
                break
            try:
                # A power cut can leave a run of zero bytes before the next record.
                row = json.loads(line.strip("\0"), parse_constant=note_non_finite)
                if not isinstance(row, dict):
                    raise ValueError
                yield parse(row)
            except (ValueError, RecursionError):
                skipped.append(number)
    except InputError as error:
        notes.append(f"reading stopped: {str(error).replace(str(path), path.name)}")
    if skipped:
        notes.append(f"{path.name}: skipped {some('line', skipped)}: cut off, or not a record")
    if non_finite:
        lines = some("line", list(non_finite))
        notes.append(f"{path.name}: NaN or Infinity on {lines} is shown as missing")
