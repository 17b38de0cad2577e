"""Finding the tracks near a place, in a time that does not grow with the map."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from groundqa.geometry.floor import Points
from groundqa.mapping.tracks import Track

_CELL_M = 8.0


class TrackIndex:
    """Each track is listed in every cell of a coarse grid that it has had a point in."""

    def __init__(self, tracks: Iterable[Track] = ()) -> None:
        self._cells: defaultdict[tuple[int, ...], set[Track]] = defaultdict(set)
        self._order: dict[Track, int] = {}
        for track in tracks:
            self.add(track, track.points)

    def add(self, track: Track, world_xyz: Points) -> None:
        self._order.setdefault(track, len(self._order))
        for cell in _cells_over(world_xyz, 0):
            self._cells[cell].add(track)

    def near(self, world_xyz: Points, within_m: float) -> list[Track]:
        """At least all the tracks that come this near the points, in the order they were added."""
        found = set().union(*(self._cells.get(at, ()) for at in _cells_over(world_xyz, within_m)))
        return sorted(found, key=self._order.__getitem__)


def _cells_over(world_xyz: Points, margin_m: float) -> Iterable[tuple[int, ...]]:
    low = np.floor((world_xyz.min(axis=0) - margin_m) / _CELL_M).astype(int).tolist()
    high = np.floor((world_xyz.max(axis=0) + margin_m) / _CELL_M).astype(int).tolist()
    return product(*(range(first, last + 1) for first, last in zip(low, high, strict=True)))
