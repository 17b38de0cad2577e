"""An object while the map is being built: its points so far, and the evidence on its name."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from groundqa.geometry.floor import Points
from groundqa.mapping.frames import PlacedFrame, PlacedSighting

MAX_POINTS = 600
_FINEST_VOXEL_M = 0.02
_RECENT_VIEWS = 6
_BOUND_QUANTILES = (0.02, 0.98)

SightingKey = tuple[int, str]  # its frame's index and its id


class Trace(NamedTuple):
    """Where an object was at one time."""

    time_s: float
    world_xyz: Points
    centre: Points


@dataclass(eq=False)
class Track:
    """Its points are those of its sure sightings, or of its doubtful ones until it has any."""

    name: str
    points: Points = field(default_factory=lambda: np.empty((0, 3)))
    sightings: list[SightingKey] = field(default_factory=list)
    sure_frames: set[int] = field(default_factory=set)
    recent: deque[Trace] = field(default_factory=lambda: deque(maxlen=_RECENT_VIEWS))
    moves: bool = False
    farthest_m: float = 0  # the greatest range at which it was sighted
    _voxel_m: float = _FINEST_VOXEL_M
    _tree: KDTree | None = None

    def add(self, frame: PlacedFrame, placed: PlacedSighting) -> None:
        is_sure = placed.sighting.is_sure
        self.sightings.append((frame.index, placed.sighting.id))
        self.farthest_m = max(self.farthest_m, placed.range_m)
        # A panorama's second view of it shows no later place, and perhaps only a part.
        is_later = not self.recent or self.recent[-1].time_s != frame.time_s
        if is_later:
            self.recent.append(Trace(frame.time_s, placed.world_xyz, placed.centre))
        if (self.moves and is_later) or (is_sure and not self.sure_frames):
            self.points, self._voxel_m = self.points[:0], _FINEST_VOXEL_M
        if is_sure or self.moves or not self.sure_frames:
            self._extend(placed.world_xyz)
        if is_sure:
            self.sure_frames.add(frame.index)

    def absorb(self, other: "Track") -> None:
        self.sightings += other.sightings
        self.farthest_m = max(self.farthest_m, other.farthest_m)
        if other.sure_frames or not self.sure_frames:
            self._extend(other.points)
        self.sure_frames |= other.sure_frames

    def share_near(self, world_xyz: Points, reach_m: float) -> float:
        """The share of these points that lie within reach of one of its own."""
        if self._tree is None:
            self._tree = KDTree(self.points)
        apart_m, _ = self._tree.query(world_xyz, distance_upper_bound=reach_m + self._voxel_m / 2)
        return float(np.isfinite(apart_m).mean())

    @property
    def velocity(self) -> Points:
        """In metres a second, over its recent views."""
        first, last = self.recent[0], self.recent[-1]
        if not self.moves or last.time_s <= first.time_s:
            return np.zeros(3)
        return np.asarray((last.centre - first.centre) / (last.time_s - first.time_s))

    def rest(self) -> None:
        """Let go of what only an object that is in view needs."""
        self.recent.clear()
        self._tree = None

    def _extend(self, world_xyz: Points) -> None:
        """Keep one point in each voxel, and coarsen the voxels rather than grow without bound."""
        points = np.vstack([self.points, world_xyz])
        while len(points := _one_in_each_voxel(points, self._voxel_m)) > MAX_POINTS:
            self._voxel_m *= 1.3
        self.points, self._tree = points, None


def bounds(world_xyz: Points) -> Points:
    """(2, 3): the corners of the box round the points, without the odd stray."""
    return np.asarray(np.quantile(world_xyz, _BOUND_QUANTILES, axis=0))


def _one_in_each_voxel(points: Points, voxel_m: float) -> Points:
    cells = np.floor((points - points.min(axis=0)) / voxel_m).astype(np.int64)
    _, firsts = np.unique(np.ravel_multi_index(cells.T, cells.max(axis=0) + 1), return_index=True)
    return np.asarray(points[np.sort(firsts)])
