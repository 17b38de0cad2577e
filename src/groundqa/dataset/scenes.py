"""Telling from pictures alone which show the same scene, for frames that have no poses.

Two things are compared: the mix of colours, which outlasts a turn of the camera, and a thumbnail,
which outlasts a change of exposure. A mirrored picture shows the same scene.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.files.images import Image

# Pictures are of one scene if their (colours, thumbnails) correlate at least as one of these pairs.
# Unrelated rooms reach 0.84 and 0.68, and seldom both.
_SAME_SCENE = ((0.0, 0.9), (0.9, 0.35))
_SAME_SCENE_IF_NEXT = (0.8, 0.2)
_COLOUR_BINS = 16
_USUAL_LEVEL = 110  # the mean to which a picture is brought, to undo a change of exposure
_SAMPLE_WH, _THUMBNAIL_WH = (64, 48), (16, 12)


def small_copy(picture: Image) -> Image:
    """All of a picture that `same_scene` needs."""
    return np.asarray(cv2.resize(picture, _SAMPLE_WH, interpolation=cv2.INTER_AREA), np.uint8)


def same_scene(small_copies: Sequence[Image], follows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return which pairs of pictures show one scene.

    `follows` says of each picture after the first whether it is the next frame of the one before.
    """
    colours = _unit_rows([_colours(picture) for picture in small_copies])
    levelled = _unit_rows([_colours(_levelled(picture)) for picture in small_copies])
    thumbnails = [_thumbnail(picture) for picture in small_copies]
    plain, mirrored = _unit_rows(thumbnails), _unit_rows([one[:, ::-1] for one in thumbnails])
    by_colour = np.maximum(colours @ colours.T, levelled @ levelled.T)
    by_layout = np.maximum(plain @ plain.T, plain @ mirrored.T)
    same = np.eye(len(colours), dtype=bool)
    for colour, layout in _SAME_SCENE:
        same |= (by_colour >= colour) & (by_layout >= layout)
    colour, layout = _SAME_SCENE_IF_NEXT
    same |= np.diag(follows, 1) & (by_colour >= colour) & (by_layout >= layout)
    is_blank = ~plain.any(axis=1)  # a picture of one colour has no layout to compare
    same |= np.outer(is_blank, is_blank) & (colours @ colours.T >= colour)
    return np.asarray(same | same.T)


def _levelled(picture: Image) -> Image:
    gain = _USUAL_LEVEL / max(float(picture.mean()), 1)
    return np.asarray(cv2.convertScaleAbs(picture, alpha=gain), np.uint8)


def _colours(picture: Image) -> NDArray[np.float32]:
    counts = cv2.calcHist([picture], [0, 1, 2], None, [_COLOUR_BINS] * 3, [0, 256] * 3)
    return np.sqrt(counts, dtype=np.float32)


def _thumbnail(picture: Image) -> NDArray[np.float32]:
    pixels = cv2.resize(picture, _THUMBNAIL_WH, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(pixels - pixels.mean(axis=(0, 1)))


def _unit_rows(arrays: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    rows = np.array([array.ravel() for array in arrays])
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3))
