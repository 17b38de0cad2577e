"""Sensor noise, which grows with range, and every tolerance that has to allow for it."""

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

_Ranges = TypeVar("_Ranges", float, NDArray[np.float64])


class RangeNoise(NamedTuple):
    """A length of `fixed_m` plus `share` of the range."""

    fixed_m: float
    share: float

    def at(self, range_m: _Ranges) -> _Ranges:
        return self.fixed_m + self.share * range_m


# A change here changes labels, so it raises `rules_version` or a family's `revision`.
MEDIAN_RANGE = RangeNoise(0, 0.02)  # the sensor's error in an object's range
CLOSEST_POINT = RangeNoise(0, 0.015)  # points this much farther may be the closest one
FLAT_SIDE = RangeNoise(0.015, 0.004)  # the mean distance of a flat side's points from it
FLOOR_INLIER = RangeNoise(0.02, 0.005)  # a point this near a plane supports it as the floor
ON_FLOOR = RangeNoise(0.03, 0.005)  # a point this near the fitted floor lies on it
SAME_POINT = RangeNoise(0.05, 0.02)  # between one surface point in two frames' clouds
SAME_OBSTACLE = RangeNoise(0.1, 0.02)  # between hits on one obstacle
SAME_SURFACE = RangeNoise(0.1, 0.03)  # between points that are neighbours in the image
SAME_BODY = RangeNoise(0.25, 0.05)  # the widest gap in depth within one object

# The checks of a recording allow no fixed part, since the unit of its depth may be wrong.
SMOOTH_PATCH = RangeNoise(0, 0.008)  # the roughness of a real depth camera's wall
MEETS_SURFACE = RangeNoise(0, 0.03)  # a point this near another frame's surface lies on it
CLEAR_OF_SURFACE = RangeNoise(0, 0.06)  # one this far in front of it was seen through
