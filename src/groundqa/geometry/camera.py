"""The ideal camera that a rectified image belongs to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pinhole:
    """Intrinsics in pixels, for a camera frame with x right, y down and z forward."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
