"""Undoing a scanner's motion during one sweep."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.transforms import Matrix
from groundqa.sources.streams.points import Points

_MAX_SWEEP_S = 0.6
_MIN_SWEEP_S = _MAX_SWEEP_S / 1000  # so that exactly one unit fits
_UNITS_S = (1, 1e-3, 1e-6, 1e-9)
_STEPS = 8  # straight pieces: a turn of 20 degrees a sweep is then followed to 0.03% of the range


def is_named_deskewed(topic: str) -> bool:
    return bool(re.search("de_?skew|undistort|compensat|registered|rectified", topic.lower()))


def seconds_after_stamp(times: NDArray[np.float64], stamp: float) -> NDArray[np.float64] | None:
    """Points' times as offsets from their cloud's stamp, or None if they describe no sweep.

    Drivers write seconds or any smaller unit, since 1970 or from the stamp. Times on a clock of
    their own are taken to start at the stamp.
    """
    if not (len(times) and np.isfinite(times).all()):
        return None
    span = float(np.ptp(times))
    unit_s = next((unit for unit in _UNITS_S if _MIN_SWEEP_S < span * unit <= _MAX_SWEEP_S), None)
    if unit_s is None:
        return None
    times_s, first_s = times * unit_s, float(times.min()) * unit_s
    origin_s = next((zero for zero in (stamp, 0) if abs(first_s - zero) <= _MAX_SWEEP_S), first_s)
    return times_s - origin_s


def knots_s(offsets_s: NDArray[np.float64]) -> list[float]:
    """The offsets at which `deskewed` needs the scanner's motion."""
    return [float(each) for each in np.linspace(offsets_s.min(), offsets_s.max(), _STEPS + 1)]


def deskewed(
    points_xyz: Points, offsets_s: NDArray[np.float64], motions: Sequence[Matrix]
) -> Points:
    """The points as a scanner that stood still at the stamp would have measured them.

    Each motion moves points from the scanner at one of `knots_s` to the scanner at the stamp.
    """
    entries = np.array(motions)[:, :3].transpose(1, 2, 0).astype(points_xyz.dtype)
    place = (offsets_s - offsets_s.min()) / np.ptp(offsets_s) * _STEPS
    step = np.minimum(place.astype(np.intp), _STEPS - 1)
    share = (place - step).astype(points_xyz.dtype)
    at_point = entries.take(step, 2) + share * np.diff(entries).take(step, 2)
    moved: Points = (np.einsum("ijn,jn->in", at_point[:, :3], points_xyz.T) + at_point[:, 3]).T
    return moved
