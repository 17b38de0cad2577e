"""Reading a run's `predictions.jsonl` files. A bad line costs that line, never the run."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from groundqa.challenge.boxes import MAX_COORDINATE_M, OrientedBox
from groundqa.challenge.records import (
    Keyword,
    NotBoolean,
    QuestionText,
    Record,
    SceneName,
    WholeNumber,
    refuse_too_many_lines,
)
from groundqa.errors import InputError, describe_invalid
from groundqa.files.text import parse_json, read_json, read_lines

_Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M), NotBoolean]


class _Vector(Record):
    x: _Coordinate
    y: _Coordinate
    z: _Coordinate


class _Kind(Record):
    kind: Keyword


class _Count(Record):
    value: WholeNumber


class _Reference(Record):
    label: Any = None
    center: _Vector
    size: _Vector
    heading: _Coordinate | None = None


class _Line(Record):
    question: QuestionText
    prediction: Any
    scene: SceneName | None = None


@dataclass(frozen=True)
class ScoredOutput:
    """The part of a responder's output that is scored."""

    kind: str
    answer: int | OrientedBox | None = None  # None for a path, which is a move and no answer
    label: str = ""


@dataclass(frozen=True)
class Prediction:
    question: str
    output: ScoredOutput
    scene: str | None  # as the line or the log states it
    path: Path
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


def parse_output(output: Any) -> ScoredOutput:
    """Raises ValueError, with a message for the user, if this is not a responder's output."""
    try:
        kind = _Kind.model_validate(output).kind
        if kind == "numerical":
            return ScoredOutput(kind, _Count.model_validate(output).value)
        if kind == "object_reference":
            reference = _Reference.model_validate(output)
            center, size = ((v.x, v.y, v.z) for v in (reference.center, reference.size))
            label = reference.label if isinstance(reference.label, str) else ""
            return ScoredOutput(kind, OrientedBox(center, size, reference.heading or 0.0), label)
    except ValidationError as error:
        raise ValueError(describe_invalid(error)) from None
    if kind != "waypoint_path":
        raise ValueError(f"kind is {kind!r:.40}, not numerical, object_reference or waypoint_path")
    return ScoredOutput(kind)


def _scene_of_log(folder: Path) -> str | None:
    """The scene that a log's `session.json` names in its `config`, if it does."""
    try:
        config = read_json(folder / "session.json")["config"]
        scene = config.get("scene") or config.get("scene_name")
    except (InputError, AttributeError, KeyError, TypeError):
        return None  # logs without a usable session.json are valid
    return scene if isinstance(scene, str) else None


def _files_under(root: Path, warnings: list[str]) -> Iterator[Path]:
    """In name order, which for log folders is the order in which they were written."""
    found_a_log = False
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {"images", "pointclouds"})
        files = sorted(name for name in names if name.lower() == "predictions.jsonl")
        if not files and "session.json" in names:
            warnings.append(f"{folder}: this log has no predictions.jsonl: it answered nothing")
        found_a_log = found_a_log or bool(files) or "session.json" in names
        yield from (Path(folder, name) for name in files)
    if not found_a_log:
        raise InputError(f"{root} holds no predictions.jsonl; give a log folder or the file itself")


def _parse_line(text: str, path: Path, number: int, log_scene: str | None) -> Prediction:
    line = _Line.parse(parse_json(text, path, number), f"{path}:{number}")
    try:
        output = parse_output(line.prediction)
    except ValueError as error:
        raise InputError(f"{path}:{number}: in prediction, {error}") from None
    return Prediction(line.question, output, line.scene or log_scene, path, number)


def load_predictions(paths: Iterable[Path]) -> tuple[list[Prediction], list[str]]:
    """The predictions and warnings of files, and of folders with logs, in order and each once."""
    predictions: list[Prediction] = []
    warnings: list[str] = []
    files: dict[Path, Path] = {}
    for path in paths:
        for file in _files_under(path, warnings) if path.is_dir() else [path]:
            files.setdefault(Path(os.path.realpath(file)), file)
    bad_lines: list[str] = []
    for file in files.values():
        log_scene = _scene_of_log(file.parent)
        for number, text in read_lines(file):
            refuse_too_many_lines(len(predictions) + len(bad_lines), f"{file}:{number}")
            try:
                predictions.append(_parse_line(text, file, number, log_scene))
            except InputError as error:
                bad_lines.append(str(error))
    if bad_lines and not predictions:
        raise InputError(f'{bad_lines[0]}; write one {{"question", "prediction"}} object per line')
    return predictions, warnings + [f"{cause}; the line is skipped" for cause in bad_lines]
