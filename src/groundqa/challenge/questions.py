"""The challenge's `questions.json`: a list of scenes, each with its questions by type."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from groundqa.challenge.records import (
    SCOREABLE_TYPES,
    QuestionText,
    QuestionType,
    Record,
    SceneName,
)
from groundqa.errors import InputError
from groundqa.files.text import read_json

_LAYOUT = '{"scene": NAME, "questions": {"numerical": [...], "object_reference": [...]}}'


class _ByType(Record):
    model_config = ConfigDict(extra="forbid")  # a misspelt type would lose its questions

    numerical: list[QuestionText] | None = None
    object_reference: list[QuestionText] | None = None
    instruction_following: list[str] | None = None


class _SceneQuestions(Record):
    scene: Annotated[SceneName, Field(pattern=r"[^\W_]")]
    questions: _ByType


@dataclass(frozen=True)
class ChallengeQuestion:
    scene: str
    type: QuestionType
    text: str


@dataclass(frozen=True)
class QuestionList:
    scoreable: list[ChallengeQuestion]  # in order, each once
    instructions: int


def load_questions(path: Path) -> QuestionList:
    document = read_json(path)
    questions: dict[tuple[str, str], ChallengeQuestion] = {}
    instructions = 0
    for position, raw in enumerate(document if isinstance(document, list) else [document], 1):
        entry = _SceneQuestions.parse(raw, f"{path}: entry {position}", f"an entry is {_LAYOUT}")
        instructions += len(entry.questions.instruction_following or [])
        for question_type in SCOREABLE_TYPES:
            for text in getattr(entry.questions, question_type) or []:
                question = ChallengeQuestion(entry.scene.strip(), question_type, text)
                questions.setdefault((question.scene, text.strip()), question)
    if not questions:
        raise InputError(f"{path} has no numerical or object_reference question; add one")
    return QuestionList(list(questions.values()), instructions)
