"""Telling whether two pictures show the same view."""

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.files.images import Image

Thumbnail = NDArray[np.uint8]

_WIDTH, _HEIGHT, _TILE_PX = 128, 96, 32
_CHANGED_LEVELS = 16  # of 255, in any colour: well above a sensor's noise once it is averaged
# Shares of the picture: what a small thing that moves changes, and what a step aside does.
_MOVER_SHARE, _PARALLAX_SHARE = 0.002, 0.02
_MOVER_TILES = 4  # of 12
_MAX_SHIFT_SHARE = 0.2
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_ENOUGH_STEPS = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-3


def thumbnail_of(image_rgb: Image) -> Thumbnail:
    small = cv2.resize(image_rgb, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def differs_in_picture(one: Thumbnail, other: Thumbnail) -> bool:
    """Whether something moved, or the camera did by more than a shake. Exposure may differ."""
    gain = np.median((one[::4, ::4] + 8.0) / (other[::4, ::4] + 8.0))
    other = np.asarray(cv2.convertScaleAbs(other, alpha=float(np.clip(gain, 0.75, 1.33))), np.uint8)
    changed = _changed(one, other)
    if changed.mean() < _MOVER_SHARE:
        return False
    tiles = changed.reshape(-1, _TILE_PX, _WIDTH // _TILE_PX, _TILE_PX).any(axis=(1, 3))
    if tiles.sum() <= _MOVER_TILES:  # a shake changes edges all over the picture
        return True
    steadied = _steadied(other, like=one)
    return steadied is None or bool(_changed(one, steadied).mean() > _PARALLAX_SHARE)


def _changed(one: Thumbnail, other: Thumbnail) -> NDArray[np.bool_]:
    """The pixels of either that are unlike the other's pixel and all its neighbours."""
    beyond = [
        np.maximum(
            cv2.subtract(a, cv2.dilate(b, _NEIGHBOURS)), cv2.subtract(cv2.erode(b, _NEIGHBOURS), a)
        )
        for a, b in ((one, other), (other, one))
    ]
    red, green, blue = np.maximum(*beyond).transpose(2, 0, 1)
    return np.asarray(np.maximum(np.maximum(red, green), blue) > _CHANGED_LEVELS)


def _steadied(picture: Thumbnail, like: Thumbnail) -> Thumbnail | None:
    """The picture shifted and rolled onto the other, or None if that takes more than a little."""
    target, grey = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(np.float32) for each in (like, picture)
    )
    (right, down), _ = cv2.phaseCorrelate(target, grey)
    warp = np.array([[1, 0, right], [0, 1, down]], np.float32)
    try:
        _, found = cv2.findTransformECC(target, grey, warp, cv2.MOTION_EUCLIDEAN, _ENOUGH_STEPS)
    except cv2.error:  # which is how it says that the two are not alike
        return None
    if not np.hypot(found[0, 2] / _WIDTH, found[1, 2] / _HEIGHT) < _MAX_SHIFT_SHARE:
        return None
    # What has come into view at the border is judged by the shift, so it is filled in as equal.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    steadied = cv2.warpAffine(
        picture, found, (_WIDTH, _HEIGHT), like.copy(), flags, cv2.BORDER_TRANSPARENT
    )
    return np.asarray(steadied, np.uint8)
