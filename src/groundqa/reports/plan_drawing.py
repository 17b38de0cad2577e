"""A case's evidence from above, as one SVG that the report and the dashboard both show."""

import base64
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from groundqa.dataset.evidence import frames_shown
from groundqa.geometry.boxes import Box
from groundqa.questions.plan_view import Angle, Camera, PlanView
from groundqa.questions.records import QuestionRecord
from groundqa.reports.map_drawing import FARTHEST_M, points_text, round_length
from groundqa.reports.rendering import render

_SIZE_PX, _MARGIN_PX = np.array([300, 225]), 24
_SMALLEST_SPAN_M = 1.5
_CAMERA_PX, _VIEW_PX, _ARC_PX = 7, 26, 24
_LETTER_PX, _LINE_PX = 7.4, 13
_CAPTION_STEPS = sorted(
    ((right, down) for right in range(-5, 6) for down in range(-5, 6)), key=lambda s: math.hypot(*s)
)

_Points = NDArray[np.float64]


class _Caption(NamedTuple):
    text: str
    at: tuple[float, float]
    is_measure: bool


def plan_url(record: QuestionRecord) -> str | None:
    """The record's plan view as a picture's `data:` URL, if it has one."""
    if record.plan is None:
        return None
    drawing = draw_plan(record.plan, frames_shown(record)).encode(errors="replace")
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}"


def draw_plan(plan: PlanView, frame_indices: Sequence[int | None]) -> str:
    """Each camera is numbered as its image is. The surroundings play no part in the extent."""
    on_page = _Page(plan)
    cameras = [(one, on_page(one.at)) for one in plan.cameras]
    outlines = [(one, on_page(one.outline)) for one in plan.footprints]
    lines = [(one, on_page([one.start, one.end])) for one in plan.lines]
    angles = [(one, *_angle(one, on_page)) for one in plan.angles]
    wanted = [
        *(_Caption(one.caption, tuple(at), True) for one, _, at in angles),
        *(_Caption(one.caption, tuple(ends.mean(axis=0) - (0, 9)), True) for one, ends in lines),
        *(
            _Caption(one.name, tuple(at.mean(axis=0)), False)
            for one, at in outlines
            if one.is_asked
        ),
    ]
    places = {one.frame_index: at for one, at in cameras}
    badges = _badges({n: places[at] for n, at in enumerate(frame_indices, 1) if at in places})
    # No caption covers a camera, or the part of a measurement that is to be judged.
    taken = [box for _, box in badges]
    taken += [_box(at, 5, 5) for _, ends in lines for at in ends]
    taken += [_box(on_page(one.vertex), 16, 16) for one in plan.angles]
    bar_m = round_length(_SIZE_PX[0] / 5 / on_page.px_per_m)
    return render(
        "plan.svg",
        width=_SIZE_PX[0],
        height=_SIZE_PX[1],
        footprints=[(one, points_text(at)) for one, at in outlines],
        route=points_text([at for _, at in sorted(cameras, key=lambda c: c[0].frame_index)]),
        views=[_field_of_view(one, at, on_page) for one, at in cameras],
        badges=badges,
        lines=[points_text(ends) for _, ends in lines],
        angles=[paths for _, paths, _ in angles],
        captions=_placed(wanted, taken),
        bar_m=bar_m,
        bar_px=round(bar_m * on_page.px_per_m, 1),
    )


class _Page:
    """Takes a plan's places to pixels. The longer way is across."""

    def __init__(self, plan: PlanView) -> None:
        places = [
            *(one.at for one in plan.cameras),
            *(at for one in plan.footprints if one.is_asked for at in one.outline),
            *(at for one in plan.lines for at in (one.start, one.end)),
            *(at for one in plan.angles for at in (one.vertex, one.ahead, one.target)),
        ]
        framed = np.clip(places or [(0, 0)], -FARTHEST_M, FARTHEST_M)
        is_tall = np.ptp(framed[:, 1]) > np.ptp(framed[:, 0])
        self.turn = np.array([[0, -1], [1, 0]]) if is_tall else np.eye(2)
        low, high = (framed @ self.turn).min(axis=0), (framed @ self.turn).max(axis=0)
        self._middle = (low + high) / 2
        span = np.maximum(high - low, _SMALLEST_SPAN_M)
        self.px_per_m = float(min((_SIZE_PX - 2 * _MARGIN_PX) / span))

    def __call__(self, places: ArrayLike) -> _Points:
        turned = np.clip(places, -FARTHEST_M, FARTHEST_M) @ self.turn
        return np.asarray((turned - self._middle) * self.px_per_m + _SIZE_PX / 2)


def _badges(places: Mapping[int, _Points]) -> list[tuple[str, Box]]:
    """The images' numbers, each where its camera stood. Those that would overlap share a badge."""
    groups: dict[int, list[int]] = {}
    for number, at in places.items():
        near = (first for first in groups if math.dist(at, places[first]) < 2 * _CAMERA_PX)
        groups.setdefault(next(near, number), []).append(number)
    badges = []
    for first, numbers in groups.items():
        is_run = len(numbers) > 2 and numbers[-1] - first == len(numbers) - 1
        text = f"{first}-{numbers[-1]}" if is_run else ",".join(map(str, numbers))
        half_width = _CAMERA_PX + 2.5 * (len(text) - 1)
        badges.append((text, _box(places[first].round(1), half_width, _CAMERA_PX)))
    return badges


def _field_of_view(camera: Camera, at: _Points, on_page: _Page) -> str:
    edges = np.radians(camera.heading_deg + np.linspace(-0.5, 0.5, 7) * camera.field_deg)
    return points_text([at, *(at + _VIEW_PX * _directions(edges) @ on_page.turn)])


def _angle(angle: Angle, on_page: _Page) -> tuple[dict[str, str], _Points]:
    """Its two arms and its arc, and the place for its caption."""
    vertex, ahead, target = on_page([angle.vertex, angle.ahead, angle.target])
    start, end = (math.atan2(*(point - vertex)[::-1]) for point in (ahead, target))
    arc = _directions(start + np.linspace(0, math.remainder(end - start, math.tau), 13))
    paths = {"ahead": [vertex, ahead], "target": [vertex, target], "arc": vertex + _ARC_PX * arc}
    return {name: points_text(path) for name, path in paths.items()}, vertex + 2 * _ARC_PX * arc[6]


def _directions(radians: _Points) -> _Points:
    return np.column_stack((np.cos(radians), np.sin(radians)))


def _placed(captions: Sequence[_Caption], taken: list[Box]) -> list[_Caption]:
    """Each caption on the page, as near to its place as it can be without covering another."""
    placed = []
    for caption in filter(lambda one: one.text, captions):
        half = np.minimum((len(caption.text) * _LETTER_PX, _LINE_PX), _SIZE_PX) / 2
        spots = np.clip(caption.at + np.multiply(_CAPTION_STEPS, 7), half, _SIZE_PX - half)
        free = (at for at in spots if not any(_box(at, *half).iou(other) for other in taken))
        x, y = at = next(free, spots[0]).round(1)
        taken.append(_box(at, *half))
        placed.append(caption._replace(at=(x, y)))
    return placed


def _box(centre: _Points, half_width: float, half_height: float) -> Box:
    x, y = centre
    return Box(x - half_width, y - half_height, x + half_width, y + half_height)
