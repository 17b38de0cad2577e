"""A frame's public rows, each as the JSON text that `durable.json_line` would give.

They are spelled out because a general encoder is slow on many small rows, and closing a run is the
one step that slots cannot share.
"""

from collections.abc import Iterable
from json.encoder import encode_basestring_ascii as quoted

from groundqa.dataset import layout
from groundqa.dataset.records import QuestionOutcome


def case_rows(frame_index: int, answered: Iterable[QuestionOutcome]) -> list[str]:
    image = quoted(layout.image_path(frame_index))
    return [
        f'{{"choices": [{", ".join(map(quoted, q.choices))}], "id": {quoted(q.id)}, '
        f'"image": {image}, "question": {quoted(q.question)}}}'
        for q in answered
    ]


def label_rows(answered: Iterable[QuestionOutcome]) -> list[str]:
    return [f'{{"answer": {quoted(str(q.answer))}, "id": {quoted(q.id)}}}' for q in answered]


def as_array(rows: list[str]) -> bytes:
    return f"[{', '.join(rows)}]\n".encode()


def as_lines(rows: list[str]) -> bytes:
    return "\n".join([*rows, ""]).encode()
