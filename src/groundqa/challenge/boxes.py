"""Upright 3D boxes in the map frame (metres, Z up), and how much two of them overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from shapely import Polygon

Vector = tuple[float, float, float]

# Far beyond any building, and small enough that volumes and distances stay finite.
MAX_COORDINATE_M = 1e7


@dataclass(frozen=True)
class OrientedBox:
    center: Vector
    size: Vector  # full edge lengths: along the heading, across it, up
    heading_rad: float = 0.0  # counter-clockwise about Z

    @property
    def bottom(self) -> float:
        return self.center[2] - self.size[2] / 2

    @property
    def top(self) -> float:
        return self.center[2] + self.size[2] / 2

    @property
    def volume(self) -> float:
        return math.prod(self.size) if min(self.size) > 0 else 0.0

    @cached_property
    def corners_xy(self) -> list[tuple[float, float]]:
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        x, y, _ = self.center
        half_length, half_width = self.size[0] / 2, self.size[1] / 2
        return [
            (x + along * cos - across * sin, y + along * sin + across * cos)
            for along, across in (
                (half_length, half_width),
                (-half_length, half_width),
                (-half_length, -half_width),
                (half_length, -half_width),
            )
        ]

    @cached_property
    def footprint(self) -> Polygon:
        # The hull of a box with no width is a line, which is valid where the polygon is not.
        return Polygon(self.corners_xy).convex_hull


def center_distance_m(a: OrientedBox, b: OrientedBox) -> float:
    return math.dist(a.center, b.center)


def gap_m(a: OrientedBox, b: OrientedBox) -> float:
    """The shortest distance between the two boxes' surfaces; 0 if they touch."""
    vertical = max(a.bottom - b.top, b.bottom - a.top, 0.0)
    return math.hypot(a.footprint.distance(b.footprint), vertical)


def _shared_length(a: OrientedBox, b: OrientedBox, axis: int) -> float:
    low = max(a.center[axis] - a.size[axis] / 2, b.center[axis] - b.size[axis] / 2)
    high = min(a.center[axis] + a.size[axis] / 2, b.center[axis] + b.size[axis] / 2)
    return max(high - low, 0.0)


def _iou(a: OrientedBox, b: OrientedBox, shared_volume: float) -> float:
    if 0 in (volumes := (a.volume, b.volume)):
        return 0.0
    # Rounded, so that an overlap of exactly one half is not judged to be just under it.
    return round(shared_volume / (sum(volumes) - shared_volume), 9)


def axis_aligned_iou(a: OrientedBox, b: OrientedBox) -> float:
    """The IoU of the xiao-hei scorer: both headings are ignored, and sizes lie along x, y, z."""
    return _iou(a, b, math.prod(_shared_length(a, b, axis) for axis in range(3)))


def oriented_ious(pairs: Sequence[tuple[OrientedBox, OrientedBox]]) -> list[float]:
    """The IoU of each pair with its headings. Shapely is ten times quicker on many at once."""
    corners = np.array([(a.corners_xy, b.corners_xy) for a, b in pairs]).reshape(-1, 2, 4, 2)
    footprints = shapely.polygons(corners)
    footprints[~shapely.is_valid(footprints)] = Polygon()  # a box with no width covers nothing
    shared_areas = shapely.area(shapely.intersection(*footprints.T)).tolist()
    return [
        min(_iou(a, b, area * _shared_length(a, b, 2)), 1.0)
        for (a, b), area in zip(pairs, shared_areas, strict=True)
    ]
