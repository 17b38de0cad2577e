"""Finding the pictures of one set that are the same, or nearly the same, as one of another.

Two pictures are alike if their thumbnails correlate closely, which survives recompression,
resizing, a change of exposure and a step of the camera. A mirrored copy is alike too. Only pictures
that share a bucket of a locality-sensitive hash (Charikar, 2002) are compared, which unlike ones
seldom do.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa import steps
from groundqa.errors import FrameError, InputError
from groundqa.files.images import Image, decode_image

MIN_CORRELATION = 0.95
_STEP = "Comparing the pictures"
_SIDE_PX = 24
# A pair at the threshold agrees on 9 bits in 10, so it shares no bucket once in 20,000 times.
_TABLES, _BITS = 48, 16
# Grey levels of contrast below which a picture is told by its colour, since it shows only noise.
_FLAT_CONTRAST = 4


def alike_in(pictures: Iterable[Path], others: Iterable[Path]) -> set[Path]:
    """Those of `pictures` that are like any of `others`."""
    known = np.array([_signature(_thumbnail(path)) for path in steps.counted(_STEP, others)])
    if not len(known):
        return set()
    planes = np.random.default_rng(0).standard_normal((known.shape[1], _TABLES * _BITS), np.float32)
    buckets: defaultdict[int, list[int]] = defaultdict(list)
    for row, keys in enumerate(_bucket_keys(known, planes)):
        for key in keys:
            buckets[key].append(row)

    def is_known(signature: NDArray[np.float32]) -> bool:
        compared: set[int] = set()
        for key in _bucket_keys(signature[None], planes)[0]:
            rows = [row for row in buckets.get(key, ()) if row not in compared]
            compared.update(rows)
            if rows and (known[rows] @ signature).max() >= MIN_CORRELATION:
                return True
        return False

    thumbnails = ((path, _thumbnail(path)) for path in steps.counted(_STEP, pictures))
    return {
        path
        for path, small in thumbnails
        if is_known(_signature(small)) or is_known(_signature(small[:, ::-1]))
    }


def _thumbnail(path: Path) -> Image:
    try:
        picture = decode_image(path.read_bytes(), halved=True)
    except FrameError as error:
        raise InputError(f"{path}: {error}; restore it or remove its cases") from None
    small = cv2.resize(picture, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def _signature(thumbnail: Image) -> NDArray[np.float32]:
    """A unit vector, whose dot product with another is their pictures' correlation."""
    pixels = thumbnail.reshape(-1, 3).astype(np.float32)
    colour = pixels.mean(axis=0)
    hue = np.concatenate([np.cos(colour * np.pi / 255), np.sin(colour * np.pi / 255)])
    vector = np.concatenate([(pixels - colour).ravel(), hue * _FLAT_CONTRAST * _SIDE_PX])
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def _bucket_keys(signatures: NDArray[np.float32], planes: NDArray[np.float32]) -> list[list[int]]:
    sides = (signatures @ planes > 0).reshape(-1, _TABLES, _BITS)
    keys = sides @ (1 << np.arange(_BITS)) + (np.arange(_TABLES) << _BITS)
    return list(keys.tolist())
