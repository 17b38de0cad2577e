"""An object's extent from several views: what surely belongs to it, and what may."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry import noise
from groundqa.geometry.floor import Points
from groundqa.observation.sightings import Span
from groundqa.questions.views.shots import Silhouette

STRAY_QUANTILES = (0.004, 0.996)
_MIN_AGREEMENT = 0.75  # of its points, which every view must allow
_MAX_DEPTH_PER_SIDE = 1.5  # of the longer side that shows, since a long thing's end is narrow
_HIDDEN_REACH = 0.6  # of its box's longer side: how far it may go on behind something
_RAYS_ACROSS, _OUTLINE_RAYS, _STEPS = 36, 120, 28
_END_STEP, _SECTION_CELLS = 0.015, 10
_MIN_UNSEEN_SECTION = 0.25  # a thinner part, such as a handle, could hide behind almost anything
_FACING_POINTS = 1500
_STRAYS = 2  # so many points decide nothing


class Gap(NamedTuple):
    span_m: Span
    ends_xyz: Points  # (2, 3)


@dataclass(frozen=True)
class Shape:
    """Points are in the world."""

    sure_xyz: Points
    errors_m: NDArray[np.float64]  # of each sure point
    possible_xyz: Points  # with its unseen back, and what is hidden or cut off in every view
    witnessed_xyz: Points  # the sure points, and those that only a witness has
    views: Sequence[Silhouette]

    def most_length_m(
        self, along: NDArray[np.float64], up: NDArray[np.float64], limit_m: float
    ) -> float:
        """How long it may be in a level direction. The search ends once that is past the limit.

        Its cross-section is drawn out past each end until the views rule out most of it.
        """
        axes = np.array([along, np.cross(up, along), up])
        local_xyz = self.witnessed_xyz @ axes.T
        low, high = np.quantile(local_xyz, STRAY_QUANTILES, axis=0)
        section_xyz = _cross_section(local_xyz.clip(low, high)) @ axes[1:]
        length_m, step_m = float(high[0] - low[0]), _END_STEP * limit_m
        for end_m, outwards in ((low[0], -1), (high[0], 1)):
            if length_m < limit_m:
                beyond_m = np.arange(step_m / 2, limit_m - length_m + step_m, step_m)
                slices_xyz = section_xyz + (end_m + outwards * beyond_m)[:, None, None] * along
                is_allowed = _all_allow(self.views, slices_xyz.reshape(-1, 3))
                shares = is_allowed.reshape(len(beyond_m), -1).mean(axis=1)
                length_m += step_m * int(np.cumprod(shares >= _MIN_UNSEEN_SECTION).sum())
        return length_m

    def gap_to(self, other: "Shape") -> Gap:
        apart_m, nearest = scipy.spatial.KDTree(self.sure_xyz).query(other.sure_xyz)
        at = np.argsort(apart_m)[_STRAYS]
        ends_xyz = np.array([self.sure_xyz[nearest[at]], other.sure_xyz[at]])
        own, others = _facing(self.possible_xyz, ends_xyz), _facing(other.possible_xyz, ends_xyz)
        least_m = np.sort(scipy.spatial.KDTree(own).query(others)[0])[_STRAYS]
        return Gap(Span(float(min(least_m, apart_m[at])), float(apart_m[at])), ends_xyz)


def views_agree(silhouettes: Sequence[Silhouette], witnesses: Sequence[Silhouette]) -> bool:
    """Whether the masks are all of one thing, so that each allows most of the others' points."""
    seen_xyz = np.vstack([one.core_xyz for one in silhouettes])
    allowed = np.count_nonzero(_all_allow([*silhouettes, *witnesses], seen_xyz))
    return allowed >= _MIN_AGREEMENT * len(seen_xyz) and allowed > 2 * _STRAYS


def shape_of(
    silhouettes: Sequence[Silhouette], witnesses: Sequence[Silhouette], up: NDArray[np.float64]
) -> Shape:
    """Carve the shadow that it casts in its most open view by all the others, which must agree.

    Witnesses are views that the case does not show. They bound it, but no point of theirs is sure.
    """
    views, seen_xyz = [*silhouettes, *witnesses], np.vstack([one.core_xyz for one in silhouettes])
    cores_xyz = np.vstack([one.core_xyz for one in views])
    is_witnessed = _all_allow(views, cores_xyz)
    is_allowed, witnessed_xyz = is_witnessed[: len(seen_xyz)], cores_xyz[is_witnessed]
    clearest = min(silhouettes, key=lambda one: (round(one.open_share, 1), -one.box.area))
    shadow_xyz, is_front = _shadow(
        clearest, seen_xyz[is_allowed], max(one.longer_side_m for one in silhouettes)
    )
    kept = _all_allow(views, shadow_xyz)
    shadow_xyz, is_front = shadow_xyz[kept], is_front[kept]
    for one in silhouettes:
        if (heights_m := one.shot.heights_m(shadow_xyz)) is not None:
            shadow_xyz, is_front = shadow_xyz[heights_m >= 0], is_front[heights_m >= 0]
            break
    # The shadow of something taller than the camera rises, but its back is taken to be no higher.
    top_m = np.max(np.vstack([seen_xyz, shadow_xyz[is_front]]) @ up)
    possible_xyz = np.vstack([seen_xyz, witnessed_xyz, shadow_xyz[shadow_xyz @ up <= top_m]])
    errors_m = np.concatenate([one.core_errors_m for one in silhouettes])
    return Shape(seen_xyz[is_allowed], errors_m[is_allowed], possible_xyz, witnessed_xyz, views)


def _all_allow(views: Sequence[Silhouette], world_xyz: Points) -> NDArray[np.bool_]:
    is_allowed = np.ones(len(world_xyz), np.bool_)
    for one in views:
        is_allowed[is_allowed] = one.allows(world_xyz[is_allowed])
    return is_allowed


def _cross_section(local_xyz: Points) -> Points:
    """The points as seen along x, thinned to one (y, z) in each cell of a grid."""
    _, y, z = local_xyz.T
    counts, *sums = (np.histogram2d(y, z, _SECTION_CELLS, weights=w)[0] for w in (None, y, z))
    return np.column_stack([total[counts > 0] / counts[counts > 0] for total in sums])


def _shadow(
    silhouette: Silhouette, sure_xyz: Points, side_m: float
) -> tuple[Points, NDArray[np.bool_]]:
    """Points through all that one view leaves possible, and which of them are its front."""
    image, box = silhouette.shot.image, silhouette.box
    margin_px = _HIDDEN_REACH * max(box.width, box.height)
    low_uv, high_uv = np.subtract(box[:2], margin_px), np.add(box[2:], margin_px)
    grid_uv = np.stack(np.meshgrid(*np.linspace(low_uv, high_uv, _RAYS_ACROSS).T), -1).reshape(
        -1, 2
    )
    columns, rows = grid_uv.clip(0, np.subtract(silhouette.mask.shape[::-1], 1)).astype(np.intp).T
    outline_uv = silhouette.outline_uv[:: len(silhouette.outline_uv) // _OUTLINE_RAYS + 1]
    pixel_uv = np.vstack([outline_uv, grid_uv[silhouette.reach[rows, columns]]])

    front_m = silhouette.borrowed_ranges_m(pixel_uv)
    farthest_m = float(np.linalg.norm(sure_xyz - image.position, axis=1).max())
    back_m = min(silhouette.backdrop_m, front_m.min() + _MAX_DEPTH_PER_SIDE * side_m)
    back_m = max(back_m, farthest_m + noise.SAME_POINT.at(farthest_m))
    ranges_m = np.linspace(front_m, np.maximum(front_m, back_m), _STEPS)
    is_front = np.arange(ranges_m.size) < len(pixel_uv)
    return image.along_rays(pixel_uv, ranges_m).reshape(-1, 3), is_front


def _facing(points_xyz: Points, ends_xyz: Points) -> Points:
    """The points that are nearest to the middle of a gap."""
    apart_m = np.linalg.norm(points_xyz - ends_xyz.mean(axis=0), axis=1)
    return np.asarray(points_xyz[np.argsort(apart_m)[:_FACING_POINTS]])
