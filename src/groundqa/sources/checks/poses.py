"""The clouds of two frames must meet when moved by their poses.

Where they do not, every known way of writing poses is tried at every scale. One that alone makes
them meet is used. Otherwise the poses are withheld, and the ranges too if they may be the cause.
"""

import math
from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from groundqa.sources.checks.edges import edges_meet
from groundqa.sources.checks.findings import Finding, most
from groundqa.sources.checks.motions import Fit, Motions
from groundqa.sources.checks.pairs import Pair, choose_pairs
from groundqa.sources.checks.placement import check_mount
from groundqa.sources.checks.sample import Sample
from groundqa.sources.conventions import POSE_AXES, POSE_UNITS_M, PoseConvention

# The plainest first, since of two that mean the same the first is named.
_CONVENTIONS = [
    PoseConvention(axes, is_inverted, is_scalar_first)
    for is_scalar_first, axes, is_inverted in product((False, True), POSE_AXES, (False, True))
]
# Centimetres, KITTI, millimetres, the RealSense L515, TUM, rendered Replica and the D405.
_DEPTH_UNITS_PER_M = 100, 256, 1000, 4000, 5000, 6553.5, 10_000
_UNIT_SLACK = 0.04

_APART = "the clouds of two frames do not meet when moved by their poses"


def check_poses(sample: Sample) -> Finding | None:
    stated, indices = sample.conventions.poses, choose_pairs(sample)
    if stated is None or not (motions := Motions.of(sample, indices)).poses:
        return _frozen(sample)
    conventions = [stated] if sample.recording.options.pose_convention else _CONVENTIONS
    as_stated = motions.unscaled(stated)
    rivals = motions.scaled(stated), *map(motions.fit, conventions)
    if as_stated.meets and not any(rival.beats(as_stated) for rival in rivals):
        return None
    # Wrong poses have also moved each cloud to its image's time, so the clouds are read without.
    unmoved = sample.under(replace(sample.conventions, poses=None))
    searched = Motions.of(unmoved, indices)
    fit, *others = searched.best_fits(conventions)
    is_explained = fit.meets and fit.beats(searched.unscaled(stated))
    if is_explained and fit.convention != stated:
        return _explained(sample, fit, others)
    # Where the speed changes, a late pose can pass for one of another scale.
    delay_s, delayed = motions.best_delay(stated)
    if delayed.meets and delayed.beats(as_stated) and not (is_explained and fit.beats(delayed)):
        return _late(unmoved, delay_s)
    if is_explained:
        return _explained(sample, fit, others)
    if as_stated.meets or not motions.are_contradicted(stated):
        return None
    tried = f"as {stated.name}" if conventions == [stated] else "in any known convention"
    text = f"{_APART} {tried}; check that they are this camera's poses, and its mount and lens"
    return _withheld(unmoved, text)


def poses_confirm_scale(sample: Sample) -> bool:
    """Whether the clouds meet at the scale that they are read in, and clearly not at another."""
    if (poses := sample.conventions.poses) is None:
        return False
    motions = Motions.of(sample, choose_pairs(sample))
    return (fit := motions.unscaled(poses)).meets and fit.beats(motions.fit(poses, (0.5, 2)))


def _explained(sample: Sample, fit: Fit, equals: list[Fit]) -> Finding:
    recording = sample.recording
    unit_m = None if recording.stated("depth_scale") else sample.views[0].cloud.depth_unit_m
    if others := [each for each in equals if not each.moves_as(fit, recording)]:
        names = " or ".join(each.convention.name for each in (fit, *others))
        return Finding(
            f"{_APART}, which are probably {fit.convention.description}, but more than one "
            f"convention fits; give --pose-convention {names}",
            withholds_ranges=bool(unit_m and fit.scale != 1),
            withholds_poses=True,
        )
    pose_unit = next((unit for unit, m in POSE_UNITS_M.items() if _is_near(fit.scale, m)), None)
    if pose_unit is not None and not recording.options.pose_convention:
        convention = replace(fit.convention, unit=pose_unit)
        return Finding(_read_as(convention), replace(sample.conventions, poses=convention))
    if unit_m:
        return _other_depth_unit(sample, fit, unit_m)
    text = f"{_APART}, unless the camera moved {fit.scale:.3g} times as far; give poses in metres"
    return Finding(text, withholds_poses=True)


def _other_depth_unit(sample: Sample, fit: Fit, unit_m: float) -> Finding:
    per_m = next((each for each in _DEPTH_UNITS_PER_M if _is_near(fit.scale / unit_m, each)), None)
    if per_m is None:
        return Finding(
            f"depth and poses disagree in scale: two frames' clouds meet only at about "
            f"{fit.scale / unit_m:,.4g} units of depth a metre, which is no known unit, so either "
            "may be wrong; give the true metres per unit with --depth-scale",
            withholds_ranges=True,
            withholds_poses=True,
        )
    text = (
        f"depth and poses disagree in scale at {1 / unit_m:,g} units of depth a metre and agree at "
        f"{per_m:,g}, so depth is read with --depth-scale {1 / per_m:.6g}"
    )
    if fit.convention != sample.conventions.poses:
        text += f". Also, {_read_as(fit.convention)}"
    conventions = replace(sample.conventions, poses=fit.convention, depth_unit_m=1 / per_m)
    if conventions.far_clip_m and not sample.recording.options.far_clip_m:  # found in the old unit
        conventions = replace(conventions, far_clip_m=conventions.far_clip_m / (unit_m * per_m))
    return Finding(text, conventions)


def _read_as(convention: PoseConvention) -> str:
    return (
        f"the poses are {convention.description}: only then do two frames' clouds meet, so they "
        f"are read with --pose-convention {convention.name}"
    )


def _is_near(value: float, known: float) -> bool:
    return abs(math.log(value / known)) <= _UNIT_SLACK


def _late(sample: Sample, delay_s: float) -> Finding:
    text = (
        f"{_APART}, but do with the poses of {abs(delay_s):g} s "
        f"{'later' if delay_s > 0 else 'earlier'}: their clocks differ"
    )
    if _fits_its_image(sample):
        return Finding(f"{text}; stamp the poses from the camera's clock", withholds_poses=True)
    offset_s = sample.conventions.cloud_time_offset_s - delay_s
    text += f"; if the clouds' clock is the wrong one, give --cloud-time-offset {offset_s:g}"
    return Finding(text, withholds_ranges=True, withholds_poses=True)


def _withheld(sample: Sample, text: str) -> Finding:
    """A wrong mount parts the clouds too, so a scanner's ranges need other evidence."""
    if _fits_its_image(sample):
        return Finding(text, withholds_poses=True)
    return check_mount(sample) or Finding(text, withholds_ranges=True, withholds_poses=True)


def _fits_its_image(sample: Sample) -> bool:
    return most(view.is_registered for view in sample.views) or edges_meet(sample.views)


def _frozen(sample: Sample) -> Finding | None:
    """Poses that never change, as a tracker that never started leaves them."""
    poses = [pose for view in sample.views if (pose := view.frame.world_from_camera) is not None]
    if len(poses) < 3 or not np.allclose(poses, poses[0], atol=1e-3):
        return None
    if most(Pair(*views).has_mostly_changed for views in pairwise(sample.views)):
        text = "the poses never change, but most of what the camera sees does; record its odometry"
        return Finding(text, withholds_poses=True)
    return None
