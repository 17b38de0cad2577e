"""Filling the gaps of a sparse scan from its neighbours in time, without smearing what moves.

Points are in the frame of the LiDAR as it took the scan that is filled.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.overlap import Points

_CELL_DEG = 4
# Points to a square degree. A Livox Mid-360 gives about 0.5 in a scan, and a VLP-16 nearly 3.
_DENSE = 2.0
_RAYS_AROUND = 4
_REACH_GAPS = 2  # how far the rays around a point may lie, in the scan's usual gaps


def scans_wanted(scan_xyz: Points) -> int:
    """How many scans like this one make a cloud that is dense enough to measure masks with."""
    x, y, z = scan_xyz.T
    cells = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]) // _CELL_DEG
    counts = np.unique(cells[0] * 360 + cells[1], return_counts=True)[1]
    return int(np.ceil(_DENSE * _CELL_DEG**2 / np.median(counts))) if len(counts) else 1


def joined(own_xyz: Points, earlier_xyz: Points, later_xyz: Points) -> Points:
    """The scan, with those of the other points that were in place when it was taken.

    Such a point lies on a surface that the scan met. Or it slipped between the scan's rays, as a
    small thing does, and was there both before and after. One beside a much nearer surface is
    left out, since that may hide it, and a mask would then measure the background.
    """
    if len(own_xyz) <= _RAYS_AROUND:
        return own_xyz
    own_m = np.linalg.norm(own_xyz, axis=1)
    rays = scipy.spatial.KDTree(own_xyz / own_m[:, None])
    gaps, _ = rays.query(rays.data[:: len(own_xyz) // 200 + 1], [_RAYS_AROUND + 1])
    reach = _REACH_GAPS * float(np.median(gaps))
    met_m = np.append(own_m, np.nan)  # the tree gives that last index for no ray within reach
    parts = [own_xyz]
    for xyz, opposite_xyz in ((earlier_xyz, later_xyz), (later_xyz, earlier_xyz)):
        range_m = np.linalg.norm(xyz, axis=1, keepdims=True)
        _, around = rays.query(xyz / range_m, _RAYS_AROUND, distance_upper_bound=reach)
        behind_m, slack_m = range_m - met_m[around], noise.SAME_POINT.at(range_m)
        may_be_hidden = (behind_m > noise.SAME_BODY.at(range_m)).any(axis=1)
        is_kept = (np.abs(behind_m) <= slack_m).any(axis=1) & ~may_be_hidden
        is_hidden = may_be_hidden | ((behind_m > 0).any(axis=1) & ~(behind_m < 0).any(axis=1))
        unsure = ~is_kept & ~is_hidden
        is_kept[unsure] = _is_near(xyz[unsure], opposite_xyz, slack_m[unsure, 0])
        parts.append(xyz[is_kept])
    return np.vstack(parts)


def _is_near(xyz: Points, other_xyz: Points, within_m: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(scipy.spatial.KDTree(other_xyz).query(xyz)[0] <= within_m)
