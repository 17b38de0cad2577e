"""What a frame's neighbours in the map saw of the space around it: floor, obstacles and air."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry import noise
from groundqa.geometry.floor import Floor, Points
from groundqa.questions.measuring.floor_view import OBSTACLE_M
from groundqa.questions.measuring.scans import PlacedScan, Scan, moved
from groundqa.sources.frame import CalibratedFrame
from groundqa.sources.source import FrameSource

MAX_ERROR_M = 0.15  # a scan that may be placed worse shows obstacles, but never empty space
LOW_RAY_M = 0.15  # floor is free where a ray passes over it at most this high
_KEPT_SCANS = 48
_MAX_VIEWS = 20
_MAX_SIGHT_M = 10.0
_FLOOR_VIEWS = 8
_MAX_FLOOR_ERROR_M = 0.1
_MIN_FLOOR_POINTS = 10
_STRAYS_BELOW = 0.005  # of the cloud


class BorrowedFloor(NamedTuple):
    floor: Floor
    error_m: float  # from placing it in this frame


def scan_loader(recording: Callable[[], FrameSource]) -> Callable[[int], Scan | None]:
    """Loads a frame's scan and keeps the latest, since the next frame has the same neighbours."""

    @lru_cache(_KEPT_SCANS)
    def load(index: int) -> Scan | None:
        with suppress(FrameError):
            return Scan.of(recording().load(index))
        return None

    return load


class SeenSpace:
    """Points are in the frame's camera's frame. Only geometry counts, so no name plays a part."""

    def __init__(
        self,
        frame: CalibratedFrame,
        neighbours: Sequence[int],
        pose: Callable[[int], NDArray[np.float64] | None],
        load: Callable[[int], Scan | None],
    ) -> None:
        """`neighbours` are frames' indices, the nearest in time first."""
        self._frame, self._neighbours, self._pose, self._load = frame, neighbours, pose, load
        self._placed: dict[int, PlacedScan | None] = {}

    def views_of(self, xyz: Points) -> list[PlacedScan]:
        """A bounded number of the neighbours that have any of these points in their image."""
        if self._frame.world_from_camera is None:
            return []
        world_xyz = moved(xyz, self._frame.world_from_camera)
        return self._scans(
            [at for at in self._neighbours if self._faces(at, world_xyz)], _MAX_VIEWS
        )

    def seen_through(self, xyz: Points, views: Sequence[PlacedScan]) -> NDArray[np.bool_]:
        """Whether any of these views that is well placed shows each point to be empty."""
        is_empty = np.zeros(len(xyz), np.bool_)
        for view in views:
            if view.error_m <= MAX_ERROR_M:
                is_empty |= view.sees_through(xyz)
        return is_empty

    @cached_property
    def own(self) -> PlacedScan | None:
        scan = self._load(self._frame.index)
        return PlacedScan(scan, scan) if scan else None

    @cached_property
    def floor(self) -> BorrowedFloor | None:
        """The floor on which several well-placed neighbours agree, if nothing here lies below."""
        views = self._scans(self._neighbours, _FLOOR_VIEWS)
        floors = [
            BorrowedFloor(_placed_floor(view.scan.floor, view), view.error_m)
            for view in views
            if view.error_m <= _MAX_FLOOR_ERROR_M and view.scan.floor
        ]
        if len(floors) < 2 or not self.own:
            return None
        floor, error_m = min(floors, key=lambda one: one.error_m)
        apart_m = max(abs(np.median(floor.height_m(one.floor.seen_xyz))) for one in floors)
        error_m, own_xyz = max(error_m, float(apart_m)), self.own.scan.xyz
        below_m = -floor.height_m(own_xyz) - noise.ON_FLOOR.at(np.linalg.norm(own_xyz, axis=1))
        is_lowest = floor.camera_height_m > 0 and np.mean(below_m > error_m) <= _STRAYS_BELOW
        return (
            BorrowedFloor(floor, error_m) if is_lowest and error_m <= _MAX_FLOOR_ERROR_M else None
        )

    def _faces(self, index: int, world_xyz: Points) -> bool:
        if (pose := self._pose(index)) is None:
            return False
        xyz = moved(world_xyz, np.linalg.inv(pose))
        return bool((self._frame.camera.shows(xyz) & (xyz[:, 2] <= _MAX_SIGHT_M)).any())

    def _scans(self, indices: Sequence[int], most: int) -> list[PlacedScan]:
        """Half are the nearest in time, and the others are spread over the rest."""
        first, rest = indices[: most // 2], indices[most // 2 :]
        chosen = [*first, *rest[:: -(-len(rest) // (most // 2)) or 1]]
        for index in set(chosen) - self._placed.keys():
            scan = self._load(index)
            self._placed[index] = PlacedScan(scan, self.own.scan) if scan and self.own else None
        return [view for index in chosen if (view := self._placed[index])]


def is_witness(view: PlacedScan, level_xyz: Points) -> bool:
    """Whether a view is placed well enough to show empty space among these points of its own.

    Its floor must meet the frame's there, or a low obstacle could sink out of sight.
    """
    ground = level_xyz[np.abs(level_xyz[:, 2]) <= 2 * OBSTACLE_M]
    if len(ground) < _MIN_FLOOR_POINTS:
        return False
    right_m, ahead_m, up_m = np.median(ground, axis=0)
    is_level = abs(up_m) <= noise.ON_FLOOR.at(float(np.hypot(right_m, ahead_m)))
    return bool(is_level and view.error_m <= MAX_ERROR_M)


def passes(view: PlacedScan, probes_xyz: Points, floor: Floor) -> NDArray[np.bool_]:
    """Whether a view's rays go through points (..., 3). One that ends in a drop does not count."""
    xyz, eye_m = probes_xyz.reshape(-1, 3), floor.height_m(view.eye_xyz)
    stretch = view.reach_m(xyz) / np.linalg.norm(xyz - view.eye_xyz, axis=1)
    ends_m = eye_m + (floor.height_m(xyz) - eye_m) * stretch
    return np.asarray((stretch >= 1) & (ends_m > -OBSTACLE_M)).reshape(probes_xyz.shape[:-1])


def _placed_floor(floor: Floor, view: PlacedScan) -> Floor:
    up = view.asked_from_scan[:3, :3] @ floor.up
    height_m = floor.camera_height_m - float(up @ view.eye_xyz)
    return Floor(up, height_m, moved(floor.seen_xyz, view.asked_from_scan))
