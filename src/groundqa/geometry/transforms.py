"""Rigid transforms as 4x4 matrices, named `a_from_b`: `p_a = a_from_b @ p_b`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

MAX_OFFSET_M = 1e9


class Pose(NamedTuple):
    """A translation in metres and a quaternion with its scalar last.

    The arithmetic is on plain floats: it runs for every TF edge of every frame, where SciPy's
    `Rotation` would cost a tenth of the frame.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @property
    def is_valid(self) -> bool:
        """False for the all-zero and NaN poses that unset fields leave in recordings."""
        return math.hypot(*self[:3]) < MAX_OFFSET_M and 0.5 < math.hypot(*self[3:]) < 2

    def unit_quaternion(self) -> list[float]:
        norm = math.hypot(*self[3:])
        return [part / norm for part in self[3:]]

    def inverse(self) -> "Pose":
        x, y, z, w = self.unit_quaternion()
        return Pose(*invert(self.matrix())[:3, 3].tolist(), -x, -y, -z, w)  # type: ignore[call-arg]

    def matrix(self) -> Matrix:
        x, y, z, w = self.unit_quaternion()
        return np.array(
            [
                [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), self.x],
                [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), self.y],
                [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), self.z],
                [0.0, 0.0, 0.0, 1.0],
            ]
        )


def interpolate(start: Pose, end: Pose, fraction: float) -> Pose:
    """Move in a straight line and turn at a steady rate, the short way round."""
    if start == end:
        return start
    q_start, q_end = start.unit_quaternion(), end.unit_quaternion()
    cosine = sum(a * b for a, b in zip(q_start, q_end, strict=True))
    angle = math.acos(min(abs(cosine), 1.0))
    weight_start, weight_end = (
        math.sin(share * angle) / math.sin(angle) if angle > 1e-6 else share
        for share in (1 - fraction, fraction)
    )
    weight_end = math.copysign(weight_end, cosine)
    return Pose(
        *(a + fraction * (b - a) for a, b in zip(start[:3], end[:3], strict=True)),
        *(weight_start * a + weight_end * b for a, b in zip(q_start, q_end, strict=True)),
    )


def invert(a_from_b: Matrix) -> Matrix:
    b_from_a = np.eye(4)
    b_from_a[:3, :3] = a_from_b[:3, :3].T
    b_from_a[:3, 3] = -b_from_a[:3, :3] @ a_from_b[:3, 3]
    return b_from_a


def turn_deg(a_from_b: Matrix) -> float:
    """The angle of a transform's rotation, about whichever axis."""
    return math.degrees(math.acos(min(max((np.trace(a_from_b[:3, :3]) - 1) / 2, -1), 1)))


def is_rotation(matrix: Matrix) -> bool:
    """Whether a 3x3 matrix is a rotation, allowing for numbers typed with three decimals."""
    return bool(
        np.all(np.abs(matrix) < 2)
        and np.allclose(matrix @ matrix.T, np.eye(3), atol=5e-3)
        and np.linalg.det(matrix) > 0
    )
