"""Upright 3D boxes in the map frame (metres, Z up), and how much two of them overlap."""

import math
from dataclasses import dataclass
from functools import cached_property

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
        return math.prod(max(edge, 0.0) for edge in self.size)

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
    low = max(box.center[axis] - box.size[axis] / 2 for box in (a, b))
    high = min(box.center[axis] + box.size[axis] / 2 for box in (a, b))
    return max(high - low, 0.0)


def _iou(a: OrientedBox, b: OrientedBox, shared_volume: float) -> float:
    if a.volume == 0 or b.volume == 0:
        return 0.0
    # Rounded, so that an overlap of exactly one half is not judged to be just under it.
    return round(shared_volume / (a.volume + b.volume - shared_volume), 9)


def axis_aligned_iou(a: OrientedBox, b: OrientedBox) -> float:
    """The IoU of the xiao-hei scorer: both headings are ignored, and sizes lie along x, y, z."""
    return _iou(a, b, math.prod(_shared_length(a, b, axis) for axis in range(3)))


def oriented_iou(a: OrientedBox, b: OrientedBox) -> float:
    shared_area = a.footprint.intersection(b.footprint).area
    return min(_iou(a, b, shared_area * _shared_length(a, b, 2)), 1.0)
