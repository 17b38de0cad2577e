"""Telling that two frames' poses cannot both be right, as after a relocalisation or a slip.

The floor fits wherever a pose has slid to, so only surfaces that face the camera are compared.
"""

from collections.abc import Iterable

import numpy as np

from groundqa.mapping.range_image import RangeImage
from groundqa.observation.sightings import Sighting
from groundqa.observation.vocabulary import can_move

_SAMPLES, _MIN_CELLS = 96, 20
_MIN_MISSING = _SAMPLES // 8  # a wall that a pose slides along stays where it was


class Landmarks:
    """A sample of the surfaces that face one frame's camera, without what may move."""

    def __init__(self, image: RangeImage, sightings: Iterable[Sighting] = ()) -> None:
        ranges_m, cell_px = image.ranges_m, image.cell_px
        with np.errstate(invalid="ignore"):  # between two cells that have no range
            step_m = np.abs(np.diff(ranges_m, axis=0, prepend=np.inf))
        is_landmark = step_m <= ranges_m * cell_px / abs(image.camera.fx)
        for one in sightings:
            if can_move(one.name) and not one.ruled_out:
                left, top, right, bottom = (max(int(edge) // cell_px, 0) for edge in one.box_xyxy)
                is_landmark[top : bottom + 1, left : right + 1] = False
        columns, rows = image.cells.T
        found_xyz = image.surface_xyz[is_landmark[rows, columns]]
        count = _SAMPLES if len(found_xyz) >= _MIN_CELLS else 0
        self._image, self._world_xyz = image, np.random.default_rng(0).choice(found_xyz, count)

    def contradict(self, other: "Landmarks") -> bool:
        """Whether either frame shows empty space where the other has many of its landmarks."""
        return self._are_missing_from(other._image) or other._are_missing_from(self._image)

    def _are_missing_from(self, image: RangeImage) -> bool:
        return bool(image.sees_through(image.locate(self._world_xyz)).sum() >= _MIN_MISSING)
