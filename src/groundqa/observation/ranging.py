"""Measuring masks against a frame's cloud, which is projected once."""

import math
from functools import cached_property

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.boxes import Box
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.masks import coverage
from groundqa.geometry.projection import Projection, project
from groundqa.geometry.quantiles import quantile_of_sorted
from groundqa.geometry.visibility import visible_points
from groundqa.observation.gates import Gates
from groundqa.observation.sightings import Measurement, Span
from groundqa.perception.protocol import Mask
from groundqa.sources.frame import AlignedCloud

_LOWER_BOUND_SLACK = 0.9
_SAMPLED_POINTS = 150
_RIM_PX, _MIN_RIM_POINTS = Span(3, 8), 40  # clear of the outline, which is a little off
_GAP_MAX_FARTHER, _GAP_MIN_NEARER = 0.1, 0.25  # shares of the rim, and of each side of it


class RangeFinder:
    def __init__(self, cloud: AlignedCloud, camera: Pinhole, gates: Gates) -> None:
        self._cloud, self._camera, self._gates = cloud, camera, gates

    @cached_property
    def points(self) -> Projection:
        projection = project(self._cloud.points_xyz, self._cloud.camera_from_cloud, self._camera)
        if self._gates.drop_hidden_points:
            return visible_points(projection, self._camera)
        return projection

    @cached_property
    def ranges_m(self) -> NDArray[np.float64]:
        return np.asarray(np.linalg.norm(self.points.camera_xyz, axis=1))

    def measure(self, mask: Mask) -> Measurement | None:
        """The mask's range and position, if enough points lie on enough of it."""
        gates = self._gates
        inside = self._inside(mask)
        if len(inside) < gates.grounding.min_foreground_points:
            return None
        support = self.points.select(inside)
        if gates.min_coverage and coverage(mask, support.pixel_uv) < gates.min_coverage:
            return None
        values = np.array([self.ranges_m[inside], support.camera_xyz[:, 0], support.pixel_uv[:, 0]])
        values.sort()
        shares = gates.spread_quantiles[0], 0.5, gates.spread_quantiles[1]
        low, median, high = ([quantile_of_sorted(row, at) for row in values] for at in shares)
        # The mask's error and the sensor's are independent, so they add in quadrature.
        range_m, sensor_m = median[0], gates.range_noise.at(median[0])
        nearer_m, farther_m = (math.hypot(end[0] - range_m, sensor_m) for end in (low, high))
        sample = inside[:: len(inside) // _SAMPLED_POINTS + 1]
        columns, rows = self.points.pixel_uv[sample].T.tolist()
        ranges_m = self.ranges_m[sample].round(2).tolist()
        return Measurement(
            point_count=len(inside),
            points_uvr=tuple(zip(columns, rows, ranges_m, strict=True)),
            range_m=range_m,
            range_span_m=Span(range_m - nearer_m, range_m + farther_m),
            camera_x_m=median[1],
            camera_x_span_m=Span(low[1], high[1]),
            column_px=median[2],
        )

    def is_gap(self, mask: Mask) -> bool:
        """Whether the mask lies between nearer things on both sides, and stands before nothing.

        It then outlines the background, as a segmenter does for a glass table between two chairs.
        """
        pixel_uv, inside = self.points.pixel_uv, mask.astype(np.uint8)
        within_px, beyond_px = (
            cv2.distanceTransform(one, cv2.DIST_L2, 3)[pixel_uv[:, 1], pixel_uv[:, 0]]
            for one in (inside, 1 - inside)
        )
        inner, outer = (
            np.flatnonzero((px > _RIM_PX.low) & (px <= _RIM_PX.high))
            for px in (within_px, beyond_px)
        )
        if min(len(inner), len(outer)) < _MIN_RIM_POINTS:
            return False
        inner = inner[scipy.spatial.KDTree(pixel_uv[inner]).query(pixel_uv[outer])[1]]
        ranges_m, (right_px, down_px) = self.ranges_m[outer], (pixel_uv[outer] - pixel_uv[inner]).T
        step_m = ranges_m - self.ranges_m[inner]
        is_nearer = step_m < -noise.SAME_BODY.at(ranges_m)
        sides = (is_nearer[sign * right_px > np.abs(down_px)] for sign in (-1, 1))
        return bool(
            np.mean(step_m > noise.SAME_SURFACE.at(ranges_m)) <= _GAP_MAX_FARTHER
            and all(side.any() and side.mean() >= _GAP_MIN_NEARER for side in sides)
        )

    def lower_bound_m(self, box: Box, mask: Mask | None) -> float | None:
        """How far an object that could not be measured must be, if the cloud shows that.

        The ground that leads up to its foot lies in front of it, and so does the edge of the
        cloud along its line of sight. The few points that it does have may be its own.
        """
        columns, rows = self.points.pixel_uv.T
        leading_up = (columns >= box.x_min) & (columns <= box.x_max) & (rows > box.y_max)
        if not leading_up.any():
            return None
        bounds_m = [np.quantile(self.ranges_m[leading_up], 0.95), self._cloud_edge_m(*box.centre)]
        if mask is not None and len(inside := self._inside(mask)):
            bounds_m.append(np.median(self.ranges_m[inside]))
        return max(float(min(bounds_m)) * _LOWER_BOUND_SLACK, 0.0)

    def _inside(self, mask: Mask) -> NDArray[np.intp]:
        columns, rows = self.points.pixel_uv.T
        return np.flatnonzero(mask[rows, columns])

    def _cloud_edge_m(self, x: float, y: float) -> float:
        """Where the line of sight through a pixel leaves the cloud's bounding box."""
        camera, points = self._camera, self._cloud.points_xyz
        cloud_from_camera = np.linalg.inv(self._cloud.camera_from_cloud)
        ray = np.array([(x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy, 1])
        ray = cloud_from_camera[:3, :3] @ ray / np.linalg.norm(ray)
        walls = np.where(ray > 0, points.max(axis=0), points.min(axis=0))
        moving = np.abs(ray) > 1e-9
        return float(((walls - cloud_from_camera[:3, 3])[moving] / ray[moving]).min())
