"""Choosing the frames that add a view, by pose where there is one, and by the picture."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from groundqa import steps
from groundqa.errors import FrameError
from groundqa.geometry.transforms import Matrix
from groundqa.sources.cache import cached_folder
from groundqa.sources.source import FrameSource
from groundqa.sources.views import Thumbnail, differs_in_picture, thumbnail_of

NEW_VIEW_M, NEW_VIEW_DEG = 0.25, 12

_RULES_VERSION = 1  # raise it when the choice changes, so that a cached one is not used
_REMEMBERED_POSES = 2000
_COUNTED_RUNS, _RUN_FRAMES = 6, 100


def distinct_frames(source: FrameSource, indices: Sequence[int]) -> list[int]:
    """The frames to keep, in order. The choice is cached, so a dry run and its run share it."""

    def choose(folder: Path) -> None:
        np.save(folder / "kept.npy", np.fromiter(_distinct(source, indices), np.int64))

    key = f"distinct {_RULES_VERSION} {source.fingerprint} {source.options!r} {indices}"
    kept: list[int] = np.load(cached_folder(key, choose) / "kept.npy").tolist()
    return kept


def count_distinct(source: FrameSource, indices: Sequence[int]) -> tuple[int, bool]:
    """How many frames are kept, at a bounded cost, and whether that is an estimate."""
    if len(indices) <= _COUNTED_RUNS * _RUN_FRAMES:
        return len(distinct_frames(source, indices)), False
    starts = np.linspace(0, len(indices) - _RUN_FRAMES, _COUNTED_RUNS).astype(int).tolist()
    first = source.views_per_image  # the frames that any run keeps
    kept = [len(distinct_frames(source, indices[at : at + _RUN_FRAMES])) for at in starts]
    share = max(sum(kept) / _COUNTED_RUNS - first, 0) / (_RUN_FRAMES - first)
    return first + round(share * (len(indices) - first)), True


def _distinct(source: FrameSource, indices: Sequence[int]) -> Iterator[int]:
    """A frame is left out if it looks like a kept frame that was taken from about its pose.

    With no pose, only the last kept frame is compared, or a panorama's last in that direction. One
    that is far from every kept pose is kept without being decoded.
    """

    @lru_cache(64)
    def thumbnail(index: int) -> Thumbnail:
        return thumbnail_of(source.picture(index))

    def differs(kept: int, index: int) -> bool:
        new = thumbnail(index)
        with suppress(FrameError):
            return differs_in_picture(thumbnail(kept), new)
        return True

    placed: deque[int] = deque(maxlen=_REMEMBERED_POSES)  # the newest first, as in `poses`
    poses = np.empty((0, 4, 4))
    latest: list[list[int]] = [[] for _ in range(source.views_per_image)]
    for index in steps.counted("Comparing the frames", indices):
        view = index % source.views_per_image
        try:
            pose = source.pose(index)
            rivals = latest[view] if pose is None else [placed[at] for at in _near(poses, pose)]
            if not all(differs(rival, index) for rival in rivals):
                continue
        except FrameError:
            yield index  # so that the run reports it
            continue
        yield index
        latest[view] = [index]
        if pose is not None:
            placed.appendleft(index)
            poses = np.concatenate([pose[None], poses[: _REMEMBERED_POSES - 1]])


def _near(poses: Matrix, pose: Matrix) -> list[int]:
    """Of the poses that see much the same: the newest, and the nearest if that is another."""
    apart_m = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1)
    cosines = (np.einsum("nij,ij->n", poses[:, :3, :3], pose[:3, :3]) - 1) / 2
    apart = np.maximum(
        apart_m / NEW_VIEW_M, np.arccos(cosines.clip(-1, 1)) / math.radians(NEW_VIEW_DEG)
    )
    near = np.flatnonzero(apart < 1).tolist()
    return list(dict.fromkeys([near[0], int(apart.argmin())])) if near else []
