"""A reviewer's answers: JSONL of {scene, question, answer}, which a filled-in review file is."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from groundqa.challenge.questions import Question
from groundqa.challenge.records import QuestionText, Record, SceneName, normalised, same_spelling
from groundqa.challenge.truth import refuse_newer_format
from groundqa.errors import InputError, describe_invalid
from groundqa.text_files import read_jsonl


class _Line(Record):
    scene: SceneName | None = None
    question: QuestionText
    answer: Any
    note: str | None = None


@dataclass(frozen=True)
class Override:
    scene: str | None
    question: str
    answer: Any  # as written; it is checked against the scene later
    note: str | None
    place: str
    row: dict[str, Any]

    def questions_among(self, questions: list[Question]) -> list[Question]:
        words = normalised(self.question)
        alike = [
            question
            for question in questions
            if normalised(question.text) == words
            and (not self.scene or same_spelling(self.scene, question.scene))
        ]
        return [question for question in alike if question.text == self.question] or alike


def read_overrides(path: Path) -> Iterator[Override]:
    """The lines that have been given an answer."""
    for number, row in read_jsonl(path):
        place = f"{path}:{number}"
        refuse_newer_format(row, place)
        try:
            line = _Line.model_validate(row)
        except ValidationError as error:
            raise InputError(
                f"{place}: {describe_invalid(error)}; a line has a scene, a question and an answer"
            ) from None
        if line.answer not in (None, ""):
            yield Override(line.scene, line.question, line.answer, line.note, place, row)


def load_overrides(
    path: Path, questions: list[Question]
) -> tuple[dict[Question, Override], list[str]]:
    """The answers by question, and a warning for each line that is about none of the questions."""
    overrides: dict[Question, Override] = {}
    warnings = []
    for override in read_overrides(path):
        matching = override.questions_among(questions)
        if not matching:
            warnings.append(f"{override.place}: skipped: the questions have no such scene and text")
        elif len(matching) > 1:
            raise InputError(f'{override.place}: several questions have this text; add its "scene"')
        elif (first := overrides.setdefault(matching[0], override)).answer != override.answer:
            raise InputError(f"{override.place}: {first.place} gives another answer; keep one")
    return overrides, warnings
