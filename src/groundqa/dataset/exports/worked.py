"""A case's evidence as the steps of a worked answer: the boxes, then the measurement."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import lru_cache, partial
from pathlib import Path

from groundqa.chat.points import Convention
from groundqa.dataset.cases import Case
from groundqa.dataset.evidence import frame_of, read_audit
from groundqa.dataset.records import GroundTruth
from groundqa.observation.vocabulary import with_article
from groundqa.questions.marks import box_of
from groundqa.questions.records import QuestionRecord

_BOXES_SAY_ALL = ("presence", "visible_count", "point_to_object")
# An explanation also tells what only a sensor knows, and a model must not learn to make that up.
_WITHOUT_SENSORS = {
    r"(?: \([\d.]+ to [\d.]+\))? by \d+ points": "",
    r"; the first [\d.]+ m lie under the sensor's view.*": "",
    r"its poses.* turn (.*) from frame \d+": r"the camera turned \1",
    r"its poses.* put it (.*) from frame \d+": r"the camera moved \1",
}
_INSTRUCTION = (
    "First give each object's box as {corners} {scale}, and what you measure. "
    'End with "Answer:" and your answer.'
)


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkedCase(Case):
    steps: tuple[str, ...]  # sentences


class WorkedAnswers:
    def __init__(self, root: Path, convention: Convention) -> None:
        self._root, self._convention = root, convention
        self._audit_of = lru_cache(maxsize=1)(partial(read_audit, root))

    @property
    def instruction(self) -> str:
        """What the prompt gains, so that a model works aloud only when it is asked to."""
        scale = self._convention.full_scale
        return _INSTRUCTION.format(
            corners="[y1, x1, y2, x2]" if self._convention.y_first else "[x1, y1, x2, y2]",
            scale=f"from 0 to {scale}" if scale else "in pixels",
        )

    def worked(self, case: Case) -> WorkedCase | None:
        """None unless a family measured this very label: a corrected one has no evidence."""
        if not (audit := self._audit_of(case.frame_image)[0]):
            return None
        truth = frame_of(self._root, audit.frame_index, case.frame_image, [case], audit)
        [record] = truth.answered
        if record.basis != "measured":
            return None
        steps = [*self._boxes(case, record, truth)]
        if case.family not in _BOXES_SAY_ALL:
            steps.append(_measurement(record.explanation))
        own = {field.name: getattr(case, field.name) for field in fields(case)}
        return WorkedCase(**own, steps=tuple(map(_sentence, steps))) if steps else None

    def _boxes(self, case: Case, record: QuestionRecord, truth: GroundTruth) -> Iterator[str]:
        size_wh = truth.width, truth.height

        def written(box_xyxy: tuple[float, float, float, float]) -> str:
            inside = [min(max(edge, 0), size_wh[at % 2] - 1) for at, edge in enumerate(box_xyxy)]
            corners = (inside[0], inside[1]), (inside[2], inside[3])
            return json.dumps(
                [n for c in corners for n in self._convention.from_pixels(c, size_wh)]
            )

        if case.images[1:]:
            for number, index in enumerate(case.frame_indices, 1):
                for mark in record.marks:
                    own = case.frame_index if mark.frame_index is None else mark.frame_index
                    if own == index and mark.caption and (box := box_of(mark)):
                        yield f"image {number} shows {mark.caption} at {written(box)}"
            return
        sure = [one for one in truth.instances if one.id in record.instance_ids and not one.doubt]
        for name in record.objects:
            boxes = sorted(one.box_xyxy for one in sure if one.name == name)
            yield from (f"there is {with_article(name)} at {written(box)}" for box in boxes)
            if not boxes:
                yield f"no {name} is in view"


def _measurement(explanation: str) -> str:
    for pattern, replacement in _WITHOUT_SENSORS.items():
        explanation = re.sub(pattern, replacement, explanation)
    return explanation


def _sentence(text: str) -> str:
    return re.sub(r"\.?\Z", ".", text[:1].upper() + text[1:], count=1)
