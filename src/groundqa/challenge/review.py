"""The review file: one line for each question that a person has to answer, and its picture."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundqa.challenge.overrides import Override, read_overrides
from groundqa.challenge.picture import draw_review_picture
from groundqa.challenge.questions import Question
from groundqa.challenge.scene import Scene
from groundqa.challenge.solver.solve import Solution
from groundqa.challenge.truth import FORMAT_VERSION
from groundqa.durable import write_bytes, write_text

_PICTURE_NAME = re.compile(r"[0-9a-f]{12}\.png")


@dataclass(frozen=True)
class OpenQuestion:
    question: Question
    scene: Scene
    solution: Solution


def write_rows(path: Path, rows: list[dict[str, Any]]) -> None:
    """JSONL with the keys in the order given, so that a line begins with what people look for."""
    write_text(path, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows))


def review_path_for(truth_path: Path) -> Path:
    return truth_path.with_name(f"{truth_path.stem}.review.jsonl")


def answers_in_review(path: Path) -> list[Override]:
    return list(read_overrides(path)) if path.exists() else []


def _row(entry: OpenQuestion, picture: str) -> dict[str, Any]:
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


def write_review(path: Path, entries: list[OpenQuestion], answered: list[Override]) -> None:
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
