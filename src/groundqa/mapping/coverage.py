"""Which frames need no model, because the frames around them show all that they do."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.warping import Cells, DepthView, Warp
from groundqa.observation.gates import Gates
from groundqa.observation.quality import unfit_reason
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource

_MAX_REACH = 8  # frames to either side, so that at least every sixteenth is observed
_SHORTEST_RUN = 16  # a shorter one is quick anyway, and its votes need every view
_MAX_TURN = 0.25  # of the field of view, so that an object is seldom cut off in both
_SMALLEST_THING = 0.04  # of the picture's shorter side
_MAX_NEW_SHARE = 0.1  # of the picture, for the verifier to be spared
_BLANK = 32  # of 255: with less contrast than this, a patch is a bare wall, floor or sky
_VIEWS_KEPT = 12


class Coverage(NamedTuple):
    """The frames that show nearly all of a frame, if any do."""

    around: tuple[int, ...] = ()
    is_whole: bool = False  # nothing that could be an object is new, and nothing has changed


class Viewed(NamedTuple):
    frame: CalibratedFrame
    ranger: RangeFinder
    view: DepthView


def frames_around(indices: Sequence[int], index: int) -> tuple[int, ...]:
    """The two frames that may cover this one, or none.

    Odd frames look to the even ones beside them, those to every fourth, and so on. So none waits
    for another's choice, and any order of jobs chooses the same.
    """
    position, last = bisect_left(indices, index), len(indices) - 1
    reach = position & -position
    if not 0 < reach <= _MAX_REACH or position >= last or len(indices) < _SHORTEST_RUN:
        return ()
    return indices[position - reach], indices[min(position + reach, last)]


class Views:
    """A recording's frames with their depth. The latest are kept, since neighbours share them."""

    def __init__(self, open_source: Callable[[], FrameSource], gates: Gates) -> None:
        self._open_source, self._gates = open_source, gates
        self.at = lru_cache(_VIEWS_KEPT)(self._load)

    def coverage(self, index: int, around: Sequence[int]) -> Coverage:
        others = [one.view for one in map(self.at, around) if one]
        if not around or len(others) < len(around) or not (own := self.at(index)):
            return Coverage()
        warps, is_scene = [Warp(own.view, other) for other in others], _scene_cells(own)
        new = is_scene & ~np.any([warp.covered for warp in warps], axis=0)
        changed = is_scene & np.any([warp.changed for warp in warps], axis=0)
        side = max(round(_SMALLEST_THING * min(new.shape)), 2)
        square = np.ones((side, side), np.uint8)
        contrast = cv2.morphologyEx(own.view.image_rgb, cv2.MORPH_GRADIENT, square).max(axis=2)
        has_detail = contrast > _BLANK
        if np.mean(new & has_detail) > _MAX_NEW_SHARE:
            return Coverage()
        # Too little shows of a thing in the picture's outermost strip for a detector to find it.
        inner = slice(2 * side, -2 * side)
        new_things = (_patches(new, square) & has_detail)[inner, inner]
        is_whole = (
            all(_faces(own.view, other) for other in others)
            and not new_things.any()
            and not _patches(changed, square).any()
        )
        return Coverage(tuple(around), is_whole)

    def _load(self, index: int) -> Viewed | None:
        """None for a frame that the models would not see, or that the map could not place."""
        try:
            frame = self._open_source().load(index)
        except FrameError:
            return None
        cloud, pose = frame.cloud, frame.world_from_camera
        if cloud is None or pose is None or unfit_reason(frame.image_rgb, self._gates):
            return None
        ranger = RangeFinder(cloud, frame.camera, self._gates)
        if not len(ranger.points):
            return None
        return Viewed(
            frame, ranger, DepthView.of(frame.image_rgb, frame.camera, pose, ranger.points)
        )


def _faces(view: DepthView, other: DepthView) -> bool:
    cosine = view.world_from_camera[:3, 2] @ other.world_from_camera[:3, 2]
    field_of_view = 2 * math.atan2(view.camera.width / 2, view.camera.fx)
    return bool(cosine >= math.cos(_MAX_TURN * field_of_view))


def _scene_cells(viewed: Viewed) -> Cells:
    """All but the robot's own body."""
    height, width = viewed.view.depth_m.shape
    if (ignored := viewed.frame.ignored) is None:
        return np.ones((height, width), np.bool_)
    return np.asarray(cv2.resize(ignored.astype(np.uint8), (width, height)) == 0)


def _patches(cells: Cells, square: NDArray[np.uint8]) -> Cells:
    """The centres of the squares that lie wholly in these cells."""
    return np.asarray(cv2.erode(cells.astype(np.uint8), square, borderValue=(0,)) > 0)
