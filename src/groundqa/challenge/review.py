"""The review file of open questions, and the answers that a person writes into it."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundqa.challenge.picture import draw_review_picture
from groundqa.challenge.questions import ChallengeQuestion
from groundqa.challenge.records import QuestionText, Record, SceneName, normalised, same_spelling
from groundqa.challenge.scene import ChallengeScene
from groundqa.challenge.solver.solve import Solution
from groundqa.challenge.truth import FORMAT_VERSION, refuse_newer_format
from groundqa.errors import InputError
from groundqa.files.durable import write_bytes, write_text
from groundqa.files.text import read_jsonl

_PICTURE_NAME = re.compile(r"[0-9a-f]{12}\.png")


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

    def questions_among(self, questions: list[ChallengeQuestion]) -> list[ChallengeQuestion]:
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
        line = _Line.parse(row, place, "a line has a scene, a question and an answer")
        if line.answer not in (None, ""):
            yield Override(line.scene, line.question, line.answer, line.note, place, row)


def load_overrides(
    path: Path, questions: list[ChallengeQuestion]
) -> tuple[dict[ChallengeQuestion, Override], list[str]]:
    """The answers by question, and a warning for each line that is about none of the questions."""
    overrides: dict[ChallengeQuestion, Override] = {}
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


@dataclass(frozen=True)
class Attempt:
    """A question and what was made of it. It is open if the solution has no answer."""

    question: ChallengeQuestion
    scene: ChallengeScene
    solution: Solution


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """JSONL with the keys in the order given, so that a line begins with what people look for."""
    write_text(path, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows))


def _row(entry: Attempt, picture: str) -> dict[str, Any]:
    return {
        "scene": entry.question.scene,
        "type": entry.question.type,
        "question": entry.question.text,
        "answer": None,
        "reason": entry.solution.explanation,
        "picture": picture,
        "candidates": [
            {
                "object_id": item.id,
                "label": item.label,
                "center": [round(value, 2) for value in item.box.center],
                "fit": round(fit.degree, 2),
                "notes": [*fit.evidence, *fit.doubts],
            }
            for item, fit in entry.solution.candidates.items()
        ],
        "format_version": FORMAT_VERSION,
    }


def write_review(path: Path, entries: list[Attempt], answered: list[Override]) -> None:
    """Lines that someone has answered in this file are their work, and stay as they are."""
    folder = path.with_suffix("")
    rows = [override.row for override in answered]
    questions = [entry.question for entry in entries]
    done = {question for override in answered for question in override.questions_among(questions)}
    for entry in entries:
        if entry.question not in done:
            key = json.dumps([entry.question.scene, entry.question.text]).encode()
            name = f"{hashlib.sha256(key).hexdigest()[:12]}.png"
            caption = f"{entry.question.scene}: {entry.question.text}"
            write_bytes(folder / name, draw_review_picture(entry.scene, caption, entry.solution))
            rows.append(_row(entry, f"{folder.name}/{name}"))
    write_rows(path, rows)
    in_use = [row.get("picture") for row in rows]
    for picture in folder.glob("*.png"):
        if _PICTURE_NAME.fullmatch(picture.name) and f"{folder.name}/{picture.name}" not in in_use:
            picture.unlink()
