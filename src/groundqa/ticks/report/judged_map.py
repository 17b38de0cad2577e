"""A verdict drawn over the map, from above, with x to the right and y up as in the player."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from groundqa.challenge.boxes import OrientedBox
from groundqa.challenge.mapped.scene import MappedScene
from groundqa.challenge.mapped.space import VOXEL_M, Mask, Points, SeenSpace
from groundqa.challenge.mapped.verdicts import MapVerdict
from groundqa.geometry.boxes import Box
from groundqa.reports.rendering import render
from groundqa.ticks.records import Xy

_WIDTH_PX, _MAX_HEIGHT_PX, _MARGIN_PX = 420, 480, 14
_SMALLEST_SPAN_M = 3.0
_MAX_OBJECTS, _MAX_TRAIL, _MAX_CAPTION = 300, 500, 24
_LETTER_PX = (6.5, 12)


def draw_judged_map(
    scene: MappedScene, verdict: MapVerdict, answer: OrientedBox | None, trail: Sequence[Xy]
) -> str:
    """An SVG that needs no style sheet, so that the report and the dashboard both show it."""
    others = [one for one in scene.objects if one.is_firm and one not in verdict.possible]
    doubtful = [one for one in verdict.possible if one not in verdict.certain]
    groups = {"other": others, "doubtful": doubtful, "certain": verdict.certain}
    areas = _areas(scene.space, verdict) if scene.space else {}
    outlines = [one.item.box.corners_xy for group in groups.values() for one in group]
    framed: list[ArrayLike] = [
        trail,
        answer.corners_xy if answer else [],
        *outlines,
        *areas.get("walls", []),
        *areas.get("seen", []),
    ]
    points = np.vstack([np.reshape(part, (-1, 2)) for part in framed])
    low, high = (points.min(axis=0), points.max(axis=0)) if len(points) else np.zeros((2, 2))
    span_m = np.maximum(high - low, _SMALLEST_SPAN_M)
    px_per_m = float(min((np.array([_WIDTH_PX, _MAX_HEIGHT_PX]) - 2 * _MARGIN_PX) / span_m))
    height = round(span_m[1] * px_per_m) + 2 * _MARGIN_PX

    def on_page(xy: ArrayLike) -> list[list[float]]:
        offsets = (np.reshape(xy, (-1, 2)) - (low + high) / 2) * (px_per_m, -px_per_m)
        return list(np.add(offsets, (_WIDTH_PX / 2, height / 2)).round(1).tolist())

    def path(xy: ArrayLike) -> str:
        return "M" + " ".join(f"{x:g} {y:g}" for x, y in on_page(xy))

    svg = render(
        "judged_map.svg",
        "groundqa.ticks.report",
        width=_WIDTH_PX,
        height=height,
        metre_px=round(px_per_m, 1),
        areas={name: "".join(f"{path(ring)}z" for ring in rings) for name, rings in areas.items()},
        shapes=[
            (kind, one, path(one.item.box.corners_xy))
            for kind, group in groups.items()
            for one in group[:_MAX_OBJECTS]
        ],
        captions=_apart(
            (str(one)[:_MAX_CAPTION], *on_page(one.centre_m[:2])[0])
            for one in (*verdict.certain, *doubtful, *others)[:_MAX_OBJECTS]
            if one.is_firm
        ),
        trail=trail and path(trail[:: len(trail) // _MAX_TRAIL + 1]),
        answer=answer and path(answer.corners_xy),
    )
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", svg)  # XML allows neither in a name


def _apart(captions: Iterable[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
    """Of captions with their places, those that cover no earlier one."""
    placed: dict[Box, tuple[Any, ...]] = {}
    for text, x, y in captions:
        half_width, half_height = len(text) * _LETTER_PX[0] / 2, _LETTER_PX[1] / 2
        box = Box(x - half_width, y - half_height, x + half_width, y + half_height)
        if not any(map(box.iou, placed)):
            placed[box] = (text, x, y)
    return list(placed.values())


def _areas(space: SeenSpace, verdict: MapVerdict) -> dict[str, list[Points]]:
    """The outlines, in metres, of the seen floor, the hiding places and the walls."""
    can_hide = np.zeros(space.columns, bool)
    if verdict.hiding_places is not None:
        cells = (verdict.hiding_places[:, :2] - space.corner_m[:2]) // VOXEL_M
        can_hide[tuple(cells.astype(int).T)] = True

    def rings(columns: Mask) -> list[Points]:
        found, _ = cv2.findContours(
            columns.T.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        return [(ring[:, 0] + 0.5) * VOXEL_M + space.corner_m[:2] for ring in found]

    masks = {"seen": space.is_empty.any(axis=2), "hiding": can_hide, "walls": space.is_wall}
    return {name: rings(columns) for name, columns in masks.items()}
