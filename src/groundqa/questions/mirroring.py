"""What a mirror makes of a label and its evidence. A case with all of it mirrored is a twin."""

import re
from itertools import cycle

from groundqa.observation.sightings import InstanceRecord
from groundqa.questions.family import Family, Label
from groundqa.questions.marks import Mark
from groundqa.questions.plan_view import PlanView
from groundqa.questions.records import MIRRORED
from groundqa.questions.wording import LEFT_RIGHT, other_side

_SIDE_WORD = re.compile(r"\b(left|right)\b", re.IGNORECASE)
# What each number after an SVG path command is: a column, an arc's angle or sweep, or neither.
_PATH_ARGUMENTS = {"h": "x", "v": "-", "a": "--a-sx-"}


def has_twin(question: Family, label: Label) -> bool:
    """Whether a mirror changes the answer, and leaves every name true: "left shoe" it does not."""
    is_changed = isinstance(label.answer, tuple) or label.answer in LEFT_RIGHT
    return question.has_twins and is_changed and not any(map(_SIDE_WORD.search, question.objects))


def mirrored_label(label: Label, width_px: int) -> Label:
    answer = label.answer
    if isinstance(answer, tuple):
        answer = width_px - 1 - answer[0], answer[1]
    return label._replace(
        answer=other_side(answer) if isinstance(answer, str) else answer,
        explanation=_with_sides_swapped(label.explanation),
        marks=[_mirrored_mark(mark, width_px) for mark in label.marks],
        mask=None if label.mask is None else label.mask[:, ::-1],
        plan=label.plan and _mirrored_plan(label.plan),
    )


def mirrored_instance(instance: InstanceRecord, width_px: int) -> InstanceRecord:
    x_min, y_min, x_max, y_max = instance.box_xyxy
    mirrored = {
        "id": instance.id + MIRRORED,
        "box_xyxy": (round(width_px - x_max, 1), y_min, round(width_px - x_min, 1), y_max),
        "mask_path": instance.mask_path and mirrored_path(instance.mask_path, width_px),
        "support_uvr": [(width_px - 1 - u, v, range_m) for u, v, range_m in instance.support_uvr],
        "camera_x_m": instance.camera_x_m and -instance.camera_x_m,
    }
    return instance.model_copy(update=mirrored)


def mirrored_path(path: str, width_px: int) -> str:
    """SVG path data, flipped about the middle of an image."""
    words, roles, origin = [], cycle("-"), 0
    for word in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z]", path, re.IGNORECASE):
        if word.isalpha():
            roles = cycle(_PATH_ARGUMENTS.get(word.lower(), "x-"))
            origin = width_px if word.isupper() else 0  # a small letter moves from where it is
        elif (role := next(roles)) != "-":
            about = {"x": origin, "a": 0, "s": 1}[role]
            word = f"{about - float(word):g}"
        words.append(word)
    return " ".join(words)


def _mirrored_mark(mark: Mark, width_px: int) -> Mark:
    mirrored = {
        "path": mirrored_path(mark.path, width_px),
        "caption": mark.caption and _with_sides_swapped(mark.caption),
        "at": mark.at and (width_px - mark.at[0], mark.at[1]),
    }
    return mark.model_copy(update=mirrored)


def _mirrored_plan(plan: PlanView) -> PlanView:
    plan = plan.mirrored()
    reworded = {
        key: [
            one.model_copy(update={"caption": _with_sides_swapped(one.caption)}) for one in shapes
        ]
        for key, shapes in (("lines", plan.lines), ("angles", plan.angles))
    }
    return plan.model_copy(update=reworded)


def _with_sides_swapped(text: str) -> str:
    return _SIDE_WORD.sub(lambda found: other_side(found[0].lower()), text)
