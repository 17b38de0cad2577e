"""An object in three dimensions: the part that was measured, and how much more there may be."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.camera import Pinhole
from groundqa.geometry.floor import Floor, Points
from groundqa.geometry.projection import Projection
from groundqa.perception.protocol import Mask
from groundqa.scene.instances import Span

_RIM_RAD = 0.006  # depth bleeds this far across a mask's edge
_BORDER = 0.02  # of the image's side: a mask often stops a little short of the edge that cuts it
_MIN_POINTS = 12
_MAX_POINTS = 2000
_MIN_SHARE_TOGETHER = 0.85
_CELL_RAD, _STRAY_SHARE = 0.04, 0.05  # a cell is wider than the gap between a scanner's lines
_SURE, _POSSIBLE = 0.015, 0.002  # quantiles: a few stray points move neither far
_MIN_OPEN_POINTS = 3
_DEPTH_NOISE = 0.015  # of the range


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

    def least(self, measure: Callable[[Points], NDArray[np.float64]], near_m: float) -> Extreme:
        """Between what the measured points surely reach and what the outline may.

        An open edge counts if its measure is within `near_m` of the least.
        """
        values = measure(self.measured_xyz)
        possible, sure = np.quantile(values, (_POSSIBLE, _SURE))
        possible = min(possible, np.quantile(measure(self.outline_xyz), _POSSIBLE))
        open_count = np.count_nonzero(measure(self.open_xyz) <= sure + near_m)
        at_xyz = self.measured_xyz[np.abs(values - (possible + sure) / 2).argmin()]
        return Extreme(Span(float(possible), float(sure)), at_xyz, open_count >= _MIN_OPEN_POINTS)

    def closest(self) -> Extreme:
        """The range of its closest point.

        A body that draws away towards an open edge is taken to go on doing so out of view.
        """
        ranges_m = np.linalg.norm(self.measured_xyz, axis=1)
        found = self.least(lambda xyz: np.linalg.norm(xyz, axis=1), _DEPTH_NOISE * ranges_m.min())
        return found._replace(span=Span(found.span.low - self.unmeasured_m / 2, found.span.high))

    @property
    def size_m(self) -> float:
        """The diagonal of what is in view."""
        return float(np.linalg.norm(np.ptp(self.outline_xyz, axis=0)))

    def top(self, floor: Floor) -> Extreme:
        """The height of its highest point."""
        found = self.least(lambda xyz: -floor.height_m(xyz), near_m=0.05)
        return found._replace(span=Span(-found.span.high, -found.span.low))

    def possible_footprint_xy(self, floor: Floor) -> NDArray[np.float64]:
        """All the floor that it may stand over, its unseen back included, as level points.

        From above, the outline's rays meet the top at its far edge. From below they meet nothing,
        so the object may be about as deep as the diagonal of a square on its width.
        """
        measured, outline = floor.level(self.measured_xyz), floor.level(self.outline_xyz)
        range_m = np.linalg.norm(outline[:, :2], axis=1)
        width_m = float(np.linalg.norm(np.ptp(outline[:, :2], axis=0)))
        stretch = 1 + 1.5 * width_m / range_m
        above_m = floor.camera_height_m - self.top(floor).span.low + 0.01
        if above_m > 0:
            # A top that is seen at a low angle reaches much farther if its outline is a little off.
            falls_m = np.maximum(floor.camera_height_m - outline[:, 2] - _RIM_RAD * range_m, 1e-6)
            stretch = np.clip(above_m / falls_m, 1, stretch)
        behind = [
            outline[:, :2] * s[:, None] for s in np.linspace(np.ones_like(stretch), stretch, 12)
        ]
        return np.vstack([measured[:, :2], *behind])


def solid_of(mask: Mask, visible: Projection, camera: Pinhole, floor: Floor | None) -> Solid | None:
    """None if few points lie well inside the mask, or they are not of one body."""
    columns, rows = visible.pixel_uv.T
    inside_px = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    if np.count_nonzero(inside_px) < _MIN_POINTS:
        return None
    rim_px = max(_RIM_RAD, _spacing_rad(visible.camera_xyz[inside_px > 0])) * camera.fx
    core = visible.select(np.flatnonzero(inside_px > max(rim_px, 1.5)))
    if len(core) < _MIN_POINTS:
        return None
    together = np.setdiff1d(_main_body(core.camera_xyz[:, 2]), _strays_behind(core.camera_xyz))
    if len(together) < _MIN_SHARE_TOGETHER * len(core):
        return None
    core = core.select(together)

    nearest_core = scipy.spatial.KDTree(core.pixel_uv)
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge_uv = np.vstack(contours).reshape(-1, 2)
    edge_depth_m = core.camera_xyz[nearest_core.query(edge_uv)[1], 2]
    outline_xyz = camera.unproject(edge_uv, edge_depth_m)
    gaps_px = nearest_core.query(_thinned(np.argwhere(mask)[:, ::-1]))[0]
    gap_px = float(np.quantile(gaps_px, 0.95))

    is_open = (np.abs(edge_uv / (camera.width, camera.height) - 0.5) > 0.5 - _BORDER).any(axis=1)
    outside_px = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)[rows, columns]
    reach_px = 2 * (rim_px + float(np.median(gaps_px)))
    beside = visible.select(np.flatnonzero((outside_px > 0) & (outside_px <= reach_px)))
    edge = scipy.spatial.KDTree(edge_uv).query(beside.pixel_uv)[1]
    in_front = edge_depth_m[edge] - beside.camera_xyz[:, 2] > 0.1 + 0.03 * edge_depth_m[edge]
    if floor:
        in_front &= floor.height_m(beside.camera_xyz) > 0.1
    is_open[edge[in_front]] = True

    unmeasured_m = gap_px * float(np.median(edge_depth_m)) / camera.fx
    return Solid(_thinned(core.camera_xyz), outline_xyz, outline_xyz[is_open], unmeasured_m)


def _spacing_rad(camera_xyz: Points) -> float:
    """The angle between neighbouring points. A voxel's centre may stray that far sideways."""
    sample = _thinned(camera_xyz)[:100]
    apart_m = scipy.spatial.KDTree(camera_xyz).query(sample, 2)[0][:, 1]
    return float(np.median(apart_m / sample[:, 2]))


def _main_body(depth_m: NDArray[np.float64]) -> NDArray[np.intp]:
    """The largest group of points with no wide gap in depth: the rest is seen through or past."""
    order = np.argsort(depth_m)
    gaps = np.flatnonzero(np.diff(depth_m[order]) > 0.25 + 0.05 * depth_m[order][:-1])
    return np.sort(max(np.split(order, gaps + 1), key=len))


def _strays_behind(camera_xyz: Points) -> NDArray[np.intp]:
    """Small groups that lie apart from the rest, and farther off.

    A scanner above the camera sees over an object, so what is behind lands in the top of its mask.
    """
    depth_m = float(np.median(camera_xyz[:, 2]))
    cells = ((camera_xyz - camera_xyz.min(axis=0)) / (_CELL_RAD * depth_m)).astype(np.intp)
    cells, cell_of = np.unique(cells, axis=0, return_inverse=True)
    tree = scipy.spatial.KDTree(cells)
    touching = tree.sparse_distance_matrix(tree, 1, np.inf)
    group = scipy.sparse.csgraph.connected_components(touching)[1][cell_of.ravel()]
    is_small = np.bincount(group)[group] < _STRAY_SHARE * len(group)
    return np.flatnonzero(is_small & (camera_xyz[:, 2] > depth_m))


def _thinned(rows: NDArray[np.generic]) -> NDArray[np.float64]:
    # Not a stride, which would pick whole columns of a grid.
    return np.asarray(rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS]], float)
