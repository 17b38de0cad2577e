"""Reading ground-truth JSONL, ours or VLA-3D's, and finding a question in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from groundqa.challenge.records import (
    SCOREABLE_TYPES,
    Keyword,
    QuestionText,
    QuestionType,
    Record,
    SceneName,
    WholeNumber,
    normalised,
    refuse_too_many_lines,
    spelling,
)
from groundqa.challenge.scene import MAX_OBJECTS, OBJECT_LIST, SceneObject, parse_object
from groundqa.errors import InputError
from groundqa.files.text import read_jsonl

FORMAT_VERSION = 1

_LAYOUT = "a line of truth has a scene, type, question, answer and object_list"
_COUNT: TypeAdapter[int] = TypeAdapter(Annotated[WholeNumber, Field(ge=0)])


class _ObjectAnswer(Record):
    object_id: WholeNumber
    label: str | None = None


class _Line(Record):
    type: Keyword
    question: QuestionText
    scene: SceneName | None = None
    answer: Any = None
    object_list: list[str] | None = Field(default=None, max_length=MAX_OBJECTS)
    explanation: str | None = None
    scoreable_questions: WholeNumber | None = None


@dataclass(frozen=True)
class TruthEntry:
    scene: str  # empty if the file names none
    question: str
    answer: int | SceneObject
    explanation: str = ""

    @property
    def type(self) -> QuestionType:
        return "numerical" if isinstance(self.answer, int) else "object_reference"


@dataclass
class Truth:
    entries: list[TruthEntry]
    warnings: list[str]
    scoreable_questions: int | None  # in the list it was made from, if known

    def __post_init__(self) -> None:
        self._by_words: dict[str, list[TruthEntry]] = defaultdict(list)
        self._by_scene: dict[tuple[str, str], list[TruthEntry]] = defaultdict(list)
        for entry in self.entries:
            self._by_words[words := normalised(entry.question)].append(entry)
            self._by_scene[spelling(entry.scene), words].append(entry)

    def candidates(self, question: str, scene: str | None = None) -> list[TruthEntry]:
        """Entries with this exact text, or failing that its words; within the scene, if known."""
        words = normalised(question)
        alike = self._by_words.get(words, [])
        if scene:
            alike = self._by_scene.get((spelling(scene), words)) or self._by_scene.get(
                ("", words), []
            )
        return [entry for entry in alike if entry.question.strip() == question.strip()] or alike


def refuse_newer_format(row: dict[str, Any], place: str) -> None:
    given = row.get("format_version", FORMAT_VERSION)
    try:
        version = _COUNT.validate_python(given)  # a spreadsheet gives back 1.0 or "1"
    except ValidationError:
        raise InputError(f"{place}: format_version {given!r:.40} must be a whole number") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{place}: format_version is {version} and this release reads up to "
            f"{FORMAT_VERSION}; upgrade groundqa"
        )


def parse_answer(
    question_type: str, answer: Any, objects: Sequence[SceneObject]
) -> int | SceneObject:
    """A count, or the object that an answer names. Raises ValueError with a message if neither."""
    try:
        if question_type == "numerical":
            return _COUNT.validate_python(answer)
        target = _ObjectAnswer.model_validate(
            answer if isinstance(answer, dict) else {"object_id": answer}
        )
    except ValidationError:
        wanted = "a count" if question_type == "numerical" else '{"object_id": N}'
        raise ValueError(f"the answer {answer!r:.60} is not {wanted}") from None
    for candidate in reversed(objects):
        if candidate.id == target.object_id:
            return candidate
    raise ValueError(f"object {target.object_id} is not in the scene's object list")


@lru_cache(maxsize=32)  # a truth file repeats its scene's list on every line
def _objects_in(object_list: tuple[str, ...]) -> list[SceneObject]:
    objects = []
    for position, text in enumerate(object_list, 1):
        try:
            objects += [parse_object(text)] if text.strip() else []
        except ValueError as error:
            raise ValueError(f"object_list item {position}: {error}") from None
    if not objects:
        raise ValueError(
            "it has no object_list, which gives the true box; add the lines of the scene's "
            f"{OBJECT_LIST} to it"
        )
    return objects


def _entry(line: _Line) -> TruthEntry:
    if line.type not in SCOREABLE_TYPES:
        raise ValueError(f"questions of type {line.type!r:.40} cannot be scored offline")
    objects = _objects_in(tuple(line.object_list or ())) if line.type == "object_reference" else []
    answer = parse_answer(line.type, line.answer, objects)
    return TruthEntry((line.scene or "").strip(), line.question, answer, line.explanation or "")


def load_truth(path: Path) -> Truth:
    """A damaged file is refused. A sound line that cannot be scored is skipped with a warning."""
    entries: dict[tuple[str, str], TruthEntry] = {}
    warnings: list[str] = []
    list_sizes = set()
    for number, row in read_jsonl(path):
        place = f"{path}:{number}"
        refuse_too_many_lines(len(entries) + len(warnings), place)
        refuse_newer_format(row, place)
        line = _Line.parse(row, place, _LAYOUT)
        try:
            entry = _entry(line)
        except ValueError as error:
            warnings.append(f"{place}: skipped: {error}")
            continue
        key = normalised(entry.scene), entry.question.strip()
        if entries.setdefault(key, entry) is not entry:
            warnings.append(f"{place}: skipped: an earlier line has the same scene and question")
        list_sizes.add(line.scoreable_questions)
    if not entries:
        cause = warnings[0] if warnings else "write it with `groundqa challenge gt`"
        raise InputError(f"{path} has no question that can be scored; {cause}")
    # Files joined by hand no longer come from one list.
    list_size = list_sizes.pop() if len(list_sizes) == 1 else None
    known = list_size is not None and list_size >= len(entries)
    return Truth(list(entries.values()), warnings, list_size if known else None)
