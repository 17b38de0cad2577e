"""An observation placed in the recording's world: its sightings' points, and what it could see."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.boxes import Box
from groundqa.geometry.floor import Points
from groundqa.observation.doubts import DoubtKind
from groundqa.observation.range_grid import RangeGrid
from groundqa.observation.sightings import Observation, Sighting

MIN_POINTS = 5
_DEPTH_PER_EXTENT = 0.6  # either side of its median range, as a share of its size in the image
_BOX_MARGIN = 0.1  # of its longer side
_BOX_QUANTILES = (0.02, 0.98)


@dataclass(frozen=True, eq=False)
class PlacedSighting:
    sighting: Sighting
    world_xyz: Points  # empty where the sensor gave it no points
    range_m: float
    is_at_edge: bool

    @property
    def has_points(self) -> bool:
        return len(self.world_xyz) >= MIN_POINTS

    @cached_property
    def centre(self) -> Points:
        return np.asarray(np.median(self.world_xyz, axis=0))

    @cached_property
    def reach_m(self) -> float:
        """How far one of its points may lie from the same surface's points in another view."""
        spacing_m = np.linalg.norm(np.ptp(self.world_xyz, axis=0)) / len(self.world_xyz) ** 0.5
        return float(noise.SAME_POINT.at(self.range_m) + spacing_m / 2)


class Look(NamedTuple):
    """What a frame shows of some points of the world. Shares are of all the points."""

    share_in_image: float
    share_visible: float  # in the image, with nothing measured before them
    share_seen_through: float  # the sensor reached past them, so nothing is there now
    box_xyxy: Box | None  # round the visible ones
    nearest_m: float


class PlacedFrame:
    def __init__(self, index: int, observation: Observation, grid: RangeGrid) -> None:
        self.index, self.names, self.time_s = index, observation.names, observation.image_ts
        self.camera, self._observation, self._grid = observation.camera, observation, grid
        self.around = observation.around
        pose = np.array(observation.world_from_camera)
        self._rotation, self.position = pose[:3, :3], pose[:3, 3]

    @classmethod
    def of(cls, index: int, observation: Observation) -> "PlacedFrame | None":
        """None for a frame that lacks a pose or points."""
        if observation.world_from_camera is None or observation.range_grid is None:
            return None
        return cls(index, observation, observation.range_grid)

    @property
    def up(self) -> Points:
        """In the world: as recorded, or else the top of the image."""
        return np.asarray(self._rotation @ (self._observation.up or (0, -1, 0)))

    @cached_property
    def sightings(self) -> list[PlacedSighting]:
        """The surest first. What lies on the robot's own body is left out."""
        kept = (
            one
            for one in self._observation.sightings
            if not (one.doubt and one.doubt.kind == DoubtKind.ON_IGNORE_MASK)
        )
        ordered = sorted(kept, key=lambda one: (not one.is_sure, -(one.confidence or 0)))
        return list(map(self._placed, ordered))

    def look_at(self, world_xyz: Points) -> Look:
        camera_xyz = (world_xyz - self.position) @ self._rotation
        pixel_uv, size = self.camera.pixels(camera_xyz), (self.camera.width, self.camera.height)
        inside = (camera_xyz[:, 2] > 0.1) & ((pixel_uv >= 0) & (pixel_uv < size)).all(axis=1)
        if not inside.any():
            return Look(0, 0, 0, None, np.inf)
        pixel_uv, range_m = pixel_uv[inside], np.linalg.norm(camera_xyz[inside], axis=1)
        columns, rows = (pixel_uv // self._grid.cell_px).astype(np.intp).T
        slack_m = noise.SAME_SURFACE.at(range_m)
        is_visible = self._nearest_m[rows, columns] >= range_m - slack_m
        around_m = self._nearest_around_m[rows, columns]
        is_seen_through = np.isfinite(around_m) & (around_m > range_m + slack_m)
        box = None
        if is_visible.any():
            box = Box(*np.quantile(pixel_uv[is_visible], _BOX_QUANTILES, axis=0).ravel().tolist())
        in_image, visible, seen_through = (
            int(np.count_nonzero(which)) / len(world_xyz)
            for which in (inside, is_visible, is_seen_through)
        )
        return Look(in_image, visible, seen_through, box, float(range_m.min()))

    def falls_outside(self, world_xyz: Points, box: Box) -> NDArray[np.bool_]:
        """Which points lie in the image but clear of this box, seen or hidden."""
        camera_xyz = (world_xyz - self.position) @ self._rotation
        pixel_uv, margin_px = (
            self.camera.pixels(camera_xyz),
            _BOX_MARGIN * max(box.width, box.height),
        )
        is_clear = (pixel_uv < np.subtract(box[:2], margin_px)) | (
            pixel_uv > np.add(box[2:], margin_px)
        )
        return np.asarray(self.camera.shows(camera_xyz) & is_clear.any(axis=1))

    @cached_property
    def _nearest_m(self) -> NDArray[np.float32]:
        return self._grid.ranges_m()

    @cached_property
    def _nearest_around_m(self) -> NDArray[np.float32]:
        """Over each cell's neighbours too, so that a pose a little off opens no false gap."""
        around_m = cv2.erode(self._nearest_m, np.ones((3, 3), np.uint8))
        return np.where(around_m < np.finfo(np.float32).max, around_m, np.inf).astype(np.float32)

    def _placed(self, sighting: Sighting) -> PlacedSighting:
        box = sighting.box_xyxy
        is_at_edge = box.is_at_edge_of(Box(0, 0, self.camera.width, self.camera.height))
        if not (measured := sighting.measurement):
            return PlacedSighting(sighting, np.empty((0, 3)), np.inf, is_at_edge)
        extent_m = max(box.width, box.height) / self.camera.fx * measured.range_m
        uvr = _main_body(np.array(measured.points_uvr), _DEPTH_PER_EXTENT * extent_m)
        rays = self.camera.unproject(uvr[:, :2], 1)
        camera_xyz = rays * (uvr[:, 2] / np.linalg.norm(rays, axis=1))[:, None]
        world_xyz = camera_xyz @ self._rotation.T + self.position
        return PlacedSighting(sighting, world_xyz, measured.range_m, is_at_edge)


def _main_body(points_uvr: Points, within_m: float) -> Points:
    """The points near the median range, with no gap between: a mask spills onto floor and wall."""
    ordered = points_uvr[np.argsort(points_uvr[:, 2], kind="stable")]
    ranges_m, middle = ordered[:, 2], len(ordered) // 2
    bodies = np.cumsum(np.diff(ranges_m, prepend=ranges_m[0]) > noise.SAME_SURFACE.at(ranges_m))
    is_near = np.abs(ranges_m - ranges_m[middle]) <= within_m
    return np.asarray(ordered[is_near & (bodies == bodies[middle])])
