"""Finding an object again in a map that was made anew, where no id can be relied on."""

from collections import Counter
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from groundqa.geometry.boxes import Box
from groundqa.mapping.objects import MapObject, RecordingMap, Vector

_SIGHTINGS = 8
_SAME_BOX_IOU = 0.5
_SAME_PLACE_SHARE = 0.25  # of its longest side: how far each face of its box may have shifted


class Anchor(BaseModel):
    """What an object was detected as, and where: in a few of its pictures, and in the world."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    sightings: tuple[tuple[int, Box], ...] = Field(min_length=1, max_length=_SIGHTINGS)  # by frame
    centre_m: Vector
    size_m: Vector
    moves: bool

    @classmethod
    def of(cls, one: MapObject) -> Self:
        sightings = [(view.frame_index, view.box_xyxy) for view in one.good_views(_SIGHTINGS)]
        return cls(
            sightings=tuple(sightings),
            **one.model_dump(include={"name", "centre_m", "size_m", "moves"}),
        )


class ObjectFinder:
    def __init__(self, voted: RecordingMap) -> None:
        self._map = voted

    def find(self, anchor: Anchor | None) -> int | None:
        """The id of the namesake that has at least half of the anchor's boxes.

        Only if the map knows nothing of those frames does its place in the world decide.
        """
        if anchor is None:
            return None
        known = [(index, box) for index, box in anchor.sightings if self._map.views_in(index)]
        if not known:
            return self._in_place_of(anchor)
        owners = Counter(self._owner(anchor.name, index, box) for index, box in known)
        return next((one for one, n in owners.most_common() if one and 2 * n >= len(known)), None)

    def _owner(self, name: str, frame_index: int, box: Box) -> int | None:
        shown = self._map.views_in(frame_index)
        overlaps = ((box.iou(view.box_xyxy), one.id) for one, view in shown if one.name == name)
        iou, own_id = max(overlaps, default=(0, None))
        return own_id if iou >= _SAME_BOX_IOU else None

    def _in_place_of(self, anchor: Anchor) -> int | None:
        shift_m = np.abs(self._faces - _faces_of(anchor)).max(axis=1)
        near = np.flatnonzero(shift_m <= _SAME_PLACE_SHARE * max(anchor.size_m))
        namesakes = [one for at in near if (one := self._map.objects[at]).name == anchor.name]
        is_plain = len(namesakes) == 1 and not (anchor.moves or namesakes[0].moves)
        return namesakes[0].id if is_plain else None

    @cached_property
    def _faces(self) -> NDArray[np.float64]:
        return np.reshape([_faces_of(one) for one in self._map.objects], (-1, 6))


def _faces_of(one: Anchor | MapObject) -> NDArray[np.float64]:
    centre, half = np.array(one.centre_m), np.array(one.size_m) / 2
    return np.concatenate([centre - half, centre + half])
