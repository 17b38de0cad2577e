"""The ticks that deserve a look: changes, waypoint loops, failures and stale sensors."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from groundqa.ticks.records import Output, Tick, Xy, mapping, text

SAME_PLACE_M = 0.5
# Twice as far, so that a goal that jitters about one spot is not taken for a loop.
LEFT_PLACE_M = 1.0
REMEMBERED_GOALS = 500
STUCK_TICKS = 6
STUCK_WITHIN_M = 0.25
STALE_AFTER_S = 1.0


class TickMark(NamedTuple):
    kind: str  # answer, submitted, prompt, loop, error or stale
    text: str


Found = Iterator[tuple[int, str]]  # a tick's index, and the text of its mark


def find_marks(
    ticks: Sequence[Tick], question_type: str, submitted: Output | None = None
) -> list[list[TickMark]]:
    """The marks of each tick."""
    marks: list[list[TickMark]] = [[] for _ in ticks]
    for kind, found in (
        ("error", _failures(ticks)),
        ("answer", _answer_changes(ticks, question_type)),
        ("submitted", _other_submission(ticks, question_type, submitted)),
        ("loop", _returns(ticks)),
        ("loop", _standstills(ticks)),
        ("stale", _stale_sensors(ticks)),
        ("prompt", _prompt_changes(ticks)),
    ):
        for index, wording in found:
            marks[index].append(TickMark(kind, wording))
    return marks


def _failures(ticks: Sequence[Tick]) -> Found:
    for index, tick in enumerate(ticks):
        if tick.error:
            yield index, tick.error


def same_answer(a: Output, b: Output) -> bool:
    """Whether they give one count, one object or one goal, whatever their rationales."""
    if a.box and b.box:
        labels = {text(mapping(one.raw).get("label")).strip().casefold() for one in (a, b)}
        return len(labels) == 1 and math.dist(a.box[:3], b.box[:3]) <= SAME_PLACE_M
    if a.waypoints and b.waypoints:
        return math.dist(a.waypoints[-1], b.waypoints[-1]) <= SAME_PLACE_M
    return (a.kind, a.summary) == (b.kind, b.summary)


def _answer_changes(ticks: Sequence[Tick], question_type: str) -> Found:
    # Compared with the answer at the last change, so that a slow drift is marked as well.
    held: Output | None = None
    for index, tick in enumerate(ticks):
        if not (tick.output and tick.output.answers(question_type)):
            continue
        if held and not same_answer(held, tick.output):
            yield index, f"answer changed from {held.summary}"
            held = None
        held = held or tick.output


def _other_submission(ticks: Sequence[Tick], question_type: str, submitted: Output | None) -> Found:
    """What was submitted is not the model's last answer, as when a time limit sends a default."""
    if not (submitted and ticks):
        return
    for index, tick in reversed(list(enumerate(ticks))):
        if tick.output and tick.output.answers(question_type):
            if not same_answer(tick.output, submitted):
                said = f"the last tick to answer said {tick.output.summary}"
                yield index, f"{submitted.summary} was submitted, but {said}"
            return
    if submitted.answers(question_type):
        yield len(ticks) - 1, f"{submitted.summary} was submitted, but no tick gave an answer"


def _prompt_changes(ticks: Sequence[Tick]) -> Found:
    for index, (before, tick) in enumerate(pairwise(ticks), 1):
        if tick.system_prompt != before.system_prompt:
            yield index, "system prompt changed"
        if tick.user_text != before.user_text:
            yield index, "user text changed"


def _goals(ticks: Sequence[Tick]) -> Iterator[tuple[int, Tick, Xy]]:
    for index, tick in enumerate(ticks):
        if tick.output and tick.output.waypoints:
            yield index, tick, tick.output.waypoints[-1]


def _returns(ticks: Sequence[Tick]) -> Found:
    """The robot is sent back to a goal that it had been sent away from."""
    visits: deque[tuple[Xy, str]] = deque(maxlen=REMEMBERED_GOALS)
    for index, tick, goal in _goals(ticks):
        if visits and math.dist(goal, visits[-1][0]) <= SAME_PLACE_M:
            continue
        has_left = False
        for place, label in reversed(visits):
            distance_m = math.dist(goal, place)
            if distance_m <= SAME_PLACE_M:
                if has_left:
                    yield index, f"waypoint loop: back to the goal of tick {label}"
                break
            has_left = has_left or distance_m >= LEFT_PLACE_M
        visits.append((goal, tick.label))


def _standstills(ticks: Sequence[Tick]) -> Found:
    """The same goal is sent again and again while the robot goes nowhere."""
    start: tuple[Xy, Xy, str] | None = None
    repeats = 0
    for index, tick, goal in _goals(ticks):
        if tick.pose is None:
            continue
        if (
            start is None
            or math.dist(goal, start[0]) > SAME_PLACE_M
            or math.dist(tick.pose.xy, start[1]) > STUCK_WITHIN_M
        ):
            start, repeats = (goal, tick.pose.xy, tick.label), 0
        repeats += 1
        if repeats >= STUCK_TICKS:
            yield index, f"waypoint loop: same goal, no move since tick {start[2]}"


def _stale_sensors(ticks: Sequence[Tick]) -> Found:
    for index, tick in enumerate(ticks):
        if tick.time_s is None:
            continue
        # ROS leaves a stamp at zero when nobody set it.
        ages = [
            f"{name} {tick.time_s - stamp:.1f} s old"
            for name, stamp in tick.stamps_s.items()
            if stamp and tick.time_s - stamp > STALE_AFTER_S
        ]
        if ages:
            yield index, f"stale: {', '.join(ages)}"
