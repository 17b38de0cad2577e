"""What a sensor's values mean: where it clips them, which way it measures, and in what unit."""

import math
from dataclasses import replace
from itertools import combinations
from statistics import median

import numpy as np
import scipy
from numpy.typing import NDArray

from groundqa.geometry.floor import find_floor
from groundqa.geometry.noise import SMOOTH_PATCH
from groundqa.geometry.transforms import invert, turn_deg
from groundqa.sources.checks.findings import Finding, most
from groundqa.sources.checks.poses import poses_confirm_scale
from groundqa.sources.checks.sample import Sample, View
from groundqa.sources.conventions import along_rays, is_clipped, measured_m

_CLIPPED_SHARE = 0.01
_MOVED_SHARE, _TURNED_DEG = 0.01, 2  # after which a real surface is not at the same depth
_TILT_DEG = 3, 80  # a plane that faces a camera pitched this much is neither a wall nor a floor

# Patches are discs at a depth of 1. The wrong reading bends a flat one by 1% of its distance.
_PATCHES, _PATCH_RADIUS, _PATCH_POINTS = 200, 0.15, 120
_MIN_FLAT_PATCHES, _AGREEING_SHARE = 25, 0.7

_USUAL_DEPTH_M, _DEPTH_LIMITS_M, _MAX_CAMERA_HEIGHT_M = 2.5, (0.08, 100), 3.5


def check_far_clip(sample: Sample) -> Finding | None:
    """A simulator, and some drivers, write their greatest range for all that lies beyond it."""
    if sample.conventions.far_clip_m or not sample.views:
        return None
    measured = {view: measured_m(view.cloud) for view in sample.views}
    clip_m = max(float(values.max()) for values in measured.values())
    shares = {view: is_clipped(values, clip_m).mean() for view, values in measured.items()}
    piled = [view for view, share in shares.items() if share >= _CLIPPED_SHARE]
    # A clip cuts through surfaces, so that they reach right up to it.
    cut = [view for view in piled if is_clipped(measured[view], 0.9 * clip_m).mean() > shares[view]]
    is_clip = any(_has_moved(*views, clip_m) for views in combinations(piled, 2))
    is_clip |= sum(view.frame.world_from_camera is None for view in cut) > 1
    if not (is_clip or any(map(_is_tilted, cut))):
        return None
    return Finding(
        f"the sensor writes exactly {clip_m:.4g} m for all that is out of its range, so those "
        f"points are no surface and are dropped, as with --far-clip {clip_m:.4g}",
        replace(sample.conventions, far_clip_m=clip_m),
    )


def _has_moved(one: View, other: View, clip_m: float) -> bool:
    first, second = one.frame.world_from_camera, other.frame.world_from_camera
    if first is None or second is None:
        return False
    motion = invert(first) @ second
    return bool(abs(motion[2, 3]) > _MOVED_SHARE * clip_m or turn_deg(motion) > _TURNED_DEG)


def _is_tilted(view: View) -> bool:
    floor = find_floor(view.seen.camera_xyz, view.frame.up) if view.cloud.is_depth else None
    return bool(floor and _TILT_DEG[0] < math.degrees(math.asin(abs(floor.up[2]))) < _TILT_DEG[1])


def check_ray_depth(sample: Sample) -> Finding | None:
    """Floors and walls are flat only if depth is taken the way that it was measured."""
    views = [v for v in sample.views if v.cloud.depth_unit_m and not v.cloud.is_panoramic]
    if sample.recording.stated("depth_along_ray") is not None or not views:
        return None
    as_depth, as_range = np.hstack([_roughness(view) for view in views])
    is_flatter = (as_range < as_depth)[np.minimum(as_depth, as_range) < SMOOTH_PATCH.share]
    if len(is_flatter) < _MIN_FLAT_PATCHES or is_flatter.mean() < _AGREEING_SHARE:
        return None
    return Finding(
        "the depth holds the distance along each ray, not along the camera's axis: only then are "
        "its surfaces flat, so it is read with --depth-along-ray",
        replace(sample.conventions, is_depth_along_ray=True),
    )


def _roughness(view: View) -> NDArray[np.float64]:
    """(2, N): how far patches of the view are from a plane, taken as depth and as range."""
    chance, points_xyz = np.random.default_rng(0), view.cloud.points_xyz
    xy = points_xyz[:, :2] / points_xyz[:, 2:]
    area = float(np.prod(np.ptp(xy, axis=0)))
    count = min(round(_PATCH_POINTS * area / (np.pi * _PATCH_RADIUS**2)), len(xy))
    if count < 2 * _PATCH_POINTS:
        return np.empty((2, 0))
    chosen = chance.choice(len(xy), count, replace=False)
    xyz, xy = points_xyz[chosen].astype(np.float64), xy[chosen]
    _, patches = scipy.spatial.KDTree(xy).query(xy[:_PATCHES], _PATCH_POINTS)
    # On a plane, the inverse of depth is linear in the image's coordinates.
    basis = np.linalg.qr(np.dstack([xy[patches], np.ones(patches.shape)]))[0]
    nearness = 1 / np.dstack([xyz[patches, 2], along_rays(xyz)[patches, 2]])
    residuals = nearness - basis @ (basis.swapaxes(1, 2) @ nearness)
    return np.asarray(residuals.std(axis=1) / nearness.mean(axis=1)).T


def check_depth_size(sample: Sample) -> Finding | None:
    """Where no poses settle the unit of depth, the scene must at least be of a likely size."""
    clouds = [view.cloud for view in sample.views]
    if not most(cloud.is_depth for cloud in clouds):
        return None
    depth_m = median(float(np.median(measured_m(cloud))) for cloud in clouds)
    advice = "the depth is probably in other units; give its metres per unit with --depth-scale"
    if not _DEPTH_LIMITS_M[0] < depth_m < _DEPTH_LIMITS_M[1]:
        text = f"the scene is typically {depth_m:,.3g} m away, so {advice}"
        return Finding(text, withholds_ranges=True, withholds_poses=True)
    is_guessed = clouds[0].depth_unit_m and not sample.recording.stated("depth_scale")
    if depth_m <= 2 * _USUAL_DEPTH_M or not is_guessed or poses_confirm_scale(sample):
        return None
    factor = depth_m / _USUAL_DEPTH_M
    floors = [find_floor(np.float64(1 / factor) * cloud.points_xyz) for cloud in clouds[:4]]
    heights_m = [floor.camera_height_m * factor for floor in floors if floor]
    if not heights_m or min(heights_m) <= _MAX_CAMERA_HEIGHT_M:
        return None
    text = f"the camera would be {median(heights_m):.1f} m above the floor, so {advice}"
    return Finding(text, withholds_ranges=True)
