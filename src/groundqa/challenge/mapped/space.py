"""The space that a recording saw to be empty, and where the rest could hide an object."""

import base64
import math
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator
from scipy import ndimage

from groundqa.challenge.boxes import MAX_COORDINATE_M, OrientedBox

VOXEL_M = 0.1
LAYERS = 23  # the lowest is a voxel above the floor, and the highest 2.4 m
LEAST_FOOTPRINT_M2 = 0.15  # of a piece of furniture
MAX_COLUMNS = 250_000  # 50 by 50 m

_CRACK_M, _DOORWAY_M = 0.4, 1.2  # the widest gaps in a wall that lead nowhere, and out of a room
_MOST_OF_A_PATH = 2 / 3
_EIGHT_WAYS = np.ones((3, 3), bool)

Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Mask = NDArray[np.bool_]
Points = NDArray[np.float64]


class Area(NamedTuple):
    """The floor that a question is about, as far as walls bound it."""

    columns: Mask
    is_open: bool  # it goes on past all that was mapped


class SeenSpace(BaseModel):
    """A grid of voxels over one storey, with z up."""

    model_config = ConfigDict(frozen=True)

    corner_m: tuple[Coordinate, Coordinate, Coordinate]
    columns: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]]
    # Each is one bit for a voxel or a column, deflated and in base64.
    empty_bits: str
    wall_bits: str

    @classmethod
    def of(cls, corner_m: Points, is_empty: Mask, is_wall: Mask) -> Self:
        empty, wall = (
            base64.b64encode(zlib.compress(np.packbits(one).tobytes())).decode()
            for one in (is_empty, is_wall)
        )
        return cls(
            corner_m=corner_m.tolist(), columns=is_wall.shape, empty_bits=empty, wall_bits=wall
        )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if math.prod(self.columns) > MAX_COLUMNS:
            raise ValueError(f"the grid is over the limit of {MAX_COLUMNS:,} columns")
        _ = self.is_empty, self.is_wall
        return self

    @cached_property
    def is_empty(self) -> Mask:
        return _unpacked(self.empty_bits, (*self.columns, LAYERS))

    @cached_property
    def is_wall(self) -> Mask:
        return _unpacked(self.wall_bits, self.columns)

    def area(self, path_m: ArrayLike, *, ends_at_doors: bool) -> Area:
        """All the floor that can be reached from the camera's path without crossing a wall."""
        parts, at_each_step = self._parts(
            path_m, gap_m := _DOORWAY_M if ends_at_doors else _CRACK_M
        )
        core = np.isin(parts, at_each_step[at_each_step > 0])
        is_enclosed = core.any() and core.sum() == core[1:-1, 1:-1].sum()
        return Area(self._widened(core, gap_m), not is_enclosed)

    def main_room(self, path_m: ArrayLike) -> Mask:
        """The floor of the room that holds most of the path. If no room does, it is empty."""
        rooms, at_each_step = self._parts(path_m, _DOORWAY_M)
        steps = np.bincount(at_each_step, minlength=2)[1:]
        if steps.max() <= _MOST_OF_A_PATH * len(at_each_step):
            return np.zeros(self.columns, bool)
        return self._widened(rooms == 1 + steps.argmax(), _DOORWAY_M)

    def _parts(self, path_m: ArrayLike, gap_m: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Number the parts of the floor that no wider gap joins, and find each step's, or 0."""
        is_wide = ndimage.distance_transform_edt(~self.is_wall, VOXEL_M) > gap_m / 2
        parts, _ = ndimage.label(is_wide, _EIGHT_WAYS)
        away_m, nearest = ndimage.distance_transform_edt(~is_wide, VOXEL_M, return_indices=True)
        nearest_parts = np.where(away_m <= gap_m / 2, parts[tuple(nearest)], 0)
        return parts, nearest_parts[tuple(self._cells(path_m)[0][:, :2].T)]

    def _widened(self, core: Mask, gap_m: float) -> Mask:
        """Far enough to fill a room's corners, and no farther through its doorways."""
        reached = ndimage.binary_dilation(core, None, round(gap_m / VOXEL_M), ~self.is_wall)
        return np.asarray(
            reached & (ndimage.distance_transform_edt(~core, VOXEL_M) <= 0.75 * gap_m)
        )

    def hiding_places(
        self,
        area: Area,
        size_m: tuple[float, float],
        solids: Sequence[OrientedBox],
        *,
        on_floor: bool,
    ) -> Points:
        """The centres of the voxels in which a thing this wide and this high could be, unseen.

        It cannot be within the `solids`. Of one `on_floor`, only the lowest voxels are given.
        """
        width, height = (round(side_m / VOXEL_M) for side_m in size_m)
        is_unknown = ~self.is_empty & area.columns[..., None]
        for box in solids:
            is_unknown[self._slices(box, VOXEL_M)] = False
        if on_floor:
            is_unknown, height = is_unknown[..., : height - 1].all(axis=2, keepdims=True), 1
        fits = ndimage.grey_opening(is_unknown, (width, width, height), mode="constant")
        if on_floor:
            patches, _ = ndimage.label(fits)
            fits &= (np.bincount(patches.ravel()) * VOXEL_M**2 >= LEAST_FOOTPRINT_M2)[patches]
        return np.asarray((np.argwhere(fits) + 0.5) * VOXEL_M + self.corner_m)

    def holds(self, columns: Mask, box: OrientedBox) -> bool:
        return bool(columns[self._slices(box, VOXEL_M)[:2]].any())

    def is_vacant(self, box: OrientedBox) -> bool:
        """Whether the box was seen to be empty, with a margin round it."""
        # A flat thing on the floor or the ceiling lies outside the grid.
        _, is_inside = self._cells(np.add(box.center, [(0, 0, -VOXEL_M), (0, 0, VOXEL_M)]))
        voxels = self.is_empty[self._slices(box, 2 * VOXEL_M)]
        return bool(is_inside.all() and voxels.size and voxels.all())

    def share_over_seen_floor(self, points_m: ArrayLike) -> float:
        """The share of the points that are within half a metre of space that was seen."""
        cells, is_inside = self._cells(points_m)
        is_seen = ndimage.binary_dilation(
            self.is_empty.any(axis=2), iterations=round(0.5 / VOXEL_M)
        )
        return float(is_seen[tuple(cells[:, :2].T)].sum() / len(is_inside))

    def share_in_the_open(self, points_m: ArrayLike) -> float:
        """Of the points within the grid, the share that lie well inside empty space."""
        cells, is_inside = self._cells(points_m)
        is_deep = self._is_deep[tuple(cells.T)]
        return float(is_deep.sum() / max(is_inside.sum(), 1))

    @cached_property
    def _is_deep(self) -> Mask:
        return np.asarray(ndimage.binary_erosion(self.is_empty, iterations=2))

    def _cells(self, points_m: ArrayLike) -> tuple[NDArray[np.intp], Mask]:
        """The voxels of the points that are over the grid, and which points are within it."""
        cells = np.floor((np.reshape(points_m, (-1, 3)) - self.corner_m) / VOXEL_M)
        is_within = (cells >= 0) & (cells < self.is_empty.shape)
        over = cells[is_within[:, :2].all(axis=1)].clip(0, np.array(self.is_empty.shape) - 1)
        return over.astype(np.intp), np.asarray(is_within.all(axis=1))

    def _slices(self, box: OrientedBox, margin_m: float) -> tuple[slice, ...]:
        """The voxels whose centres lie in the box's hull along the axes, or within the margin."""
        low = (*np.min(box.corners_xy, axis=0), box.bottom)
        high = (*np.max(box.corners_xy, axis=0), box.top)
        ends_m = np.array([np.subtract(low, margin_m), np.add(high, margin_m)]) - self.corner_m
        return tuple(slice(*ends) for ends in np.rint(ends_m / VOXEL_M).clip(0).astype(int).T)


def _unpacked(bits: str, shape: tuple[int, ...]) -> Mask:
    count = math.prod(shape)
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(bits), count // 8 + 1)
        return np.unpackbits(np.frombuffer(content, np.uint8))[:count].reshape(shape).astype(bool)
    except (zlib.error, ValueError):
        raise ValueError("the grid is damaged") from None
