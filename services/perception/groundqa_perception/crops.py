"""The part of an image that a request looks at."""

import hashlib
import io
import math
from dataclasses import dataclass
from functools import lru_cache

import PIL.Image

from groundqa.errors import FrameError
from groundqa.files.images import Image, decode_image
from groundqa.geometry.boxes import Box

MAX_PIXELS = 50_000_000


@dataclass(frozen=True)
class Crop:
    """Two crops are equal if they hold the same pixels, so a crop is its embedding's key."""

    image_hash: bytes
    bounds: Box  # whole pixels, inside the image

    def pixels(self, jpeg: bytes) -> Image:
        x_min, y_min, x_max, y_max = map(int, self.bounds)
        return _decoded(jpeg)[y_min:y_max, x_min:x_max]


def crop_of(jpeg: bytes, region: tuple[float, float, float, float] | None) -> Crop:
    """Only the header is read: an image whose embedding is kept is never decoded again."""
    try:
        width, height = PIL.Image.open(io.BytesIO(jpeg), formats=["JPEG", "PNG"]).size
    except PIL.Image.DecompressionBombError:
        width = height = MAX_PIXELS
    except (OSError, ValueError):
        raise FrameError("the image is damaged: it cannot be decoded as JPEG or PNG") from None
    if width * height > MAX_PIXELS:
        raise FrameError(f"the image has over {MAX_PIXELS:,} pixels; scale it down")
    bounds = Box(0, 0, width, height)
    if region is not None:
        inside = bounds.intersection(Box(*region))
        if not inside.area:
            raise FrameError(f"the region {region} holds no pixel of the {width}x{height} image")
        bounds = Box(*map(math.floor, inside[:2]), *map(math.ceil, inside[2:]))
    return Crop(hashlib.sha256(jpeg).digest(), bounds)


@lru_cache(maxsize=4)
def _decoded(jpeg: bytes) -> Image:
    return decode_image(jpeg)
