"""Inspect and LLaVA: a JSON index beside a folder of images."""

from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import Any

from groundqa.dataset.cases import Case, Point
from groundqa.dataset.exports.selection import Copies, File, Selection, answer_letter, answer_text
from groundqa.dataset.prompts import letters_of, prompt_for_case
from groundqa.files.durable import json_line


def inspect_files(selection: Selection, index: str, image_folder: str) -> Iterator[File]:
    copies = Copies(selection.root, image_folder)
    with TemporaryFile() as rows:
        for case in selection.cases():
            masks = [case.answer.mask] if isinstance(case.answer, Point) else []
            yield from copies.add([*case.images, *masks])
            rows.write(json_line(_sample(selection, case, copies)))
        rows.seek(0)
        yield index, rows


def _sample(selection: Selection, case: Case, copies: Copies) -> dict[str, Any]:
    # Inspect's own solver adds the choices and the instruction to pick one.
    text = case.question if case.choices else prompt_for_case(selection.root, case)
    content = [{"type": "image", "image": copies[image]} for image in case.images]
    metadata = {"family": case.family, "image": copies[case.image], "answer_type": case.answer.type}
    if isinstance(case.answer, Point):
        metadata["mask"] = copies[case.answer.mask]
    return {
        "id": case.id,
        "input": [{"role": "user", "content": [*content, {"type": "text", "text": text}]}],
        "choices": case.choices or None,
        "target": answer_letter(case) if case.choices else answer_text(case),
        "metadata": metadata,
    }


def llava_files(selection: Selection, index: str, image_folder: str) -> Iterator[File]:
    copies = Copies(selection.root, image_folder)
    with TemporaryFile() as rows:
        for position, case in enumerate(selection.cases()):
            yield from copies.add(case.images)
            row = _conversation(selection, case, [copies[image] for image in case.images])
            rows.write((b"," if position else b"[") + json_line(row))
        rows.write(b"]\n")
        rows.seek(0)
        yield index, rows


def expected_reply(case: Case) -> str:
    """The reply that the case's prompt asks for."""
    return answer_letter(case) if letters_of(case.choices) else answer_text(case)


def _conversation(selection: Selection, case: Case, images: list[str]) -> dict[str, Any]:
    texts = prompt_for_case(selection.root, case), expected_reply(case)
    # LLaVA takes every "<image>" for a picture, wherever it stands.
    asked, answer = (text.replace("<image>", "<image >") for text in texts)
    turns = [
        {"from": "human", "value": "<image>\n" * len(images) + asked},
        {"from": "gpt", "value": answer},
    ]
    return {"id": case.id, "image": images if images[1:] else images[0], "conversations": turns}
