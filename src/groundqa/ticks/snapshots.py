"""Reading a snapshot by its attributes: ours, xiao-hei-vln's, or one that holds ROS messages."""

import io
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.ticks.layout import CLOUD_FIELDS, question_type_of

JPEG_QUALITY = 90

# A ROS encoding -> bytes per pixel, and the OpenCV conversion to BGR where one is needed.
_ENCODINGS = {
    "bgr8": (3, None),
    "8uc3": (3, None),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "8uc4": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "mono8": (1, None),
    "8uc1": (1, None),
    "mono16": (2, None),
    "16uc1": (2, None),
    "yuv422": (2, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2BGR_YUY2),
    "bayer_rggb8": (1, cv2.COLOR_BayerRGGB2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerBGGR2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGBRG2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGRBG2BGR),
}


def member(source: Any, name: str) -> Any:
    return source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)


def seconds(stamp: Any) -> float:
    for method in ("to_seconds", "to_sec"):  # the second is ROS 1's
        if hasattr(stamp, method):
            return float(getattr(stamp, method)())
    if member(stamp, "sec") is not None:
        return float(member(stamp, "sec") + member(stamp, "nanosec") * 1e-9)
    return float(stamp)


def question_text(snapshot: Any) -> Any:
    question = member(snapshot, "question")
    return question if isinstance(question, str) else member(question, "text")


def question_type(snapshot: Any) -> Any:
    if kind := member(member(snapshot, "question"), "type"):
        return getattr(kind, "value", kind)
    text = question_text(snapshot)
    return None if text is None else question_type_of(text)


def pose(snapshot: Any) -> dict[str, dict[str, float]] | None:
    if (source := member(snapshot, "pose")) is None:
        return None
    return {
        part: {axis: float(member(member(source, part), axis)) for axis in axes}
        for part, axes in (("position", "xyz"), ("orientation", "xyzw"))
    }


def stamps(snapshot: Any) -> dict[str, float]:
    """When each sensor's data was captured, keyed as in the record."""
    given = member(snapshot, "stamps") or {}
    found = {}
    for name, field in {"image": "image", "pose": "pose", **CLOUD_FIELDS}.items():
        stamp = given.get(field, member(member(member(snapshot, field), "header"), "stamp"))
        if stamp is not None:
            found[name] = seconds(stamp)
    return found


def jpeg_of(image: Any) -> bytes:
    """Encode an array in BGR order, a Pillow image, or anything shaped like sensor_msgs/Image."""
    if isinstance(image, np.ndarray):
        pixels = image
    elif hasattr(image, "convert"):
        pixels = np.asarray(image.convert("RGB"))[..., ::-1]
    else:
        pixels = _pixels_of_frame(image)
    if pixels.dtype != np.uint8:
        raise ValueError(f"the pixels are {pixels.dtype}; convert them to uint8")
    encoded, jpeg = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    if not encoded:
        raise ValueError(f"an image of shape {pixels.shape} does not fit in a JPEG")
    return jpeg.tobytes()


def _pixels_of_frame(frame: Any) -> NDArray[Any]:
    encoding = str(member(frame, "encoding") or "bgr8").lower()
    if encoding not in _ENCODINGS:
        raise ValueError(f"the encoding {encoding!r} is not supported; convert the frame to bgr8")
    pixel_bytes, conversion = _ENCODINGS[encoding]
    height, width = int(member(frame, "height")), int(member(frame, "width"))
    step = int(member(frame, "step") or width * pixel_bytes)
    data = np.frombuffer(member(frame, "data"), np.uint8)
    if step < width * pixel_bytes or data.size < step * height:
        raise ValueError(f"{data.size} bytes, {step} a row, are not {width}x{height} {encoding}")
    rows = data[: step * height].reshape(height, step)[:, : width * pixel_bytes]
    pixels = rows.reshape(height, width, pixel_bytes)
    if conversion is not None:
        return cv2.cvtColor(pixels, conversion)
    if pixel_bytes == 2:
        # Depth and 12-bit cameras use a sliver of the range, so stretch it to be seen.
        levels = pixels.copy().view(">u2" if member(frame, "is_bigendian") else "<u2")
        return np.asarray(levels * (255 / max(int(levels.max()), 1)), np.uint8)
    return pixels


def npy_of(cloud: Any) -> bytes:
    """The .npy file of an (N, 4) or (N, 3) array, or of an object that has one as `points`."""
    held = member(cloud, "points")
    points = np.asarray(cloud if held is None else held, np.float32)
    if points.size == 0:
        points = points.reshape(0, 4)
    if points.ndim != 2 or points.shape[1] not in (3, 4):
        raise ValueError(f"the points have shape {points.shape}; give (N, 4) or (N, 3)")
    if points.shape[1] == 3:
        points = np.pad(points, ((0, 0), (0, 1)))
    points = np.ascontiguousarray(points)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(points))
    return b"".join((header.getvalue(), points.data))
