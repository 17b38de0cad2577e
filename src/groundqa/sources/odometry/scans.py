"""A LiDAR's scans, and poses between them."""

from typing import NamedTuple

import numpy as np

from groundqa.geometry.transforms import Matrix, Pose, interpolate
from groundqa.sources.pose_files import as_pose_rows

MAX_GAP_S = 2.0  # after which the LiDAR could be anywhere


class Scan(NamedTuple):
    frame_index: int  # of the first frame that has it
    ts: float
    xyz: Matrix  # (N, 3), in the LiDAR's frame


class Placed(NamedTuple):
    frame_index: int
    ts: float
    world_from_lidar: Matrix


def between(first: Placed, second: Placed, ts: float) -> Matrix:
    """The pose at a time, if the LiDAR moves steadily. The time may lie outside the two."""
    if ts == second.ts or first.ts == second.ts:
        return second.world_from_lidar
    rows = as_pose_rows(np.array([first.world_from_lidar, second.world_from_lidar])).tolist()
    fraction = (ts - first.ts) / (second.ts - first.ts)
    return interpolate(Pose(*rows[0]), Pose(*rows[1]), fraction).matrix()
