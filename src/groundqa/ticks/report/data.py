"""Everything that a question's page plays back, packed to fit one file of bounded size."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from groundqa.ticks.marks import TickMark
from groundqa.ticks.reader import QuestionLog
from groundqa.ticks.records import Output, Tick, some
from groundqa.ticks.replay.comparison import ReplayedQuestion
from groundqa.ticks.report.camera import FrameShrinker
from groundqa.ticks.report.overhead import OverheadPainter, read_clouds
from groundqa.ticks.report.text import Edit, encode_texts, page_bytes

PAGE_BYTES = 45_000_000
MAX_PICTURES = 2_400
_TEXT_BYTES = 20_000_000
_MIN_BYTES_PER_TEXT = 2_000_000
_MIN_PICTURE_BYTES = 8_000_000
_CAMERA_SHARE = 0.8
_BASE64_YIELD = 0.74

_TEXTS: dict[str, Callable[[Tick], str]] = {
    "system_prompt": lambda tick: tick.system_prompt,
    "user_text": lambda tick: tick.user_text,
    "output": lambda tick: _as_json(tick.output),
    "evidence": lambda tick: "\n".join(tick.evidence),
    "scene": lambda tick: tick.scene,
}


def clip(text: str, max_chars: int = 300) -> str:
    return text if len(text) <= max_chars else f"{text[: max_chars - 1]}…"


def _rounded(values: Sequence[float]) -> list[float]:
    return [round(value, 3) for value in values]


def _output_data(output: Output | None) -> dict[str, Any]:
    if output is None:
        return {}
    return {
        "kind": clip(output.kind, 30),
        "summary": clip(output.summary, 100),
        "rationale": clip(output.rationale),
        "waypoints": [_rounded(point) for point in output.waypoints],
        "box": output.box and _rounded(output.box),
    }


def _tick_data(tick: Tick, marks: list[TickMark]) -> dict[str, Any]:
    return {
        "id": clip(tick.label, 24),
        "time": tick.time_s,
        "ms": tick.inference_ms,
        "pose": tick.pose and _rounded([*tick.pose.xy, tick.pose.yaw_rad]),
        "marks": [[mark.kind, clip(mark.text, 500)] for mark in marks],
        **_output_data(tick.output),
    }


def _add_replay(ticks: list[dict[str, Any]], replayed: ReplayedQuestion) -> None:
    for data, tick in zip(ticks, replayed.ticks, strict=True):
        data["replay"] = {"ms": tick.latency_ms, **_output_data(tick.output)}
        if tick.differs:
            data["marks"].append(["differs", "the replay differs"])
        if tick.error:
            data["marks"].append(["unreplayed", clip(f"not replayed: {tick.error}", 500)])


def _as_json(output: Output | None) -> str:
    return json.dumps(output.raw, indent=2, ensure_ascii=False) if output else ""


def _thinned(indexes: list[int], what: str, notes: list[str]) -> list[int]:
    step = max(math.ceil(len(indexes) / MAX_PICTURES), 1)
    if step > 1:
        notes.append(f"one {what} in {step} is shown, to keep this page small")
    return indexes[::step]


def _camera(question: QuestionLog, budget_bytes: int, notes: list[str]) -> dict[str, Any]:
    ticks = question.ticks
    paths = {i: path for i, tick in enumerate(ticks) if (path := question.file(tick.image_path))}
    shown = _thinned(list(paths), "image", notes)
    shrinker = FrameShrinker(budget_bytes // max(len(shown), 1))
    urls = {path: shrinker.url_of(path) for path in dict.fromkeys(paths[i] for i in shown)}
    if damaged := [ticks[i].label for i in shown if urls[paths[i]] is None]:
        notes.append(f"{some('tick', damaged)}: the image is damaged or too large")
    pictures = list(dict.fromkeys(filter(None, urls.values())))
    positions = {url: position for position, url in enumerate(pictures)}
    by_tick = {i: positions.get(urls[paths[i]] or "") for i in shown}
    return {
        "pictures": pictures,
        "of_tick": _held(len(ticks), list(paths), by_tick),
        "reduced": shrinker.shrank,
    }


def _overhead(question: QuestionLog, budget_bytes: int, notes: list[str]) -> dict[str, Any]:
    ticks = question.ticks
    with_clouds = [i for i, tick in enumerate(ticks) if tick.cloud_paths]
    shown = _thinned(with_clouds, "bird's-eye view", notes)
    samples = [read_clouds(question, ticks[i]) for i in shown[:: len(shown) // 8 + 1]]
    painter = OverheadPainter(
        samples, [tick.pose.xy for tick in ticks if tick.pose], budget_bytes // max(len(shown), 1)
    )
    pictures: list[dict[str, Any]] = []
    by_tick: dict[int, int | None] = {}
    damaged = []
    for index in shown:
        clouds = read_clouds(question, ticks[index])
        damaged += [ticks[index].label] * clouds.damaged
        picture = painter.paint(clouds)
        if picture and [picture] != pictures[-1:]:
            pictures.append(picture)
        by_tick[index] = len(pictures) - 1 if picture else None
    if damaged:
        notes.append(f"{some('tick', damaged)}: a point cloud is damaged")
    return {
        "pictures": pictures,
        "of_tick": _held(len(ticks), with_clouds, by_tick),
        "reach_m": painter.reach_m,
        "top_cost": painter.top_cost,
    }


def _held(count: int, recorded: list[int], shown: dict[int, int | None]) -> list[Any]:
    """For each tick, [picture, the tick it is from]. One that was thinned out has the last."""
    of_tick: list[Any] = [None] * count
    latest = None
    for index in recorded:
        if index in shown:
            latest = None if shown[index] is None else [shown[index], index]
        of_tick[index] = latest
    return of_tick


def _texts(
    ticks: list[Tick], replayed: ReplayedQuestion | None, notes: list[str]
) -> dict[str, list[list[Edit]]]:
    columns = {name: map(text_of, ticks) for name, text_of in _TEXTS.items()}
    if replayed:
        columns["replay"] = map(_as_json, (tick.output for tick in replayed.ticks))
    texts = {}
    spare_bytes = _TEXT_BYTES - len(columns) * _MIN_BYTES_PER_TEXT
    for name, column in columns.items():
        spare_bytes += _MIN_BYTES_PER_TEXT
        texts[name], cut = encode_texts(list(column), spare_bytes)
        spare_bytes -= page_bytes(texts[name])
        if cut:
            where = some("tick", [ticks[index].label for index in cut])
            whole = "the replay's folder" if name == "replay" else "ticks.jsonl"
            notes.append(f"{where}: {name} is cut short here; {whole} has it whole")
    return texts


def playback_data(
    question: QuestionLog, replayed: ReplayedQuestion | None, notes: list[str]
) -> dict[str, Any]:
    """Text is served first, and pictures share the room that is left. Adds to `notes`."""
    ticks = question.ticks
    shown = [_tick_data(*pair) for pair in zip(ticks, question.marks, strict=True)]
    if replayed:
        _add_replay(shown, replayed)
    data = {
        "tick_hz": question.session.tick_hz,
        "ticks": shown,
        "texts": _texts(ticks, replayed, notes),
    }
    room_bytes = max(PAGE_BYTES - page_bytes(data), _MIN_PICTURE_BYTES) * _BASE64_YIELD
    return data | {
        "camera": _camera(question, int(room_bytes * _CAMERA_SHARE), notes),
        "overhead": _overhead(question, int(room_bytes * (1 - _CAMERA_SHARE)), notes),
    }
