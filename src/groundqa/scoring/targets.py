"""Where a point is right, in a form so small that an evaluation decodes each mask only once."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError, InputError
from groundqa.files.durable import read_bytes
from groundqa.files.images import decode_mask

GRID = (64, 64)
_KEPT_TARGETS = 4096  # of about 10 kB each


@dataclass(frozen=True)
class Target:
    size_wh: tuple[int, int]
    edges: NDArray[np.int32]  # row by row, each pixel that differs from the one before it
    cover: NDArray[np.uint8]  # how much of each cell of `GRID` it covers, of 255

    def holds(self, fractions: NDArray[Any]) -> NDArray[np.bool_]:
        """Which points lie in it. Each is a row of x and y, as fractions of the image."""
        size_wh = np.array(self.size_wh)
        x, y = np.clip(fractions * size_wh + 1e-6, 0, size_wh - 1).astype(np.int32).T
        is_inside = np.searchsorted(self.edges, y * self.size_wh[0] + x, side="right") % 2 == 1
        is_in_image = (fractions >= 0) & (fractions <= 1)
        return np.asarray(is_inside & is_in_image[:, 0] & is_in_image[:, 1])

    def mask(self) -> NDArray[np.uint8]:
        width, height = self.size_wh
        runs = np.diff(self.edges, prepend=0, append=width * height)
        return np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(height, width)


def read_target(path: Path) -> Target:
    """The target in one of an evaluation's masks."""
    try:
        return decode_target(read_bytes(path))
    except (FrameError, FileNotFoundError):
        raise InputError(f"{path} is missing or damaged; run `groundqa eval` again") from None


@lru_cache(maxsize=_KEPT_TARGETS)
def decode_target(encoded: bytes) -> Target:
    mask = decode_mask(encoded)
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False)).astype(np.int32)
    cover = cv2.resize(mask.view(np.uint8) * np.uint8(255), GRID, interpolation=cv2.INTER_AREA)
    return Target((mask.shape[1], mask.shape[0]), edges, np.asarray(cover, np.uint8))
