"""Decoding a stored image to RGB."""

import io
import math
from dataclasses import dataclass
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.files.images import Image, declared_size

MAX_PIXELS = 50_000_000
MAX_SIDE_PX = 16_384
PNG_MAGIC = b"\x89PNG"

_Layout = tuple[int, int, int | None]  # channels, bytes per channel and the conversion to RGB

# Channels and the conversion to RGB. OpenCV names a Bayer pattern by its second row, so ROS's
# RGGB is OpenCV's BG.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_PLANAR_LAYOUTS = {"nv12": cv2.COLOR_YUV2RGB_NV12, "nv21": cv2.COLOR_YUV2RGB_NV21}
_ALIASES = {
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "yuy2": "yuyv",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
}
_NPY_ENCODINGS = {"u2": "16UC1", "i2": "16SC1", "f4": "32FC1", "f8": "64FC1"}
_DEPTH_ENCODINGS = ("16uc1", "16sc1", "32fc1", "64fc1")


@dataclass(frozen=True)
class StoredImage:
    """A JPEG or PNG, or rows of raw pixels with their encoding as ROS names it."""

    encoding: str
    data: memoryview
    is_compressed: bool = False
    width: int = 0
    height: int = 0
    step: int = 0
    is_bigendian: bool = False


def npy_array(content: bytes) -> NDArray[Any]:
    """An array that NumPy saved, or a ValueError. Nothing is unpickled, or allocated on trust."""
    file = io.BytesIO(content)
    try:
        is_first_version = npy.read_magic(file) == (1, 0)
        shape, is_fortran_order, dtype = (
            npy.read_array_header_1_0(file) if is_first_version else npy.read_array_header_2_0(file)
        )
        samples = np.frombuffer(content, dtype, math.prod(shape), file.tell())
        return samples.reshape(shape, order="F" if is_fortran_order else "C")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise ValueError(str(error)[:100]) from None


def npy_image(content: bytes, name: str) -> StoredImage:
    """A one-channel image that NumPy saved."""
    try:
        saved = npy_array(content)
        pixels, dtype = saved.squeeze(), saved.dtype
        if len(sides := pixels.shape) != 2 or dtype.str[1:] not in _NPY_ENCODINGS:
            raise ValueError(f"it holds {dtype} in the shape {saved.shape}")
    except ValueError as error:
        raise FrameError(
            f"{name} is not an image of floats or 16-bit integers: {error!s:.100}"
        ) from None
    encoding, is_bigendian = _NPY_ENCODINGS[dtype.str[1:]], dtype.str[0] == ">"
    return StoredImage(
        encoding, memoryview(pixels.tobytes()), False, sides[1], sides[0], 0, is_bigendian
    )


def is_depth(stored: StoredImage) -> bool:
    encoding = stored.encoding.lower()
    return encoding.startswith(_DEPTH_ENCODINGS) or "compresseddepth" in encoding


def is_16_bit_grey(stored: StoredImage) -> bool:
    if stored.is_compressed:
        return bytes(stored.data[:4]) == PNG_MAGIC and bytes(stored.data[24:26]) == b"\x10\x00"
    return stored.encoding.lower() == "mono16"


def image_size(stored: StoredImage) -> tuple[int, int]:
    """Width and height, found without decoding and checked against the limits."""
    size = declared_size(stored.data) if stored.is_compressed else (stored.width, stored.height)
    if size is None:
        raise FrameError(
            f"the compressed image, of format {stored.encoding[:40]!r}, is damaged or is neither "
            "JPEG nor PNG; other formats must be republished as one of these"
        )
    width, height = size
    if min(width, height) < 1 or max(width, height) > MAX_SIDE_PX or width * height > MAX_PIXELS:
        raise FrameError(
            f"the image claims to be {width}x{height}; the limits are {MAX_SIDE_PX:,} pixels "
            f"a side and {MAX_PIXELS:,} in all"
        )
    return width, height


def decode_pixels(stored: StoredImage) -> Image:
    if is_depth(stored):
        raise FrameError("this is a depth image; choose the camera's with --image-topic")
    width, height = image_size(stored)
    try:
        if stored.is_compressed:
            return _decode_compressed(stored, width, height)
        if conversion := _PLANAR_LAYOUTS.get(stored.encoding.lower()):
            # The colour plane follows the brightness plane, as half as many rows again.
            planes = _decode_raw(stored, width, height * 3 // 2, (1, 1, None))
            return _converted(planes, conversion)
        return _decode_raw(stored, width, height, _layout(stored.encoding))
    except cv2.error:
        raise FrameError(f"the {width}x{height} image is damaged and cannot be decoded") from None


def _decode_compressed(stored: StoredImage, width: int, height: int) -> Image:
    # image_transport compresses a Bayer mosaic as a grey picture: "bayer_rggb8; jpeg compressed".
    source = stored.encoding.lower().partition(";")[0].strip()
    is_mosaic = source.startswith("bayer_") and "bgr8" not in stored.encoding
    flags = cv2.IMREAD_GRAYSCALE if is_mosaic else cv2.IMREAD_COLOR_RGB
    pixels = cv2.imdecode(
        np.frombuffer(stored.data, np.uint8),
        flags | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION,
    )
    if pixels is None or pixels.shape[:2] != (height, width):
        raise FrameError("the compressed image is damaged and cannot be decoded")
    pixels = pixels if pixels.dtype == np.uint8 else _as_eight_bits(pixels)
    return _converted(pixels, _layout(source)[2] if is_mosaic else None)


def _layout(encoding: str) -> _Layout:
    name = encoding.strip().lower()
    name = _ALIASES.get(name, name)
    family = name.removesuffix("16").removesuffix("8")
    if family not in _LAYOUTS:
        raise FrameError(
            f"the image encoding {encoding[:40]!r} is not supported; record RGB, BGR, mono, "
            "Bayer, YUV 4:2:2, NV12, JPEG or PNG"
        )
    channels, conversion = _LAYOUTS[family]
    return channels, 2 if name.endswith("16") else 1, conversion


def raw_samples(
    stored: StoredImage, width: int, height: int, channels: int, sample_type: str
) -> NDArray[Any]:
    """A (height, width, channels) view of rows that may be padded."""
    dtype = np.dtype((">" if stored.is_bigendian else "<") + sample_type)
    row_bytes = width * channels * dtype.itemsize
    step = stored.step or row_bytes
    if step < row_bytes or len(stored.data) < step * (height - 1) + row_bytes:
        raise FrameError(
            f"the image is damaged: {len(stored.data):,} bytes in rows of {step:,} do not hold "
            f"{width}x{height} pixels of {stored.encoding}"
        )
    strides = step, channels * dtype.itemsize, dtype.itemsize
    return np.ndarray((height, width, channels), dtype, stored.data, strides=strides)


def _decode_raw(stored: StoredImage, width: int, height: int, layout: _Layout) -> Image:
    channels, sample_bytes, conversion = layout
    samples = raw_samples(stored, width, height, channels, f"u{sample_bytes}")
    pixels = samples if sample_bytes == 1 else _as_eight_bits(samples)
    return _converted(np.ascontiguousarray(pixels), conversion)


def _as_eight_bits(samples: NDArray[Any]) -> Image:
    """Cameras put 10, 12 or 14 bits in the low end of 16, which the brightest sample gives away."""
    bits = int(samples.max()).bit_length()
    pixels: Image = (samples >> max(bits + bits % 2 - 8, 0)).astype(np.uint8)
    return pixels


def _converted(pixels: cv2.typing.MatLike, conversion: int | None) -> Image:
    return np.asarray(pixels if conversion is None else cv2.cvtColor(pixels, conversion), np.uint8)
