"""The floor behind an object that other frames saw to be empty, so that it cannot reach there."""

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.floor import Floor
from groundqa.questions.measuring.seen_space import (
    LOW_RAY_M,
    MAX_ERROR_M,
    SeenSpace,
    is_witness,
    passes,
)
from groundqa.questions.measuring.solids import Solid

CELL_M = 0.05
_MAX_CELLS = 10_000
_LOWEST_M = 0.07  # anything lower passes for the floor
_MARGIN_M = 0.3
_MOVED_SHARE = 0.02  # of the object's points


def is_bare(
    level_xy: NDArray[np.float64], solid: Solid, floor: Floor, space: SeenSpace
) -> NDArray[np.bool_]:
    """Whether other frames show nothing over each of these places, up to the object's top.

    No place is bare if one of them shows the object's own place empty, for then it moves.
    """
    corner_xy = level_xy.min(axis=0) - _MARGIN_M
    shape = np.ceil((level_xy.max(axis=0) + _MARGIN_M - corner_xy) / CELL_M).astype(int)
    views = space.views_of(solid.measured_xyz[:: len(solid.measured_xyz) // 50 + 1])
    has_moved = space.seen_through(solid.measured_xyz, views).mean() > _MOVED_SHARE
    if has_moved or shape.prod() > _MAX_CELLS:
        return np.zeros(len(level_xy), np.bool_)

    top_m = max(solid.top(floor).span.high, LOW_RAY_M)
    heights_m = np.linspace(LOW_RAY_M, top_m, int(top_m / LOW_RAY_M) + 1)
    centres_m = corner_xy[:, None] + CELL_M * (np.arange(shape.max()) + 0.5)
    grids = np.meshgrid(
        centres_m[0, : shape[0]], centres_m[1, : shape[1]], heights_m, indexing="ij"
    )
    probes_xyz = floor.in_camera(np.stack(grids, axis=-1))
    passed, is_taken = np.zeros(probes_xyz.shape[:3], np.bool_), np.zeros(shape, np.bool_)
    for view in views:
        xyz = floor.level(view.xyz)
        cells = ((xyz[:, :2] - corner_xy) // CELL_M).astype(int)
        is_inside = ((cells >= 0) & (cells < shape)).all(axis=1)
        size = 2 * round(min(view.error_m, MAX_ERROR_M) / CELL_M) + 1
        if is_witness(view, xyz[is_inside]):
            own = passes(view, probes_xyz, floor)
            passed |= scipy.ndimage.minimum_filter(own, (size, size, 1))
            # A table's top can lie between two probes.
            is_standing = is_inside & (xyz[:, 2] >= _LOWEST_M) & (xyz[:, 2] <= top_m + CELL_M)
            standing = np.zeros(shape, np.bool_)
            standing[tuple(cells[is_standing].T)] = True
            is_taken |= scipy.ndimage.maximum_filter(standing, size)
    is_empty = passed.all(axis=2) & ~is_taken
    return np.asarray(is_empty[tuple(((level_xy - corner_xy) // CELL_M).astype(int).T)])
