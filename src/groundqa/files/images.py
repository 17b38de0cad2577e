"""Encoding and decoding pictures in RGB order. A picture's header is read before its pixels."""

import base64
import io
import re
import struct
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.files.durable import write_bytes

Image = NDArray[np.uint8]  # (H, W, 3) RGB

MAX_PIXELS = 50_000_000

_USUAL_HEADER_BYTES = 4096  # of a PNG, or of a JPEG without a thumbnail
_MAX_HEADER_BYTES = 256 << 10
_OTHER_FORMATS = ("WEBP", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "AVIF", "JPEG")  # or an odd one
# ROS's compressedDepth puts its format's number and two floats before the PNG.
_PNG_START = re.compile(rb"(?s)(?:(?:[\0-\2]\0\0\0|\xff{4}).{8})??\x89PNG.{8}IHDR")
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MAX_JPEG_SEGMENTS = 4096

warnings.simplefilter("ignore", PIL.Image.DecompressionBombWarning)  # MAX_PIXELS is lower


def encode_jpeg(image_rgb: Image, quality: int = 95) -> bytes:
    image_bgr = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_picture(path: Path, image_rgb: Image) -> None:
    """As a JPEG or a PNG, by the path's suffix."""
    image_bgr = cv2.cvtColor(image_rgb, cv2.COLOR_RGB2BGR)
    write_bytes(path, cv2.imencode(path.suffix.lower(), image_bgr)[1].tobytes())


def decode_image(encoded: bytes, *, halved: bool = False) -> Image:
    """Decode a picture. EXIF rotation is ignored, since calibration knows nothing of it."""
    image_bgr = _decode(encoded, cv2.IMREAD_REDUCED_COLOR_2 if halved else cv2.IMREAD_COLOR)
    return np.asarray(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2RGB), np.uint8)


def decode_mask(encoded: bytes) -> NDArray[np.bool_]:
    """Where a picture is not black. A grey one, as most masks are, is never made into colours."""
    pixels = _decode(encoded, cv2.IMREAD_ANYCOLOR)
    if pixels.ndim == 3:  # many times faster than any(axis=2)
        pixels = pixels[..., 0] | pixels[..., 1] | pixels[..., 2]
    return pixels > 0


def _decode(encoded: bytes, flags: int) -> NDArray[np.uint8]:
    pixels = None
    if picture_size(io.BytesIO(encoded)):
        with suppress(cv2.error):
            content = np.frombuffer(encoded, np.uint8)
            pixels = cv2.imdecode(content, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise FrameError("the image is damaged: it cannot be decoded as JPEG or PNG")
    return np.asarray(pixels, np.uint8)


def picture_size(file: IO[bytes]) -> tuple[int, int] | None:
    """Width and height from the header, or None if it is no picture's. Too many pixels raise."""
    start = file.read(_USUAL_HEADER_BYTES)
    size = declared_size(start) or declared_size(whole := start + file.read())
    advice = f"the limit of {MAX_PIXELS:,} pixels; scale it down"
    try:
        size = size or PIL.Image.open(_ShortHeader(whole), formats=_OTHER_FORMATS).size
    except PIL.Image.DecompressionBombError:
        raise FrameError(f"the picture is far over {advice}") from None
    except (OSError, ValueError, RuntimeError, MemoryError):
        return None
    if size[0] * size[1] > MAX_PIXELS:
        raise FrameError(f"the picture is {size[0]:,} by {size[1]:,}, over {advice}")
    return size


class _ShortHeader(io.BytesIO):
    """A file of which only so much can be read in parts, since a header may list millions."""

    _bytes_left = _MAX_HEADER_BYTES

    def read(self, size: int | None = -1, /) -> bytes:
        self._bytes_left -= max(size or 0, 16)
        if self._bytes_left < 0:
            raise OSError("the header is too long")
        return super().read(size)


def declared_size(encoded: bytes | memoryview) -> tuple[int, int] | None:
    """Width and height from a JPEG's or PNG's header, since a tiny file can decode to gigabytes."""
    with suppress(struct.error):
        if start := _PNG_START.match(encoded[:32]):
            return struct.unpack_from(">II", encoded, start.end())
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
