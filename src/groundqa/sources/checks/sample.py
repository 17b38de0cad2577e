"""The few frames that the checks look at. They depend on the recording alone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError
from groundqa.geometry.edges import ImageEdges
from groundqa.geometry.overlap import Surface
from groundqa.geometry.projection import Projection, project
from groundqa.geometry.transforms import Matrix
from groundqa.geometry.visibility import visible_points
from groundqa.sources.conventions import Conventions
from groundqa.sources.frame import REGISTERED, AlignedCloud, CalibratedFrame
from groundqa.sources.options import SourceOptions
from groundqa.sources.views import Thumbnail, differs_in_picture, thumbnail_of

CHECKED_FRAMES = 8

_MAX_RANGE_M = 500


class ClockLead(NamedTuple):
    """How a cloud's stamp compares with that of an image that arrived at the same time."""

    clouds: str
    images: str
    lead_s: float
    future_s: float  # how long after its arrival a cloud is stamped, beyond what other streams are


@dataclass(frozen=True)
class Recording:
    """What the checks may ask of a source."""

    frame_count: int
    options: SourceOptions
    read: Callable[[int, Conventions], CalibratedFrame]
    recorded_pose: Callable[[int, float], Matrix | None]  # this many seconds after a frame's image
    clock_lead: ClockLead | None

    def stated(self, key: str) -> object:
        """An option's value, or None if it is not given or the format does not take it."""
        return getattr(self.options, key, None)


@dataclass(frozen=True, eq=False)
class View:
    """A frame that has points."""

    frame: CalibratedFrame
    cloud: AlignedCloud

    @property
    def is_registered(self) -> bool:
        return self.cloud.transform_source == REGISTERED

    def seen_from(self, camera_from_cloud: Matrix) -> Projection:
        seen = project(self.cloud.points_xyz, camera_from_cloud, self.frame.camera)
        seen = seen.select(np.flatnonzero(seen.camera_xyz[:, 2] < _MAX_RANGE_M))
        return visible_points(seen, self.frame.camera)

    def differs_from(self, other: "View") -> bool:
        return differs_in_picture(self._thumbnail, other._thumbnail)

    @cached_property
    def seen(self) -> Projection:
        return self.seen_from(self.cloud.camera_from_cloud)

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.seen.camera_xyz, self.frame.camera)

    @cached_property
    def edges(self) -> ImageEdges:
        return ImageEdges(self.frame.image_rgb, self.frame.camera)

    @cached_property
    def edge_scores(self) -> NDArray[np.float32] | None:
        return self.edges.agreement(self.seen)

    @cached_property
    def _thumbnail(self) -> Thumbnail:
        return thumbnail_of(self.frame.image_rgb)


@dataclass(frozen=True, eq=False)
class Sample:
    """A recording's frames as one set of conventions reads them."""

    recording: Recording
    conventions: Conventions
    _views: dict[int, View | None] = field(default_factory=dict)

    def under(self, conventions: Conventions) -> "Sample":
        return self if conventions == self.conventions else Sample(self.recording, conventions)

    def view(self, index: int) -> View | None:
        if index not in self._views:
            frame = self._read(index)
            self._views[index] = None
            if frame and frame.cloud and len(frame.cloud.points_xyz):
                self._views[index] = View(frame, frame.cloud)
        return self._views[index]

    @cached_property
    def frames(self) -> list[CalibratedFrame]:
        """From across the recording, with or without points."""
        views = {index: self.view(index) for index in spread(self.recording.frame_count)}
        frames = (view.frame if view else self._read(index) for index, view in views.items())
        return [frame for frame in frames if frame]

    @cached_property
    def views(self) -> list[View]:
        """Those of `frames` that have points. Frames that show the same count once."""
        views: list[View] = []
        for view in filter(None, map(self.view, spread(self.recording.frame_count))):
            if all(map(view.differs_from, views)):
                views.append(view)
        return views

    def _read(self, index: int) -> CalibratedFrame | None:
        with suppress(FrameError):
            return self.recording.read(index, self.conventions)
        return None


def spread(frame_count: int, count: int = CHECKED_FRAMES) -> list[int]:
    """Up to `count` indices, from the first frame to the last."""
    return [int(index) for index in np.linspace(0, frame_count - 1, min(count, frame_count))]
