"""Measures of a segmentation mask."""

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.boxes import Box

_CORE_QUANTILES = (0.05, 0.95)
_COVERAGE_CELLS = 24
_COVERAGE_RADIUS_CELLS = 4.5


def _as_bytes(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(mask).view(np.uint8)


def _bounds_xywh(mask: NDArray[np.bool_]) -> tuple[int, int, int, int]:
    """As `cv2.boundingRect`, but quicker on a mask that is mostly empty."""
    (rows,) = mask.any(axis=1).nonzero()
    if not len(rows):
        return 0, 0, 0, 0
    top, bottom = int(rows[0]), int(rows[-1]) + 1
    (columns,) = mask[top:bottom].any(axis=0).nonzero()
    left, right = int(columns[0]), int(columns[-1]) + 1
    return left, top, right - left, bottom - top


def bounding_box(mask: NDArray[np.bool_]) -> Box:
    x, y, width, height = _bounds_xywh(mask)
    return Box(x, y, x + width, y + height)


def core_box(mask: NDArray[np.bool_]) -> Box:
    """The box around most of a mask that is not empty. Stray specks do not widen it."""
    x, y, width, height = _bounds_xywh(mask)
    totals = (mask[y : y + height, x : x + width].sum(axis=axis).cumsum() for axis in (0, 1))
    (left, right), (top, bottom) = (
        np.searchsorted(total, np.multiply(_CORE_QUANTILES, total[-1])).tolist() for total in totals
    )
    return Box(x + left, y + top, x + right + 1, y + bottom + 1)


def mask_iou(first: NDArray[np.bool_], second: NDArray[np.bool_]) -> float:
    return np.count_nonzero(first & second) / max(np.count_nonzero(first | second), 1)


def coverage(mask: NDArray[np.bool_], pixel_uv: NDArray[np.intp]) -> float:
    """The share of the mask that has one of these pixels nearby, by the mask's own size.

    Points that only graze an edge, as the floor does at an object's foot, cover little of it.
    """
    if not len(pixel_uv):
        return 0.0
    x, y, width, height = _bounds_xywh(mask)
    size = (_COVERAGE_CELLS, _COVERAGE_CELLS)
    crop = _as_bytes(mask)[y : y + height, x : x + width]
    filled = cv2.resize(crop, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    columns = (pixel_uv[:, 0] - x) * _COVERAGE_CELLS // width
    rows = (pixel_uv[:, 1] - y) * _COVERAGE_CELLS // height
    empty = np.ones(size, np.uint8)
    empty[rows, columns] = 0
    near = cv2.distanceTransform(empty, cv2.DIST_L2, 3) <= _COVERAGE_RADIUS_CELLS
    return np.count_nonzero(filled & near) / max(np.count_nonzero(filled), 1)


def raggedness(mask: NDArray[np.bool_]) -> float:
    """How many times longer the mask's outline is than after smoothing: 1 for a clean one."""
    reach_px = min(0.01 * len(mask), np.count_nonzero(mask) ** 0.5 / 12)
    smooth = cv2.medianBlur(_as_bytes(mask), 2 * max(round(reach_px), 1) + 1)
    own_px, smooth_px = (
        sum(cv2.arcLength(contour, closed=True) for contour in contours)
        for contours, _ in (
            cv2.findContours(one, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
            for one in (_as_bytes(mask), smooth)
        )
    )
    return own_px / max(smooth_px, 1)


def outline_path(mask: NDArray[np.bool_]) -> str:
    """The mask's outlines and holes as SVG path data, true to within a pixel."""
    contours, _ = cv2.findContours(_as_bytes(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    polygons = (cv2.approxPolyDP(contour, 0.7, closed=True) for contour in contours)
    return "".join(f"M{' '.join(map(str, p.ravel().tolist()))}Z" for p in polygons if len(p) > 2)
