"""Plots of scores, laid out once as SVG shapes, which both reports and the dashboard draw."""

import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from groundqa.scoring.figures import measure_name
from groundqa.scoring.findings.estimates import DistanceEstimate
from groundqa.scoring.findings.finding import Finding
from groundqa.scoring.ranking import Board, Standing

MAX_MARKS = 400
MAX_LABELS = 12
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 388, 10, 250  # in a view box of 400 by 296
_LINE_HEIGHT, _LETTER_WIDTH, _LABEL_LETTERS = 14, 6.5, 24


class Shape(BaseModel):
    tag: Literal["line", "circle", "path", "text"]
    attributes: dict[str, str]
    text: str = ""


class Plot(BaseModel):
    title: str
    view_box: str = "0 0 400 296"
    shapes: list[Shape] = Field(description="SVG elements, in the order of drawing.")
    note: str = ""


@dataclass(frozen=True)
class _Axis:
    label: str
    ticks: Sequence[float]  # the first and the last are its ends
    is_log: bool = False

    def share(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        value = min(max(value, low), high)
        return math.log(value / low, high / low) if self.is_log else (value - low) / (high - low)


class _Canvas:
    def __init__(self, across: _Axis, up: _Axis) -> None:
        self.shapes: list[Shape] = []
        self.x: Callable[[float], float] = lambda at: _LEFT + (_RIGHT - _LEFT) * across.share(at)
        self.y: Callable[[float], float] = lambda at: _BOTTOM + (_TOP - _BOTTOM) * up.share(at)
        for tick in across.ticks:
            self.add("line", "grid", x1=self.x(tick), x2=self.x(tick), y1=_TOP, y2=_BOTTOM)
            self.add("text", "middle", f"{tick:g}", x=self.x(tick), y=_BOTTOM + 17)
        for tick in up.ticks:
            self.add("line", "grid", x1=_LEFT, x2=_RIGHT, y1=self.y(tick), y2=self.y(tick))
            self.add("text", "end", f"{tick:g}", x=_LEFT - 5, y=self.y(tick) + 4)
        self.add("text", "middle", across.label, x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 39)
        self.add("text", "middle", up.label, x=-(_TOP + _BOTTOM) / 2, y=11, transform="rotate(-90)")

    def add(
        self,
        tag: Literal["line", "circle", "path", "text"],
        style: str,
        text: str = "",
        **attributes: float | str,
    ) -> None:
        written = {k: v if isinstance(v, str) else f"{v:.1f}" for k, v in attributes.items()}
        self.shapes.append(Shape(tag=tag, attributes={"class": style, **written}, text=text))

    def line(self, style: str, start: tuple[float, float], end: tuple[float, float]) -> None:
        (x1, y1), (x2, y2) = ((self.x(x), self.y(y)) for x, y in (start, end))
        self.add("line", style, x1=x1, y1=y1, x2=x2, y2=y2)


def distance_plot(estimates: Iterable[DistanceEstimate], findings: list[Finding]) -> Plot | None:
    """What the model said of each distance, against what was measured."""
    known = [(one, one.measured_m) for one in estimates if one.measured_m]
    if not known:
        return None
    shown = random.Random(0).sample(known, min(len(known), MAX_MARKS))
    said_m = [end for one, _ in shown for end in (one.low_m, one.high_m) if 0 < end < math.inf]
    measured_m = [metres for _, metres in shown]
    # A wild reply is drawn at the edge, and does not shrink the rest.
    ticks = _log_ticks([*measured_m, *np.percentile(said_m or measured_m, [3, 97])])
    canvas = _Canvas(_Axis("measured, m", ticks, True), _Axis("the model's answer, m", ticks, True))
    for one, metres in sorted(shown, key=lambda pair: pair[0].form != "range"):
        x, slack = canvas.x(metres), 1.1 if one.form == "number" else 1
        tone = "far" if one.low_m > metres * slack else "fits"
        tone = "near" if one.high_m < metres / slack else tone
        if one.form == "number":
            canvas.add("circle", f"answer {tone}", cx=x, cy=canvas.y(one.low_m), r=3)
        elif one.form == "range":
            canvas.line(f"answer {tone}", (metres, one.low_m), (metres, one.high_m))
        else:
            tip = -7 if one.low_m else 7
            path = f"M{x - 3.5:.1f} {canvas.y(one.edge_m):.1f}h7l-3.5 {tip}z"
            canvas.add("path", f"answer {tone}", d=path)
    scales = (float(one.value) for one in findings if one.kind == "distance_scale")
    factors = dict(zip(("truth", "limit"), (1.0, *scales), strict=False))
    for style, factor in factors.items():
        start, end = max(ticks[0], ticks[0] / factor), min(ticks[-1], ticks[-1] / factor)
        canvas.line(style, (start, start * factor), (end, end * factor))
    marks = {
        "number": "A dot is a number.",
        "range": "A bar is a chosen range.",
        "within": 'A triangle answers "within": it points up for no, and down for yes.',
    }
    note = [text for form, text in marks.items() if any(one.form == form for one, _ in shown)]
    note.append("The solid line is the truth: red answers are too far, and amber ones too near.")
    note += ["The dashed line is the fitted scale."] * ("limit" in factors)
    note += [f"A random {len(shown)} of {len(known):,} are drawn."] * (len(shown) < len(known))
    title = "Predicted against measured distance"
    return Plot(title=title, shapes=canvas.shapes, note=" ".join(note))


def tradeoff_plots(board: Board) -> list[Plot]:
    """The ranked models' skill against latency and against cost, wherever that is known."""
    rows = [row for row in board.standings if row.rank and not row.blind]
    limits = board.decision.limits
    latencies = [(row, row.latency_p95_s) for row in rows if row.latency_p95_s is not None]
    costs = [(row, row.cost_per_1000) for row in rows if row.cost_per_1000 is not None]
    plots = []
    for name, label, placed, limit in (
        ("latency", "seconds a reply, at the 95th percentile", latencies, limits.max_latency),
        ("cost", "US dollars for 1,000 questions", costs, limits.max_cost),
    ):
        if any(value for _, value in placed):
            unknown = len(rows) - len(placed)
            plots.append(
                Plot(
                    title=f"{measure_name(board.by).capitalize()} against {name}",
                    shapes=_tradeoff(board, placed, label, limit),
                    note="The dashed line is the limit. " * (limit is not None)
                    + f"Models left out, as their {name} is unknown: {unknown}." * (unknown > 0),
                )
            )
    return plots


def _tradeoff(
    board: Board, placed: list[tuple[Standing, float]], label: str, limit: float | None
) -> list[Shape]:
    skills = [row.skill_in(board.by) for row, _ in placed]
    lowest = min(-0.0, *(skill.value or 0 for skill in skills))
    up = _Axis(measure_name(board.by), [n / 4 for n in range(math.floor(4 * lowest), 5)])
    most = max(value for _, value in placed)
    is_limit_near = limit is not None and limit <= 10 * most
    canvas = _Canvas(_Axis(label, _linear_ticks(max(most, (limit or 0) * is_limit_near))), up)
    if limit is not None:
        canvas.line("limit", (limit, -1), (limit, 1))
    tones = dict.fromkeys(board.decision.tied_with, "tied") | {board.decision.choice: "chosen"}
    taken: list[tuple[float, float, float]] = []  # each label's left, right and baseline
    for (row, value), (skill, interval, _) in zip(placed, skills, strict=True):
        x, y, tone = canvas.x(value), canvas.y(skill or 0), tones.get(row.key, "out")
        if interval:
            canvas.line(f"model {tone}", (value, interval[0]), (value, interval[1]))
        canvas.add("circle", f"model {tone}", cx=x, cy=y, r=5)
        if len(taken) < MAX_LABELS:
            name = _short(row.title)
            width, is_right = _LETTER_WIDTH * len(name), x > (_LEFT + _RIGHT) / 2
            left, baseline = x - 9 - width if is_right else x + 9, min(y + 4, _BOTTOM - 4)
            step = _LINE_HEIGHT if y < (_TOP + _BOTTOM) / 2 else -_LINE_HEIGHT
            while any(
                start < left + width and left < end and abs(baseline - other) < _LINE_HEIGHT
                for start, end, other in taken
            ):
                baseline += step
            taken.append((left, left + width, baseline))
            style = f"name {'end' if is_right else ''}"
            canvas.add("text", style, name, x=x - 9 if is_right else left, y=baseline)
    return canvas.shapes


def _short(title: str) -> str:
    """A title without its model's publisher, cut in the middle since rows differ at the end."""
    model, comma, settings = title.partition(",")
    name, half = model.rpartition("/")[2] + comma + settings, _LABEL_LETTERS // 2
    return name if len(name) <= _LABEL_LETTERS else f"{name[:half]}…{name[1 - half :]}"


def _linear_ticks(most: float) -> list[float]:
    decade = 10.0 ** math.floor(math.log10(most / 5))
    step = next(decade * digit for digit in (1, 2, 5, 10, 20) if most / (decade * digit) <= 5)
    return [step * number for number in range(math.floor(most / step) + 2)]


def _log_ticks(values: Sequence[float]) -> list[float]:
    digits = (1, 2, 5) if max(values) / min(values) < 200 else (1,)
    round_m = [digit * 10.0**power for power in range(-12, 13) for digit in digits]
    first, last = np.searchsorted(round_m, [min(values) / 1.1, max(values) * 1.1])
    return round_m[max(first - 1, 0) : last + 1]
