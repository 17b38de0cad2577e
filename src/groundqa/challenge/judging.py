"""The points that one output earns for one question."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from groundqa.challenge.boxes import OrientedBox, axis_aligned_iou, center_distance_m, oriented_ious
from groundqa.challenge.predictions import ScoredOutput, parse_output
from groundqa.challenge.truth import Truth, TruthEntry

Status = Literal["correct", "partial", "wrong", "wrong_kind", "unanswered"]

# Each step that a box's axis-aligned IoU reaches earns one point.
IOU_STEPS = (0.25, 0.5)


@dataclass(frozen=True)
class Judgement:
    scene: str
    type: str
    question: str
    expected: str  # "4" or "pillow 73"
    explanation: str
    max_points: int
    status: Status = "unanswered"
    points: int = 0
    predicted: str | None = None
    error: int | None = None  # predicted count minus true count
    iou: float | None = None
    oriented_iou: float | None = None
    center_distance_m: float | None = None


def _describe_box(label: str, box: OrientedBox) -> str:
    return f"{label or 'box'} at ({', '.join(f'{value:.2f}' for value in box.center)})"


def judge(answers: Sequence[tuple[TruthEntry, ScoredOutput | None]]) -> list[Judgement]:
    """Judge each output against its question's truth."""
    boxes = {
        position: (entry.answer.box, output.answer)
        for position, (entry, output) in enumerate(answers)
        if output and isinstance(output.answer, OrientedBox) and not isinstance(entry.answer, int)
    }
    oriented = dict(zip(boxes, oriented_ious(list(boxes.values())), strict=True))
    return [_judge(*answer, oriented.get(position)) for position, answer in enumerate(answers)]


def _judge(entry: TruthEntry, output: ScoredOutput | None, oriented_iou: float | None) -> Judgement:
    expected = entry.answer
    max_points = 1 if isinstance(expected, int) else len(IOU_STEPS)
    judgement = partial(
        Judgement,
        entry.scene,
        entry.type,
        entry.question,
        str(expected),
        entry.explanation,
        max_points,
    )
    if output is None:
        return judgement()
    if isinstance(expected, int) and isinstance(output.answer, int):
        error = output.answer - expected
        return judgement(
            status="wrong" if error else "correct",
            points=int(not error),
            predicted=str(output.answer),
            error=error,
        )
    if not isinstance(expected, int) and isinstance(output.answer, OrientedBox):
        iou = axis_aligned_iou(expected.box, output.answer)
        points = sum(iou >= step for step in IOU_STEPS)
        return judgement(
            status="correct" if points == max_points else "partial" if points else "wrong",
            points=points,
            predicted=_describe_box(output.label, output.answer),
            iou=iou,
            oriented_iou=oriented_iou,
            center_distance_m=center_distance_m(expected.box, output.answer),
        )
    return judgement(status="wrong_kind", predicted=output.kind)


def judge_prediction(
    truth: Truth, question: str, output: Any, scene: str | None = None
) -> Judgement | None:
    """Judge an output as a log holds it; one that is None or unreadable leaves it unanswered.

    Returns None if the truth lacks the question, or has it for several scenes and none is given.
    """
    candidates = truth.candidates(question, scene)
    if len(candidates) != 1:
        return None
    try:
        scored = parse_output(output)
    except ValueError:
        scored = None
    return judge([(candidates[0], scored)])[0]
