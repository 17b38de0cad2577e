"""Left, right and behind, on the floor's plane."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from groundqa.questions.family import Rejection
from groundqa.questions.views.strip import Place

DIRECTIONS = ("left", "right", "behind")
BEHIND_DEG, MARGIN_DEG = 135, 15
REASONS = {"direction_near_border": "The direction may be too near a border between two answers."}

Vector = Sequence[float] | NDArray[np.float64]


def turn_deg(ahead: Vector, towards: Vector, up: Vector) -> float:
    """How far to turn to the left, about `up`, from one direction to another."""
    (ax, ay, az), (bx, by, bz), (x, y, z) = ahead, towards, up
    sine = x * (ay * bz - az * by) + y * (az * bx - ax * bz) + z * (ax * by - ay * bx)
    cosine = ax * bx + ay * by + az * bz - (ax * x + ay * y + az * z) * (bx * x + by * y + bz * z)
    return math.degrees(math.atan2(sine, cosine))


def direction_of(turns_deg: Sequence[float], error_deg: float = 0) -> str | None:
    """None within the margin or the error of a border, or if a later turn gives another answer.

    The first turn is between the centres of what was seen. The rest allow for unseen backs.
    """
    size_deg = abs(turns_deg[0])
    if min(size_deg, abs(size_deg - BEHIND_DEG)) < max(MARGIN_DEG, error_deg):
        return None
    direction, *others = {DIRECTIONS[2 if abs(at) > BEHIND_DEG else at < 0] for at in turns_deg}
    return None if others else direction


def bearing_error_deg(start: Place, end: Place, up: Vector) -> float:
    """How far off the direction from one place to another may be."""
    apart = end.centre_xyz - start.centre_xyz
    level_m = float(np.linalg.norm(np.cross(apart, up)))
    error_m = math.hypot(start.error_m, end.error_m)
    return math.degrees(math.asin(error_m / level_m)) if error_m < level_m else 180


def sure_direction(turns_deg: Sequence[float], error_deg: float, what: str) -> tuple[str, str]:
    """The answer and its angle in words, if no error could change it."""
    angle = f"{abs(turns_deg[0]):.0f} degrees to the {DIRECTIONS[turns_deg[0] < 0]}"
    if not (direction := direction_of(turns_deg, error_deg)):
        is_near_border = not direction_of(turns_deg[:1], error_deg)
        doubt = f"give or take {error_deg:.0f}" if is_near_border else "but a back is unseen"
        raise Rejection("direction_near_border", f"{what} is {angle}, {doubt}")
    return direction, angle
