"""`audit/map.json`: a recording's objects, and where each shows in each frame."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property
from itertools import groupby
from operator import itemgetter

from pydantic import BaseModel, ConfigDict, Field, computed_field, field_validator

from groundqa.geometry.boxes import Box
from groundqa.mapping.viewpoints import Viewpoint

VERSION = 1

_KEYFRAME_S = 0.5
_NEIGHBOURS_S = 20.0  # over longer, poses drift and things are moved
_MAX_LENDERS = 16  # more than a run gives, since an uploaded map may say anything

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

    @field_validator("views")
    @classmethod
    def _has_a_sighting(cls, views: tuple[View, ...]) -> tuple[View, ...]:
        if not any(view.sighting_id for view in views):
            raise ValueError("an object needs at least one sighting")
        return views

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

    def good_views(self, count: int) -> list[View]:
        """Its best sighting, then others from the better half, since the very best look alike."""
        views = self.best_views
        return views[:: max(len(views) // (2 * count), 1)][:count]


class Waypoint(_Frozen):
    frame_index: int
    position_m: Vector  # the camera's
    time_s: float = 0
    is_observed: bool = True  # else the models did not see it, and no object has a view in it
    around: tuple[int, ...] = ()  # frames that show what the models were not asked here


class RecordingMap(_Frozen):
    """Positions are along the axes of the recording's own world. With no poses it is empty."""

    format_version: int = Field(default=VERSION, ge=1, le=VERSION)
    names: tuple[str, ...] = ()  # that the models looked for, if the run had a list of them
    recognised_names: tuple[str, ...] = ()  # casefolded: the models were sure of each somewhere
    up: Vector | None = None  # a unit vector
    path: tuple[Waypoint, ...] = Field(default=(), fail_fast=True)
    objects: tuple[MapObject, ...] = Field(default=(), fail_fast=True)
    viewpoints: tuple[Viewpoint, ...] = Field(default=(), fail_fast=True)
    last_id: int = 0  # so that an id is never given to a second object

    def views_in(self, frame_index: int) -> list[tuple[MapObject, View]]:
        return self._views_by_frame.get(frame_index, [])

    def neighbours(self, frame_index: int) -> list[int]:
        """The keyframes just before and after a frame, the nearest in time first."""
        if not (own := self._waypoints.get(frame_index)):
            return []
        at = bisect_left(self._keyframes, frame_index, key=lambda one: one.frame_index)
        most = round(_NEIGHBOURS_S / _KEYFRAME_S)
        around = self._keyframes[max(at - most, 0) : at + most + 1]
        apart_s = sorted((abs(one.time_s - own.time_s), one.frame_index) for one in around)
        return [index for s, index in apart_s if s <= _NEIGHBOURS_S and index != frame_index]

    def stand_ins(self, frame_index: int) -> list[int]:
        """The observed frames that together show all of this one: itself, if it was observed."""
        return self._lenders(frame_index, lambda one: one.is_observed)

    def verified_for(self, frame_index: int) -> list[int]:
        """The frames in which the verifier looked for what is absent from this one."""
        return self._lenders(frame_index, lambda one: not one.around)

    def _lenders(self, frame_index: int, can_lend: Callable[[Waypoint], bool]) -> list[int]:
        """Empty if one of them is missing, as after a cancelled run."""
        waiting, visited, lenders = [frame_index], set(), []
        while waiting:
            if (index := waiting.pop()) in visited:
                continue
            visited.add(index)
            if not (waypoint := self._waypoints.get(index)) or len(visited) > _MAX_LENDERS:
                return []
            if can_lend(waypoint):
                lenders.append(index)
            else:
                waiting += waypoint.around
        return sorted(lenders)

    @cached_property
    def _waypoints(self) -> dict[int, Waypoint]:
        return {one.frame_index: one for one in self.path}

    @cached_property
    def most_in_one_frame(self) -> dict[str, int] | None:
        """How many sure objects of each name show together, or None with under two frames."""
        if len(self.path) < 2:
            return None
        sure = (one for one in self.objects if one.state == State.sure)
        together = Counter((one.name, index) for one in sure for index in one.frames)
        return {name: count for (name, _), count in sorted(together.items(), key=itemgetter(1))}

    @cached_property
    def _keyframes(self) -> list[Waypoint]:
        """The first frame in each slot of the clock, so that more frames change few of them."""
        slots = groupby(self.path, key=lambda one: one.time_s // _KEYFRAME_S)
        return [next(waypoints) for _, waypoints in slots]

    @cached_property
    def _views_by_frame(self) -> dict[int, list[tuple[MapObject, View]]]:
        by_frame = defaultdict(list)
        for one in self.objects:
            # Stray boxes would otherwise block labels in every frame that looks their way.
            is_believed = one.is_reviewed or any(view.was_sure for view in one.views)
            for view in one.views:
                if view.sighting_id or is_believed:
                    by_frame[view.frame_index].append((one, view))
        return by_frame
