"""A close-up of one sighting, with its box drawn."""

import cv2
import numpy as np

from groundqa.errors import InputError
from groundqa.files.images import Image, encode_jpeg
from groundqa.geometry.boxes import Box

_SIDE_PX = 480
_SURROUNDINGS = 1.5  # times the box's longer side
_SMALLEST_SIDE_PX = 96
_BOX_RGB = (255, 79, 216)


def close_up(image: Image, box: Box) -> bytes:
    """A JPEG of the box with enough round it to tell what the thing is."""
    height, width = image.shape[:2]
    if not box.intersection(Box(-1, -1, width + 1, height + 1)).area and box.area:
        raise InputError(
            f"the box lies outside the image, which is {width} by {height}", field="box"
        )
    side = max(_SURROUNDINGS * max(box.width, box.height), _SMALLEST_SIDE_PX)
    size = np.minimum(side, (width, height)).astype(int)
    origin = np.clip(np.array(box.centre) - size / 2, 0, (width, height) - size).astype(int)
    (left, top), (right, bottom), scale = origin, origin + size, _SIDE_PX / size.max()
    scaled = np.maximum(size * scale, 1).astype(int).tolist()
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    crop = cv2.resize(image[top:bottom, left:right], scaled, interpolation=method)
    first, last = ((np.reshape(box, (2, 2)) - origin) * scale).astype(int).tolist()
    cv2.rectangle(crop, first, last, _BOX_RGB, 4)
    return encode_jpeg(np.asarray(crop, np.uint8), quality=85)
