"""Reading a file of answers that were made elsewhere."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from groundqa.errors import InputError
from groundqa.scoring.store import Setup, file_sha256
from groundqa.text_files import read_jsonl


def predictions_setup(path: Path, *, blind: bool) -> tuple[Setup, str]:
    """The setup of an evaluation of this file, and the source that keys its default folder."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; give a JSONL file of id and answer")
    return Setup(model=path.stem, predictions=True, blind=blind), file_sha256(path)


def read_predictions(path: Path, case_ids: Iterable[str]) -> tuple[dict[str, str | None], int]:
    """Each case's predicted answer or None, and how many lines are about no such case."""
    answers: dict[str, str | None] = dict.fromkeys(case_ids)
    by_folded_id: dict[str, str] = {}
    matched = stray = 0
    for line, row in read_jsonl(path):
        case_id, answer = _prediction(row, f"{path}:{line}")
        if case_id not in answers:
            by_folded_id = by_folded_id or {known.casefold(): known for known in answers}
            case_id = by_folded_id.get(case_id.strip().casefold(), case_id)
        if case_id not in answers:
            stray += 1
            continue
        matched += 1
        if answer is None:
            continue
        earlier = answers[case_id]
        if earlier is not None and earlier.strip().casefold() != answer.strip().casefold():
            raise InputError(f"{path}:{line}: {case_id!r} has two different answers; keep one")
        answers[case_id] = sys.intern(answer)
    if stray and not matched:
        raise InputError(f"{path}: no id is one of the dataset's; check --dataset and --split")
    return answers, stray


def _prediction(row: dict[str, Any], place: str) -> tuple[str, str | None]:
    fields = {key.strip().casefold(): value for key, value in row.items()} | row
    case_id, answer = fields.get("id"), fields.get("answer", [])
    if not isinstance(case_id, str | int) or isinstance(answer, list | dict):
        raise InputError(f'{place}: expected a line such as {{"id": "case-1", "answer": "yes"}}')
    if answer is None or isinstance(answer, str):
        return str(case_id), answer and answer.encode(errors="replace").decode()
    # NaN is how pandas writes an answer that is absent.
    return str(case_id), None if answer != answer else json.dumps(answer)
