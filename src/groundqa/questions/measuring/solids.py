"""An object in three dimensions: the part that was measured, and how much more there may be."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.camera import Pinhole
from groundqa.geometry.floor import Floor, Points
from groundqa.geometry.projection import Projection
from groundqa.observation.sightings import Span
from groundqa.perception.protocol import Mask

RIM_RAD = 0.006  # depth bleeds this far across a mask's edge
_BORDER = 0.02  # of the image's side: a mask often stops a little short of the edge that cuts it
_MIN_POINTS = 12
_MAX_POINTS = 2000
_MIN_SHARE_TOGETHER = 0.85
_MIN_SHARE_SURROUNDED = 0.9
_CELL_RAD, _STRAY_SHARE = 0.04, 0.05  # a cell is wider than the gap between a scanner's lines
_SURE, _POSSIBLE = 0.015, 0.002  # quantiles: a few stray points move neither far
MIN_OPEN_POINTS = 3


class Extreme(NamedTuple):
    """The least that a measure gets on an object, and where."""

    span: Span
    at_xyz: NDArray[np.float64]
    is_open: bool  # it lies where the object is cut off or hidden, so the truth may be less


@dataclass(frozen=True)
class Solid:
    """Points are in the camera's frame."""

    measured_xyz: Points  # the cloud's points that are well inside the mask
    outline_xyz: Points  # the mask's edge, each pixel at the depth of its nearest measured point
    open_xyz: Points  # the part of the outline where the object may go on unseen
    unmeasured_m: float  # how far parts of the mask are from any measured point
    backdrop_depth_m: float  # the farthest surface around the outline, or infinite if part has none

    def least(self, measure: Callable[[Points], NDArray[np.float64]], near_m: float) -> Extreme:
        """Between what the measured points surely reach and what the outline may.

        An open edge counts if its measure is within `near_m` of the least.
        """
        values = measure(self.measured_xyz)
        possible, sure = np.quantile(values, (_POSSIBLE, _SURE))
        possible = min(possible, np.quantile(measure(self.outline_xyz), _POSSIBLE))
        open_count = np.count_nonzero(measure(self.open_xyz) <= sure + near_m)
        at_xyz = self.measured_xyz[np.abs(values - (possible + sure) / 2).argmin()]
        return Extreme(Span(float(possible), float(sure)), at_xyz, open_count >= MIN_OPEN_POINTS)

    def closest(self) -> Extreme:
        """The range of its closest point.

        A body that draws away towards an open edge is taken to go on doing so out of view.
        """
        ranges_m = np.linalg.norm(self.measured_xyz, axis=1)
        near_m = noise.CLOSEST_POINT.at(ranges_m.min())
        found = self.least(lambda xyz: np.linalg.norm(xyz, axis=1), near_m)
        return found._replace(span=Span(found.span.low - self.unmeasured_m / 2, found.span.high))

    @property
    def size_m(self) -> float:
        """The diagonal of what is in view."""
        return float(np.linalg.norm(np.ptp(self.outline_xyz, axis=0)))

    def top(self, floor: Floor) -> Extreme:
        """The height of its highest point."""
        found = self.least(lambda xyz: -floor.height_m(xyz), near_m=0.05)
        return found._replace(span=Span(-found.span.high, -found.span.low))


def solid_of(mask: Mask, visible: Projection, camera: Pinhole, floor: Floor | None) -> Solid | None:
    """None if few points lie well inside the mask, or they are not of one body."""
    columns, rows = visible.pixel_uv.T
    inside_px = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    if np.count_nonzero(inside_px) < _MIN_POINTS:
        return None
    rim_px = max(RIM_RAD, _spacing_rad(visible.camera_xyz[inside_px > 0])) * camera.fx
    core = visible.select(np.flatnonzero(inside_px > max(rim_px, 1.5)))
    if len(core) < _MIN_POINTS:
        return None
    together = np.setdiff1d(_main_body(core.camera_xyz[:, 2]), _strays_behind(core.camera_xyz))
    if len(together) < _MIN_SHARE_TOGETHER * len(core):
        return None
    core = core.select(together)

    nearest_core = scipy.spatial.KDTree(core.pixel_uv)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge_uv = np.vstack(contours).reshape(-1, 2).astype(np.intp)
    edge_depth_m = core.camera_xyz[nearest_core.query(edge_uv)[1], 2]
    outline_xyz = camera.unproject(edge_uv, edge_depth_m)
    gaps_px = nearest_core.query(_thinned(np.argwhere(mask)[:, ::-1]))[0]
    gap_px = float(np.quantile(gaps_px, 0.95))

    outside_px = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    reach_px = 2 * rim_px + 3 * float(np.median(gaps_px))  # as far as a scanner's next line
    beside = visible.select(np.flatnonzero((outside_px > 0) & (outside_px <= reach_px)))
    edge, point = _neighbours(edge_uv, beside.pixel_uv, reach_px)
    beside_xyz = beside.camera_xyz[point]
    in_front = edge_depth_m[edge] - beside_xyz[:, 2] > noise.SAME_SURFACE.at(edge_depth_m[edge])
    if floor:
        in_front &= floor.height_m(beside_xyz) > 0.1
    is_open = (np.abs(edge_uv / (camera.width, camera.height) - 0.5) > 0.5 - _BORDER).any(axis=1)
    is_open[edge[in_front]] = True

    is_surrounded = len(np.unique(edge)) >= _MIN_SHARE_SURROUNDED * len(edge_uv)
    return Solid(
        _thinned(core.camera_xyz),
        outline_xyz,
        open_xyz=outline_xyz[is_open],
        unmeasured_m=gap_px * float(np.median(edge_depth_m)) / camera.fx,
        backdrop_depth_m=float(beside_xyz[:, 2].max()) if is_surrounded else math.inf,
    )


def _neighbours(
    edge_uv: NDArray[np.intp], beside_uv: NDArray[np.intp], reach_px: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Pairs of an edge's pixel and a point beside it, where either is the other's nearest.

    Both ways are needed, for the points may be denser than the pixels or much sparser.
    """
    nearest_edge = scipy.spatial.KDTree(edge_uv).query(beside_uv)[1]
    apart_px, nearest_point = scipy.spatial.KDTree(beside_uv).query(edge_uv)
    reached = np.flatnonzero(apart_px <= reach_px)
    return np.r_[nearest_edge, reached], np.r_[: len(beside_uv), nearest_point[reached]]


def _spacing_rad(camera_xyz: Points) -> float:
    """The angle between neighbouring points. A voxel's centre may stray that far sideways."""
    sample = _thinned(camera_xyz)[:100]
    apart_m = scipy.spatial.KDTree(camera_xyz).query(sample, 2)[0][:, 1]
    return float(np.median(apart_m / sample[:, 2]))


def _main_body(depth_m: NDArray[np.float64]) -> NDArray[np.intp]:
    """The largest group of points with no wide gap in depth: the rest is seen through or past."""
    order = np.argsort(depth_m)
    gaps = np.flatnonzero(np.diff(depth_m[order]) > noise.SAME_BODY.at(depth_m[order][:-1]))
    return np.sort(max(np.split(order, gaps + 1), key=len))


def _strays_behind(camera_xyz: Points) -> NDArray[np.intp]:
    """Small groups, and single scan lines, that lie apart from the rest and farther off.

    A scanner above the camera sees over an object, so what is behind lands in the top of its mask.
    """
    depth_m = float(np.median(camera_xyz[:, 2]))
    cells = ((camera_xyz - camera_xyz.min(axis=0)) / (_CELL_RAD * depth_m)).astype(np.intp)
    cells, cell_of = np.unique(cells, axis=0, return_inverse=True)
    tree = scipy.spatial.KDTree(cells)
    touching = tree.sparse_distance_matrix(tree, 1, np.inf)
    group = scipy.sparse.csgraph.connected_components(touching)[1][cell_of.ravel()]
    is_small = np.bincount(group)[group] < _STRAY_SHARE * len(group)
    rise = camera_xyz[:, 1] / camera_xyz[:, 2]
    lowest, highest, *_ = scipy.ndimage.extrema(rise, group, np.arange(group.max() + 1))
    is_one_line = (highest - lowest)[group] < _CELL_RAD / 2
    return np.flatnonzero((is_small | is_one_line) & (camera_xyz[:, 2] > depth_m))


def _thinned(rows: NDArray[np.generic]) -> NDArray[np.float64]:
    # Not a stride, which would pick whole columns of a grid.
    return np.asarray(rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS]], float)
