"""Scans as bare 32-bit floats. KITTI has 4 for each point, but its layout is used with 3 to 8."""

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError

USUAL_WIDTH = 4  # x, y, z and reflectance

_WIDTHS = range(3, 9)
_SAMPLE_FLOATS = 84_000
_BINS = 8
_MIN_EVIDENCE = 0.02  # in nats


def floats_per_point(content: bytes) -> int:
    """The period with which the kinds of value repeat. The file's size often fits several.

    At the right period, a value's column says most about its size: x, z and a ring number each
    have a spread of their own. A multiple of the period says no more, and any other says less.
    """
    values = np.frombuffer(content, "<f4", len(content) // 4)
    if len(values) < 50 * max(_WIDTHS):
        return USUAL_WIDTH
    start = max(len(values) - _SAMPLE_FLOATS, 0) // 2  # from the middle: some scans open with zeros
    values = np.nan_to_num(values[start : start + _SAMPLE_FLOATS])
    bins = np.searchsorted(np.sort(values), values) * _BINS // len(values)
    evidence = {width: _mutual_information(bins, width) for width in _WIDTHS}
    best = max(evidence.values())
    if best < _MIN_EVIDENCE:
        return USUAL_WIDTH
    return next(width for width in _WIDTHS if evidence[width] > 0.9 * best)


def scan_points(content: bytes, width: int, name: str) -> NDArray[np.float32]:
    """The x, y and z of each return."""
    if len(content) % (4 * width):
        raise FrameError(f"{name} is cut short, or is not {width} floats for each point")
    points_xyz = np.frombuffer(content, "<f4").reshape(-1, width)[:, :3]
    points_xyz = points_xyz[np.isfinite(points_xyz).all(axis=1) & points_xyz.any(axis=1)]
    sizes = np.abs(points_xyz[:: len(points_xyz) // 500 + 1])
    if np.count_nonzero((sizes > 1e8) | ((sizes > 0) & (sizes < 1e-12))) > 0.1 * sizes.size:
        raise FrameError(f"{name} does not hold 32-bit floats; save its points as float32")
    return np.asarray(points_xyz, np.float32)


def _mutual_information(bins: NDArray[np.intp], width: int) -> float:
    """Between a value's column and its bin, less what chance alone would give."""
    cells = np.arange(len(bins)) % width * _BINS + bins
    joint = np.bincount(cells, minlength=width * _BINS).reshape(width, _BINS) / len(bins)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    seen = joint > 0
    by_chance = (width - 1) * (_BINS - 1) / (2 * len(bins))
    return float(np.sum(joint[seen] * np.log(joint[seen] / apart[seen])) - by_chance)
