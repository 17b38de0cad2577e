"""What a session says about its questions: its settings, and their final answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from groundqa.errors import InputError
from groundqa.files.text import read_json
from groundqa.ticks.layout import FORMAT_VERSION, PREDICTIONS_FILE, SESSION_FILE, slugify
from groundqa.ticks.masking import Masker
from groundqa.ticks.plain import to_plain
from groundqa.ticks.records import Output, mapping, number, parse_output, read_rows, text

MAX_SESSION_BYTES = 1 << 20


@dataclass(frozen=True)
class Submission:
    question: str
    output: Output | None
    question_dir: str
    scene: str


@dataclass(frozen=True)
class Session:
    folder: Path
    description: dict[str, Any]  # session.json with its secrets masked; empty if it is missing
    predictions: list[Submission]
    notes: list[str]

    def _setting(self, *keys: str) -> str:
        config = mapping(self.description.get("config"))
        values = (source.get(key) for source in (self.description, config) for key in keys)
        return next((value for value in values if value and isinstance(value, str)), "")

    @property
    def is_present(self) -> bool:
        """False for a question's folder that was copied without its session's files."""
        return bool(self.description or self.predictions)

    @property
    def scene(self) -> str:
        return self._setting("scene", "scene_name")

    @property
    def tick_hz(self) -> float | None:
        rate = number(self.description.get("tick_hz"))
        return rate if rate and rate > 0 else None

    @property
    def facts(self) -> list[str]:
        """What tells this session from another, for a heading."""
        rate = f"{self.tick_hz:g} Hz" if self.tick_hz else ""
        facts = (self._setting("responder"), self._setting("model"), self.scene, rate)
        return [fact[:100] for fact in (self.folder.name, *facts) if fact]

    @cached_property
    def questions_by_slug(self) -> dict[str, set[str]]:
        by_slug: dict[str, set[str]] = {}
        for line in self.predictions:
            by_slug.setdefault(slugify(line.question), set()).add(line.question)
        return by_slug

    def prediction_for(
        self, question: str, name: str, namesakes: Sequence[str], notes: list[str]
    ) -> Submission | None:
        """The final answer of folder `name`, among the `namesakes` that have the same question."""
        lines = [line for line in self.predictions if line.question.strip() == question.strip()]
        if named := [line for line in lines if line.question_dir == name]:
            return named[-1]
        unnamed = [line for line in lines if not line.question_dir]
        if not unnamed:
            return None
        # Our logger names the folder from a question's second asking on.
        if len(namesakes) == 1 or "format_version" in self.description:
            return unnamed[-1] if name == namesakes[0] else None
        if len(unnamed) == len(namesakes):
            return unnamed[namesakes.index(name)]
        notes.append(
            f"this question was asked {len(namesakes)} times, and {PREDICTIONS_FILE} does not "
            "say which of them it answers"
        )
        return None


def _parse_prediction(row: dict[str, Any]) -> Submission:
    if not isinstance(row.get("question"), str) or "prediction" not in row:
        raise ValueError
    output = parse_output(row["prediction"])
    return Submission(
        row["question"], output, text(row.get("question_dir")), text(row.get("scene"))
    )


def _read_description(path: Path, notes: list[str]) -> dict[str, Any]:
    if not path.is_file():
        notes.append(f"{SESSION_FILE} is missing: the responder and its settings are unknown")
        return {}
    try:
        description = mapping(read_json(path, MAX_SESSION_BYTES))
    except InputError as error:
        notes.append(f"the settings are unknown: {str(error).replace(str(path), path.name)}")
        return {}
    version = description.get("format_version", FORMAT_VERSION)
    if (parsed := number(version)) is None or parsed > FORMAT_VERSION:
        raise InputError(
            f"{path.parent.name}/{path.name} has format version {version!r:.40} and this release "
            f"reads up to {FORMAT_VERSION}; upgrade groundqa"
        )
    # Logs from other writers hold their keys in the clear, and reports get passed around.
    return mapping(Masker().mask(to_plain(description, lambda _: None)))


def read_session(folder: Path) -> Session:
    notes: list[str] = []
    description = _read_description(folder / SESSION_FILE, notes)
    path = folder / PREDICTIONS_FILE
    predictions = list(read_rows(path, _parse_prediction, notes)) if path.is_file() else []
    return Session(folder, description, predictions, notes)
