"""A recording's map from above, as one SVG that the report and the dashboard both show."""

import math
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from groundqa.geometry.boxes import Box
from groundqa.mapping.objects import MapObject, RecordingMap, State
from groundqa.questions.plan_view import page_axes
from groundqa.reports.rendering import render

_WIDTH_PX, _MAX_HEIGHT_PX, _MARGIN_PX = 560, 440, 28
_SMALLEST_SPAN_M, FARTHEST_M = 2.0, 1e9
_SMALLEST_OUTLINE_PX = 5
_LETTER_PX = (7.8, 14)  # about the room that a letter of a caption takes
_MAX_WAYPOINTS = 2000
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_LAYERS = (State.ruled_out, State.doubtful, State.sure)

_Points = NDArray[np.float64]


class _Shape(NamedTuple):
    object: MapObject
    outline: str  # as a polygon's points
    centre: tuple[float, float]
    caption: str


def draw_map(recording_map: RecordingMap) -> str:
    """Draw a map that has a path. Objects that are ruled out play no part in its extent."""
    waypoints = recording_map.path[:: math.ceil(len(recording_map.path) / _MAX_WAYPOINTS)]
    path = _metres([one.position_m for one in (*waypoints, recording_map.path[-1])])
    boxes = [
        (one, _metres(one.centre_m) + _CORNERS * _metres(one.size_m))
        for one in recording_map.objects
    ]
    framed = np.vstack([path, *(box for one, box in boxes if one.state != State.ruled_out)])
    axes = _page_axes(recording_map, framed)
    low, high = (framed @ axes).min(axis=0), (framed @ axes).max(axis=0)
    span = np.maximum(high - low, _SMALLEST_SPAN_M)
    px_per_m = float(min((np.array([_WIDTH_PX, _MAX_HEIGHT_PX]) - 2 * _MARGIN_PX) / span))
    height = round(span[1] * px_per_m) + 2 * _MARGIN_PX

    def on_page(points: _Points) -> _Points:
        return np.asarray(
            (points @ axes - (low + high) / 2) * px_per_m + (_WIDTH_PX / 2, height / 2)
        )

    shapes = [_shape(one, on_page(box)) for one, box in boxes]
    bar_m = round_length(_WIDTH_PX / 5 / px_per_m)
    return render(
        "map.svg",
        width=_WIDTH_PX,
        height=height,
        # Small ones lie on top, so that each can be pointed at.
        shapes=sorted(shapes, key=lambda s: (_LAYERS.index(s.object.state), -max(s.object.size_m))),
        captioned=_with_room_for_captions(shapes),
        path=points_text(on_page(path)),
        start=on_page(path[0]).round(1),
        bar_m=bar_m,
        bar_px=round(bar_m * px_per_m, 1),
    )


def _metres(values: ArrayLike) -> _Points:
    return np.clip(np.asarray(values, np.float64), -FARTHEST_M, FARTHEST_M)


def _page_axes(recording_map: RecordingMap, points: _Points) -> _Points:
    """The world's directions of the page's right and down, as columns. The longer way is across."""
    right, down = page_axes(_metres(recording_map.up or (0, 0, 0))).T
    is_tall = np.ptp(points @ down) > np.ptp(points @ right)
    return np.column_stack((down, -right) if is_tall else (right, down))


def _shape(one: MapObject, corners: _Points) -> _Shape:
    centre = corners.mean(axis=0)
    smallest = centre + _CORNERS[:, :2] * _SMALLEST_OUTLINE_PX
    hull = cv2.convexHull(np.vstack([corners, smallest]).astype(np.float32))[:, 0]
    x, y = centre.round(1).tolist()
    return _Shape(one, points_text(hull), (x, y), f"{one.name} {one.id}{' (moves)' * one.moves}")


def _with_room_for_captions(shapes: list[_Shape]) -> list[_Shape]:
    """The sure objects whose captions cover no other's. The most seen are served first."""
    placed: list[tuple[Box, _Shape]] = []
    for shape in sorted(shapes, key=lambda shape: -len(shape.object.views)):
        half_width, half_height = len(shape.caption) * _LETTER_PX[0] / 2, _LETTER_PX[1] / 2
        x, y = min(max(shape.centre[0], half_width), _WIDTH_PX - half_width), shape.centre[1]
        box = Box(x - half_width, y - half_height, x + half_width, y + half_height)
        if shape.object.state == State.sure and not any(box.iou(other) for other, _ in placed):
            placed.append((box, shape._replace(centre=(x, y))))
    return [shape for _, shape in placed]


def round_length(at_most_m: float) -> float:
    unit = 10.0 ** math.floor(math.log10(at_most_m))
    return max((step * unit for step in (2, 5) if step * unit <= at_most_m), default=unit)


def points_text(points: ArrayLike) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in np.asarray(points).tolist())
