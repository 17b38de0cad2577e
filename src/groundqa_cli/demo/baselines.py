"""The two baselines that stand beside SmolVLM: one that looks, and one that does not."""

import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from groundqa.dataset.cases import Case
from groundqa.dataset.prompts import image_size
from groundqa.geometry.boxes import Box
from groundqa.perception.protocol import Perception

Answer = str | float | tuple[float, float]  # a point is in pixels

_ASSUMED_SIZE_M = 0.5


def answer_by_boxes(question: str, picture: Path, perception: Perception) -> Answer:
    """Answer by rule from the detector's best box for each name. It sees no label and no depth."""
    jpeg, (width, height) = picture.read_bytes(), image_size(picture)

    def box_of(name: str) -> Box:
        [found] = perception.detect(jpeg, [name])
        return found[0].box_xyxy if found else Box(0, 0, width, height)

    if asked := re.fullmatch(r"Point to the (.+)\.", question):
        return box_of(asked[1]).centre
    if asked := re.fullmatch(r"Where is the (.+) in the image\?", question):
        return ("left", "center", "right")[int(3 * box_of(asked[1]).centre[0] / width)]
    if asked := re.fullmatch(r"Is the (.+) to the left or right of the (.+)\?", question):
        return "left" if box_of(asked[1]).centre[0] < box_of(asked[2]).centre[0] else "right"
    if asked := re.fullmatch(r"How far is the closest point of the (.+) from the .+", question):
        box, focal_px = box_of(asked[1]), width  # a usual lens, since it is given no calibration
        return round(focal_px * _ASSUMED_SIZE_M / max(box.width, box.height, 1), 2)
    raise ValueError(f"the baseline has no rule for {question!r}")


def commonest_answers(dataset: Path, cases: Sequence[Case]) -> list[Answer]:
    """The best that can be done from the text alone. For a point, that is the image's middle."""
    answers: defaultdict[str, list[Any]] = defaultdict(list)
    for case in cases:
        width, height = image_size(dataset / case.image)
        is_point = case.answer.type == "point"
        answers[case.question].append((width / 2, height / 2) if is_point else case.answer.value)
    return [statistics.mode(answers[case.question]) for case in cases]
