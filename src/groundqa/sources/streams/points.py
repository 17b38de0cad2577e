"""Decoding a PointCloud2 message to coordinates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.sources.streams.messages import CloudMessage

Points = NDArray[np.float32] | NDArray[np.float64]

MAX_POINTS = 10_000_000

_DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
_TIME_FIELDS = "t", "time", "timestamp", "time_stamp", "offset_time", "time_offset"


def decode_points(message: CloudMessage) -> Points:
    """The returns as (N, 3), in float64 only if the cloud needs it."""
    return decode_sweep(message, with_times=False)[0]


def decode_sweep(
    message: CloudMessage, *, with_times: bool
) -> tuple[Points, NDArray[np.float64] | None]:
    """The returns, and the time of each as its driver wrote it, if it did."""
    if message.width == 0 or message.height == 0:
        return np.empty((0, 3), np.float32), None
    axes = [_axis(message, name) for name in "xyz"]
    # One contiguous row per axis is the quickest both to fill and to project.
    xyz = np.empty((3, message.height, message.width), np.result_type(np.float32, *axes))
    with np.errstate(invalid="ignore"):
        xyz[0], xyz[1], xyz[2] = axes
    xyz = xyz.reshape(3, -1)
    is_return = np.isfinite(xyz).all(axis=0) & (xyz != 0).any(axis=0)  # a miss is NaN, or zeros
    points: Points = (xyz if is_return.all() else xyz[:, is_return]).T
    names = {field.name.lower() for field in message.fields if field.datatype in _DATATYPES}
    name = next((name for name in _TIME_FIELDS if with_times and name in names), None)
    with np.errstate(invalid="ignore"):
        return points, _axis(message, name).ravel()[is_return].astype(np.float64) if name else None


def _axis(message: CloudMessage, name: str) -> NDArray[np.number[Any]]:
    """A (height, width) view of one field."""
    field = next((field for field in message.fields if field.name.lower() == name), None)
    if field is None or field.datatype not in _DATATYPES:
        raise FrameError(f"the point cloud has no numeric field {name!r}")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype])
    width, height, point_step = message.width, message.height, message.point_step
    if min(width, height) < 0 or width * height > MAX_POINTS:
        raise FrameError(f"the cloud claims {width}x{height} points; the limit is {MAX_POINTS:,}")
    # Drivers leave row_step at 0, or at the size of the whole cloud, when rows are not padded.
    row_bytes = width * point_step
    is_padded = message.row_step > row_bytes and len(message.data) > row_bytes * height
    row_step = message.row_step if is_padded else row_bytes
    if not (
        0 <= field.offset <= point_step - dtype.itemsize
        and row_step * (height - 1) + row_bytes <= len(message.data)
    ):
        raise FrameError(
            f"the point cloud is damaged: {len(message.data):,} bytes do not hold {width}x{height} "
            f"points of {point_step} bytes with {name} at {field.offset}"
        )
    return np.ndarray((height, width), dtype, message.data, field.offset, (row_step, point_step))
