"""Inspect and LLaVA: a JSON index beside a folder of images."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

from groundqa.dataset.cases import Case, Point
from groundqa.dataset.exports.selection import Copies, File, Selection, SpooledCases, answer_letter
from groundqa.dataset.prompts import question_with_notes
from groundqa.files.durable import json_line


def inspect_files(
    selection: Selection, cases: SpooledCases, index: str, image_folder: str
) -> Iterator[File]:
    copies = Copies(selection.root, image_folder)
    with TemporaryFile() as rows:
        for case in cases:
            masks = [case.answer.mask] if isinstance(case.answer, Point) else []
            yield from copies.add([*case.images, *masks])
            rows.write(json_line(_sample(selection, case, copies)))
        rows.seek(0)
        yield index, rows


def _sample(selection: Selection, case: Case, copies: Copies) -> dict[str, Any]:
    # Inspect's own solver adds the choices and the instruction to pick one.
    text = question_with_notes(case) if case.choices else selection.prompt(case)
    content = [{"type": "image", "image": copies[image]} for image in case.images]
    metadata = {"family": case.family, "image": copies[case.image], "answer_type": case.answer.type}
    if isinstance(case.answer, Point):
        metadata |= {"mask": copies[case.answer.mask], "points": selection.points}
    return {
        "id": case.id,
        "input": [{"role": "user", "content": [*content, {"type": "text", "text": text}]}],
        "choices": case.choices or None,
        "target": answer_letter(case) if case.choices else selection.expected_reply(case),
        "metadata": metadata,
    }


def llava_files(
    selection: Selection, cases: SpooledCases, index: str, image_folder: str
) -> Iterator[File]:
    copies = Copies(selection.root, image_folder)
    # `datasets` needs one type in a column, and the original LLaVA reads only a string.
    as_lists = any(case.images[1:] for case in cases)
    with TemporaryFile() as rows:
        for position, case in enumerate(cases):
            yield from copies.add(case.images)
            images = [copies[image] for image in case.images]
            row = {
                "id": case.id,
                "image": images if as_lists else images[0],
                "conversations": _turns(selection, case),
            }
            rows.write((b"," if position else b"[") + json_line(row))
        rows.write(b"]\n")
        rows.seek(0)
        yield index, rows


def _turns(selection: Selection, case: Case) -> list[dict[str, str]]:
    texts = selection.prompt(case), selection.expected_reply(case)
    # LLaVA takes every "<image>" for a picture, wherever it stands.
    asked, answer = (text.replace("<image>", "<image >") for text in texts)
    return [
        {"from": "human", "value": "<image>\n" * len(case.images) + asked},
        {"from": "gpt", "value": answer},
    ]
