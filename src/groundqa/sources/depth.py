"""Turning a depth image into points."""

import math
import struct
from functools import lru_cache
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from groundqa.errors import FrameError
from groundqa.geometry.panorama import VIEW_DEG
from groundqa.geometry.rectification import Rectifier, rectifier_for
from groundqa.sources.frame import REGISTERED, AlignedCloud, NoCloud
from groundqa.sources.options import Flag, SourceOptions
from groundqa.sources.pixels import PNG_MAGIC, StoredImage, image_size, raw_samples

MILLIMETRES = 0.001
MAX_POINTS = 80_000  # every second pixel of 640x480: finer than any mask's outline is right

_MAX_DEPTH_M = 1000
_SHAPE_TOLERANCE = 0.02  # ScanNet shows one view at 1296x968 and at 640x480
_SATURATED = 65_535  # what several sensors write for no return
# A surface that recedes this many times faster than it moves sideways is seen within 3 degrees of
# edge-on, where no depth camera can measure. Noise alone makes steps of up to the second figure.
_MAX_SLOPE, _NOISE_SHARE = 20, 0.025
_RAW_TYPES = {"16uc1": "u2", "mono16": "u2", "16sc1": "i2", "32fc1": "f4", "64fc1": "f8"}
_CONFIG = struct.Struct("<iff")  # what compressed_depth_image_transport puts before its PNG

Depth = NDArray[np.uint16] | NDArray[np.float32]


class DepthOptions(SourceOptions):
    depth_scale: Annotated[float | None, Flag("METRES")] = Field(
        default=None,
        ge=1e-6,
        le=1000,
        title="Depth scale (m)",
        description="Metres for each unit of a depth image, where the format does not say.",
    )
    depth_along_ray: Annotated[bool | None, Flag("")] = Field(
        default=None,
        title="Depth along the ray",
        description="Whether depth is the distance along each ray. By default this is worked out.",
    )


def decode_depth(stored: StoredImage) -> Depth:
    """The stored values: integers in the sensor's units, or floats, which are usually metres.

    Depth in a form that is not read raises `NoCloud`, so that its frame keeps the image.
    """
    encoding = stored.encoding.strip().lower()
    if not stored.is_compressed:
        if encoding not in _RAW_TYPES:
            raise NoCloud(f"the depth encoding {encoding[:40]!r} is not 16UC1, 32FC1 or mono16")
        samples = raw_samples(stored, *image_size(stored), 1, _RAW_TYPES[encoding])[..., 0]
        with np.errstate(over="ignore", invalid="ignore"):
            if samples.dtype.kind == "f":
                return samples.astype(np.float32, copy=False)
        return (samples.clip(0) if encoding == "16sc1" else samples).astype(np.uint16, copy=False)
    if "rvl" in encoding:
        raise NoCloud("the depth is compressed with RVL; record it with the format png")
    image_size(stored)
    start = bytes(stored.data[: _CONFIG.size + len(PNG_MAGIC)]).find(PNG_MAGIC)
    values = None
    if start >= 0:
        values = cv2.imdecode(np.frombuffer(stored.data[start:], np.uint8), cv2.IMREAD_UNCHANGED)
        if values is None:
            raise FrameError("the depth image is damaged and cannot be decoded")
    if values is None or values.dtype != np.uint16 or values.ndim != 2:
        raise NoCloud(
            "the depth image is not a 16-bit grey PNG; a JPEG or a coloured picture of depth has "
            "lost its distances, so record the raw or compressedDepth stream"
        )
    if start == _CONFIG.size and encoding.startswith("32f"):  # which is stored as its inverse
        _, numerator, offset = _CONFIG.unpack_from(stored.data)
        with np.errstate(all="ignore"):
            depth_m = np.float32(numerator) / (values - np.float32(offset))
        return np.where(values > 0, depth_m, 0).astype(np.float32)
    return np.asarray(values, np.uint16)


def registered_cloud(
    depth: Depth, ts: float, scale_m: float | None, colour: Rectifier, *, is_rectified: bool
) -> AlignedCloud:
    """The cloud of a depth image that shows the colour image's view, at any size."""
    (height, width), lens = depth.shape, colour.lens
    across, down = width / lens.width, height / lens.height
    if abs(across / down - 1) > _SHAPE_TOLERANCE and not lens.resized(width, height):
        raise NoCloud(
            f"the depth image is {width}x{height} but the colour image is {lens.width}x"
            f"{lens.height}, which is another shape; save depth that is aligned to colour"
        )
    lens = lens.reframed(np.diag([across, down, 1]), width, height)
    points_xyz = depth_to_points(depth, scale_m, rectifier_for(lens), is_rectified=is_rectified)
    unturned = np.eye(4) if is_rectified else colour.rectified_from_optical(with_baseline=False)
    unit_m = depth_unit_m(depth, scale_m)
    return AlignedCloud(points_xyz, ts, unturned, REGISTERED, unit_m, bool(colour.panorama))


def depth_unit_m(depth: Depth, scale_m: float | None) -> float:
    return scale_m or (1 if depth.dtype.kind == "f" else MILLIMETRES)


def depth_to_points(
    depth: Depth, scale_m: float | None, rectifier: Rectifier, *, is_rectified: bool
) -> NDArray[np.float32]:
    """Points on an even grid of pixels, in the frame of the camera that took the depth image.

    Holes give none. Nor do flying pixels, which hang between an edge and what lies behind it.
    A panorama has no one axis, so its depth is the range along each ray.
    """
    lens = rectifier.lens
    if depth.shape != (lens.height, lens.width):
        raise NoCloud(
            f"the depth image is {depth.shape[1]}x{depth.shape[0]} but its calibration is for "
            f"{lens.width}x{lens.height}"
        )
    most_points = MAX_POINTS * (
        rectifier.panorama.across_deg / VIEW_DEG if rectifier.panorama else 1
    )
    stride = math.ceil(math.sqrt(depth.size / most_points))
    padded = np.pad(depth, 1, mode="edge")
    centre, left, right, above, below = (
        padded[row : row + lens.height : stride, column : column + lens.width : stride]
        .astype(np.float32)
        .ravel()
        for row, column in ((1, 1), (1, 0), (1, 2), (0, 1), (2, 1))
    )
    is_float = depth.dtype.kind == "f"
    with np.errstate(invalid="ignore", over="ignore"):
        step = centre * max(_MAX_SLOPE / rectifier.camera.fx, _NOISE_SHARE)
        is_held = (np.abs(centre - left) <= step) | (np.abs(centre - right) <= step)
        is_held &= (np.abs(centre - above) <= step) | (np.abs(centre - below) <= step)
        depth_m = centre * np.float32(depth_unit_m(depth, scale_m))
    is_held &= (depth_m > 0) & (depth_m < _MAX_DEPTH_M) & (is_float | (centre != _SATURATED))
    kept = np.flatnonzero(is_held)
    points_xyz: NDArray[np.float32] = _rays(rectifier, stride, is_rectified).take(kept, 1)
    points_xyz *= depth_m[kept]
    return points_xyz.T


@lru_cache(maxsize=4)
def _rays(rectifier: Rectifier, stride: int, is_rectified: bool) -> NDArray[np.float32]:
    """(3, N), through the middle of each sampled pixel, and as long as a depth of 1."""
    camera, lens = rectifier.camera, rectifier.lens
    rows, columns = np.mgrid[: lens.height : stride, : lens.width : stride]
    pixel_uv = np.column_stack([columns.ravel(), rows.ravel()]) + 0.5
    if rectifier.panorama:
        return np.ascontiguousarray(rectifier.panorama.rays(pixel_uv).T, np.float32)
    if is_rectified:
        xy = (pixel_uv - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    else:
        xy = rectifier.undistort(pixel_uv)
    return np.vstack([xy.T, np.ones(len(xy))]).astype(np.float32)
