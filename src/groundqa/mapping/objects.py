"""`audit/map.json`: a recording's objects, and where each shows in each frame."""

from collections import defaultdict
from enum import StrEnum
from functools import cached_property

from pydantic import BaseModel, ConfigDict, Field, computed_field

from groundqa.geometry.boxes import Box

VERSION = 1

Vector = tuple[float, float, float]


class State(StrEnum):
    sure = "sure"
    doubtful = "doubtful"
    ruled_out = "ruled_out"


class Fit(StrEnum):
    """How a frame shows an object."""

    plain = "plain"  # a sighting outlines enough of it to stand for it
    partial = "partial"  # a sighting is of a part of it, or has no usable mask
    repeat = "repeat"  # another sighting in the frame already stands for it
    missed = "missed"  # it is in view, and the detector gave no box


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class View(_Frozen):
    frame_index: int
    sighting_id: str | None  # None where it was missed
    box_xyxy: Box
    fit: Fit
    was_sure: bool = False  # by that frame's evidence alone
    range_m: float | None = None  # to its nearest point, where it was missed


class MapObject(_Frozen):
    id: int
    name: str
    state: State
    reason: str  # for its state, in words
    moves: bool
    centre_m: Vector  # of the box round its points. For one that moves, in its best view
    size_m: Vector
    views: tuple[View, ...] = Field(fail_fast=True)  # in time order
    is_reviewed: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def frames(self) -> list[int]:
        """Those in which it was sighted."""
        return sorted({view.frame_index for view in self.views if view.sighting_id})

    @property
    def best_views(self) -> list[View]:
        """Its sightings, those that show it best first."""
        sighted = (view for view in self.views if view.sighting_id)
        return sorted(sighted, key=lambda v: (v.fit != Fit.plain, not v.was_sure, -v.box_xyxy.area))


class Waypoint(_Frozen):
    frame_index: int
    position_m: Vector  # the camera's


class RecordingMap(_Frozen):
    """Positions are along the axes of the recording's own world. With no poses it is empty."""

    format_version: int = Field(default=VERSION, ge=1, le=VERSION)
    recognised_names: tuple[str, ...] = ()  # casefolded: the models were sure of each somewhere
    up: Vector | None = None  # a unit vector
    path: tuple[Waypoint, ...] = Field(default=(), fail_fast=True)
    objects: tuple[MapObject, ...] = Field(default=(), fail_fast=True)
    last_id: int = 0  # so that an id is never given to a second object

    def views_in(self, frame_index: int) -> list[tuple[MapObject, View]]:
        return self._views_by_frame.get(frame_index, [])

    @cached_property
    def _views_by_frame(self) -> dict[int, list[tuple[MapObject, View]]]:
        by_frame = defaultdict(list)
        for one in self.objects:
            for view in one.views:
                by_frame[view.frame_index].append((one, view))
        return by_frame
