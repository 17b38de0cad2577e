"""Finding the pictures of one set that are the same, or nearly the same, as one of another.

Two pictures are alike if their thumbnails correlate closely, which survives recompression,
resizing, a change of exposure and a step of the camera. A mirrored copy is alike too. Only pictures
that share a bucket of a locality-sensitive hash (Charikar, 2002) are compared, which unlike ones
seldom do.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa import steps
from groundqa.errors import FrameError, InputError
from groundqa.files.durable import read_bytes
from groundqa.files.images import Image, decode_image

MIN_CORRELATION = 0.95
_SIDE_PX = 24
_LENGTH = 3 * _SIDE_PX**2 + 6  # of a signature
# A pair at the threshold agrees on 9 bits in 10, so it shares no bucket once in 20,000 times.
_TABLES, _BITS = 48, 16
_MAX_DIFFERING_BITS = 120  # of all the tables' bits: five standard deviations over such a pair's
_FIRST_BUCKETS = np.arange(_TABLES) << _BITS
_ONES = (
    np.unpackbits(np.arange(1 << _BITS, dtype=np.uint16).view(np.uint8))
    .reshape(-1, _BITS)
    .sum(axis=1, dtype=np.uint8)
)
_BATCH, _MAX_STEP = 256, 16
# Grey levels of contrast below which a picture is told by its colour, since it shows only noise.
_FLAT_CONTRAST = 4

_Path = TypeVar("_Path", bound=str | Path)


def alike_in(pictures: Iterable[_Path], others: Iterable[_Path]) -> set[_Path]:
    """Those of `pictures` that are like any of `others`."""
    if not (others := list(others)):
        return set()
    known, alike = _Known(others), set[_Path]()
    for paths, thumbnails in _in_batches(list(pictures)):
        as_seen, mirrored = (
            known.has(_signatures(t)) for t in (thumbnails, thumbnails[:, :, ::-1])
        )
        alike.update(compress(paths, as_seen | mirrored))
    return alike


class _Known:
    """Pictures to look others up among."""

    def __init__(self, paths: Sequence[str | Path]) -> None:
        self._planes = np.random.default_rng(0).standard_normal(
            (_LENGTH, _TABLES * _BITS), np.float32
        )
        self._thumbnails = np.concatenate([batch for _, batch in _in_batches(paths)])
        batches = np.split(self._thumbnails, range(_BATCH, len(paths), _BATCH))
        self._keys = np.concatenate([self._keys_of(_signatures(batch)) for batch in batches])
        buckets = (self._keys + _FIRST_BUCKETS).ravel()
        self._rows = (np.argsort(buckets) // _TABLES).astype(np.int32)  # bucket by bucket
        self._starts = np.r_[0, np.bincount(buckets, minlength=_TABLES << _BITS).cumsum()]

    def has(self, signatures: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Buckets are read a few rows at a time, since a crowded one soon gives a match."""
        keys, found = self._keys_of(signatures), np.zeros(len(signatures), bool)
        buckets = (keys + _FIRST_BUCKETS).ravel()
        at, ends = self._starts[buckets], self._starts[buckets + 1]
        asking, step = np.arange(len(buckets)) // _TABLES, 1
        while (is_open := (at < ends) & ~found[asking]).any():
            at, ends, asking = at[is_open], ends[is_open], asking[is_open]
            bucket, offset = np.nonzero(np.arange(step) < (ends - at)[:, None])
            own, rows = asking[bucket], self._rows[at[bucket] + offset]
            differing = _ONES[keys[own] ^ self._keys[rows]].sum(axis=1, dtype=np.uint16)
            own, rows = (np.unique(of[differing <= _MAX_DIFFERING_BITS]) for of in (own, rows))
            for some in np.split(rows, range(_BATCH, len(rows), _BATCH)) if len(rows) else ():
                correlations = signatures[own] @ _signatures(self._thumbnails[some]).T
                found[own] |= correlations.max(axis=1) >= MIN_CORRELATION
            at, step = at + step, min(2 * step, _MAX_STEP)
        return found

    def _keys_of(self, signatures: NDArray[np.float32]) -> NDArray[np.uint16]:
        return np.packbits(signatures @ self._planes > 0, axis=1).view(np.uint16)


def _in_batches(paths: Sequence[_Path]) -> Iterator[tuple[Sequence[_Path], Image]]:
    for start in range(0, len(paths), _BATCH):
        steps.begin("Comparing the pictures", start, len(paths))
        yield (batch := paths[start : start + _BATCH]), np.array(list(map(_thumbnail, batch)))


def _thumbnail(path: str | Path) -> Image:
    try:
        picture = decode_image(read_bytes(path), halved=True)
    except FrameError as error:
        raise InputError(f"{path}: {error}; restore it or remove its cases") from None
    small = cv2.resize(picture, (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def _signatures(thumbnails: Image) -> NDArray[np.float32]:
    """Unit vectors, whose dot product is their pictures' correlation."""
    planes = np.ascontiguousarray(thumbnails.transpose(0, 3, 1, 2), np.float32)
    pixels = planes.reshape(len(planes), 3, -1)
    colours = pixels.mean(axis=2)
    pixels -= colours[..., None]
    hues = [turn(colours * np.pi / 255) * _FLAT_CONTRAST * _SIDE_PX for turn in (np.cos, np.sin)]
    vectors = np.hstack([pixels.reshape(len(planes), -1), *hues])
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(vectors, np.float32)
