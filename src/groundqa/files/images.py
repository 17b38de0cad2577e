"""JPEG encoding and decoding in RGB order."""

import base64
import struct
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError

Image = NDArray[np.uint8]  # (H, W, 3) RGB

_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 4096


def encode_jpeg(image_rgb: Image, quality: int = 95) -> bytes:
    image_bgr = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def decode_image(encoded: bytes) -> Image:
    """Decode a JPEG or PNG. EXIF rotation is ignored, since calibration knows nothing of it."""
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        image_bgr = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags)
    except cv2.error:
        image_bgr = None
    if image_bgr is None:
        raise FrameError("the image is damaged: it cannot be decoded as JPEG or PNG")
    return np.asarray(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2RGB), np.uint8)


def declared_size(encoded: bytes | memoryview) -> tuple[int, int] | None:
    """Width and height from a JPEG's or PNG's header, since a tiny file can decode to gigabytes."""
    with suppress(struct.error):
        if (start := bytes(encoded[:16]).find(b"\x89PNG")) >= 0:  # compressedDepth has a header
            return struct.unpack_from(">II", encoded, start + 16)
        offset = 2
        for _ in range(_MAX_JPEG_SEGMENTS if bytes(encoded[:2]) == b"\xff\xd8" else 0):
            lead, marker, length, _, height, width = struct.unpack_from(">BBHBHH", encoded, offset)
            if lead != 0xFF or (marker < 0xC0 or 0xD0 <= marker <= 0xDA):
                break
            if marker in _JPEG_FRAME_MARKERS:
                return width, height
            offset += 1 if marker == 0xFF else 2 + length
    return None


def data_url(encoded: bytes) -> str:
    """A JPEG or PNG as a `data:` URL, for pages and chat requests."""
    kind = "png" if encoded.startswith(b"\x89PNG") else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"
