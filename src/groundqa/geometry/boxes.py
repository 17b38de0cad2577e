"""Axis-aligned boxes in image pixels."""

from typing import NamedTuple

_EDGE = 0.01  # of the image's side


class Box(NamedTuple):
    x_min: float
    y_min: float
    x_max: float
    y_max: float

    @property
    def width(self) -> float:
        return self.x_max - self.x_min

    @property
    def height(self) -> float:
        return self.y_max - self.y_min

    @property
    def area(self) -> float:
        return max(self.width, 0.0) * max(self.height, 0.0)

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x_min + self.x_max) / 2, (self.y_min + self.y_max) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.x_min <= x <= self.x_max and self.y_min <= y <= self.y_max

    def intersection(self, other: "Box") -> "Box":
        """The shared part, which has no area if the boxes are apart."""
        return Box(
            max(self.x_min, other.x_min),
            max(self.y_min, other.y_min),
            min(self.x_max, other.x_max),
            min(self.y_max, other.y_max),
        )

    def is_at_edge_of(self, image: "Box") -> bool:
        """Whether the image's edge may cut off what is in the box."""
        x, y = _EDGE * image.width, _EDGE * image.height
        return self.intersection(Box(x, y, image.x_max - x, image.y_max - y)) != self

    def iou(self, other: "Box") -> float:
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared) if shared else 0.0

    def share_inside(self, other: "Box") -> float:
        """The part of this box that lies in `other`, from 0 to 1."""
        shared = self.intersection(other).area
        return shared / self.area if shared else 0.0

    def nesting(self, other: "Box") -> float:
        """The part of the smaller of two boxes that lies in the larger, from 0 to 1."""
        return max(self.share_inside(other), other.share_inside(self))
