"""Whether a count or an object reference is right by a map, is wrong, or cannot be told."""

import math
import re
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np

from groundqa.challenge.boxes import OrientedBox, center_distance_m, gap_m
from groundqa.challenge.mapped.scene import MappedObject, MappedScene
from groundqa.challenge.mapped.selection import Found, MapSelector, Path3d, is_furniture
from groundqa.challenge.mapped.space import LEAST_FOOTPRINT_M2, VOXEL_M, Points
from groundqa.challenge.mapped.tolerance import error_m, may_be_one, surely_apart
from groundqa.challenge.records import QuestionType, normalised
from groundqa.challenge.solver.fit import Fit, doubt
from groundqa.challenge.solver.parser import parse_question
from groundqa.challenge.solver.query import Unanswerable
from groundqa.challenge.solver.solve import Solution
from groundqa.mapping.objects import State
from groundqa.observation.vocabulary import differ

_AIM_M = 0.15  # how far a robot's own box may be off, beside the map's error
_SIZE_RATIO = 3
_NAMES_SHOWN = 4

Outcome = Literal["right", "wrong", "untold"]


@dataclass(frozen=True)
class MapVerdict:
    outcome: Outcome
    reason: str
    # The evidence, to be drawn.
    certain: list[MappedObject] = field(default_factory=list)
    possible: list[MappedObject] = field(default_factory=list)
    hiding_places: Points | None = None


def judge_on_map(
    scene: MappedScene, question: str, answer: int | OrientedBox, path_m: Path3d = ()
) -> MapVerdict:
    """`path_m` is where the robot drove for this question, which tells what "the room" is."""
    try:
        asked = _Asked(scene, question, path_m, counting=isinstance(answer, int))
        outcome, reason = (
            asked.judge_count(answer) if isinstance(answer, int) else asked.judge_box(answer)
        )
    except Unanswerable as cause:
        return MapVerdict("untold", f"{str(cause)[0].upper()}{str(cause)[1:]}.")
    found = asked.found
    return MapVerdict(outcome, reason, found.certain, found.possible, found.hiding_places)


def solve_on_map(scene: MappedScene, question: str, question_type: QuestionType) -> Solution:
    """The one answer that the map bears out, if there is one."""
    try:
        asked = _Asked(scene, question, (), counting=question_type == "numerical")
    except Unanswerable as cause:
        return Solution(None, str(cause), {})
    certain, possible = asked.found.certain, asked.found.possible
    fits = {one.item: Fit() if one in certain else doubt(f"{one} is in doubt") for one in possible}
    if question_type == "numerical":
        least, most = asked.count_span()
        return Solution(least if least == most else None, asked.count_evidence(), fits)
    is_alone = len(certain) == 1 and not any(
        one.was_ever_sure for one in possible if one not in certain
    )
    return Solution(certain[0].item if is_alone else None, asked.target_evidence(), fits)


class _Asked:
    """A question put to a map. A verdict must hold under every reading of it."""

    def __init__(
        self, scene: MappedScene, question: str, path_m: Path3d, *, counting: bool
    ) -> None:
        self._scene = scene
        self._readings = parse_question(question, counting=counting)
        in_one_room = bool(re.search(r"\bin (the|this) room\b", normalised(question)))
        if re.search(r"\byou see\b", normalised(question)):
            raise Unanswerable("it asks about the robot's view, and the map is of the whole place")
        self._selector = MapSelector(scene, (path_m or scene.path_m) if in_one_room else None)
        self._noun = self._selector.noun_of(self._readings[0])
        self.found = self._select(None)

    def _select(self, supposed: MappedObject | None) -> Found:
        each = [self._selector.select(reading, supposed) for reading in self._readings]
        if len(each) == 1:
            return each[0]
        places = [one.hiding_places for one in each if one.hiding_places is not None]
        return Found(
            [one for one in each[0].certain if all(one in other.certain for other in each)],
            list(dict.fromkeys(one for other in each for one in other.possible)),
            np.unique(np.vstack(places), axis=0) if len(places) == len(each) else None,
            any(one.may_lie_beyond for one in each),
        )

    def count_span(self) -> tuple[int, float]:
        found = self.found
        least = len(surely_apart(one.item for one in found.certain))
        return least, sum(map(self._most_in, found.possible)) + self._most_hidden()

    def _most_in(self, one: MappedObject) -> int:
        """A box much larger than its namesakes' may be round several that stand together."""
        areas = [it.item.box.footprint.area for it in self.found.possible if it.is_firm]
        usual_m2 = median(areas) if areas else 0
        return max(int(one.item.box.footprint.area / usual_m2), 1) if usual_m2 else 1

    def _most_hidden(self) -> float:
        found = self.found
        if not found.may_be_hidden:
            return 0
        if found.hiding_places is None or found.may_lie_beyond or not is_furniture(self._noun):
            return math.inf
        return math.ceil(len(found.hiding_places) * VOXEL_M**2 / LEAST_FOOTPRINT_M2)

    def judge_count(self, answer: int) -> tuple[Outcome, str]:
        least, most = self.count_span()
        outcome: Outcome = "right" if least == most else "untold"
        return outcome if least <= answer <= most else "wrong", self.count_evidence()

    def count_evidence(self) -> str:
        least, most = self.count_span()
        if least == most:
            return f"The map has {least}, and no unseen space could hide another."
        doubtful, hidden = len(self.found.possible) - least, self._most_hidden()
        causes = [f"the map is sure of {least}"]
        causes += [f"{doubtful} more {'is' if doubtful == 1 else 'are'} in doubt"] * bool(doubtful)
        causes += ["a box may hold several"] * any(
            self._most_in(one) > 1 for one in self.found.possible
        )
        if hidden:
            causes.append(f"unseen space could hide {'more' if math.isinf(hidden) else hidden}")
        span = f"at least {least}" if math.isinf(most) else f"from {least} to {most}"
        return f"The count is {span}: {'; '.join(causes)}."

    def target_evidence(self) -> str:
        found = self.found
        if found.certain:
            return f"By the map, the right one is {_either(found.certain)}."
        rivals = [_either(found.possible)] * bool(found.possible)
        rivals += ["one in unseen space"] * found.may_be_hidden
        return (
            f"The right one may be {', or '.join(rivals)}."
            if rivals
            else "No object of the map fits."
        )

    def judge_box(self, box: OrientedBox) -> tuple[Outcome, str]:
        """Right is the right object. The map's boxes are too rough to score an overlap."""
        found, evidence = self.found, self.target_evidence()
        named = self._selector.named(self._noun)
        firm = (one for one in self._scene.objects if one.is_firm and _is_box_of(box, one))
        meant = min(firm, key=lambda one: center_distance_m(box, one.item.box), default=None)
        if meant in found.certain and not _is_nearer_to_another(box, meant, named):
            return "right", f"The box is on {meant}, which fits the question."
        if any(_may_be_on(box, one) for one in found.possible):
            return "untold", evidence
        if self._scene.space and self._scene.space.is_vacant(box):
            return "wrong", f"The box is on a place that was seen to be empty. {evidence}"
        was_called_so = any(_is_box_of(box, one) for one in named)
        if meant and differ(self._noun, meant.name) and not was_called_so:
            return "wrong", f"The box is on {meant}. {evidence}"
        # The map may lack the object that the robot found, so ask whether one there would fit.
        supposed = MappedObject(
            id=-1,
            name=self._noun,
            centre_m=box.center,
            size_m=np.abs(box.size).tolist(),
            heading_rad=box.heading_rad,
            state=State.doubtful,
            is_firm=False,
        )
        if found.possible and supposed not in self._select(supposed).possible:
            where = (
                f"The box is on {meant}, which does not"
                if meant in named
                else "Nothing at the box could"
            )
            return "wrong", f"{where} fit the question. {evidence}"
        return (
            "untold",
            f"The map has no sure {self._noun} at the box, and may have missed one. {evidence}",
        )


def _is_box_of(box: OrientedBox, one: MappedObject) -> bool:
    own = one.item.box
    is_alike = max(own.size) / _SIZE_RATIO <= max(box.size) <= max(own.size) * _SIZE_RATIO
    return is_alike and center_distance_m(box, own) <= error_m(own) + _AIM_M


def _is_nearer_to_another(box: OrientedBox, meant: MappedObject, named: list[MappedObject]) -> bool:
    return any(
        center_distance_m(box, one.item.box) < center_distance_m(box, meant.item.box)
        for one in named
        if one.state != State.ruled_out and not may_be_one(one.item, meant.item)
    )


def _may_be_on(box: OrientedBox, one: MappedObject) -> bool:
    """A map's box can be all that was seen of a far larger object."""
    centre, own = replace(box, size=(0, 0, 0)), one.item.box
    return gap_m(centre, own) <= 2 * _AIM_M or gap_m(box, replace(own, size=(0, 0, 0))) == 0


def _either(objects: list[MappedObject]) -> str:
    shown = sorted(objects, key=lambda one: not one.is_firm)[:_NAMES_SHOWN]
    more = len(objects) - len(shown)
    return " or ".join(map(str, shown)) + f" (or {more} more)" * bool(more)
