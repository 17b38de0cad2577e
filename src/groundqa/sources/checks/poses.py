"""The clouds of two frames must meet when moved by their poses.

Where they do not, every known way of writing poses is tried at every scale. One that alone makes
them meet is used. Otherwise the poses are withheld, and the ranges too if they may be the cause.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.transforms import Matrix, invert, turn_deg
from groundqa.sources.checks.edges import edges_meet
from groundqa.sources.checks.findings import Finding, most
from groundqa.sources.checks.pairs import MEETS, Pair, beats, choose_pairs, load_pairs
from groundqa.sources.checks.sample import Sample, View, spread
from groundqa.sources.conventions import POSE_AXES, POSE_UNITS_M, PoseConvention

# The plainest first, since of two that mean the same the first is named.
_CONVENTIONS = [
    PoseConvention(axes, is_inverted, is_scalar_first)
    for is_scalar_first, axes, is_inverted in product((False, True), POSE_AXES, (False, True))
]
# Centimetres, KITTI, millimetres, the RealSense L515, TUM, rendered Replica and the D405.
_DEPTH_UNITS_PER_M = 100, 256, 1000, 4000, 5000, 6553.5, 10_000

# Scales are factors on the poses' translations.
_NEAR_SCALES = np.geomspace(1 / 1.4, 1.4, 23)
_ALL_SCALES = np.array([*np.geomspace(1 / 60, 60, 83), 1e-3, 1e-2, 1e2, 1e3])
_SLIP, _UNIT_SLACK = 0.1, 0.04  # how far a scale may be from 1, and from a known unit's
_COARSE_PROBES, _REFINED_CONVENTIONS = 50, 6
_DELAYS_S = np.arange(-40, 41) / 20
_SAME_DEG, _SAME_SHARE = 3, 0.05

_APART = "the clouds of two frames do not meet when moved by their poses"


class _Fit(NamedTuple):
    convention: PoseConvention
    scale: float
    scores: NDArray[np.float64]  # of each pair


class _Motions(NamedTuple):
    """Pairs, with the recorded pose of each view."""

    pairs: list[Pair]
    recorded: dict[View, Matrix]

    def under(self, convention: PoseConvention) -> list[Matrix]:
        pose = {view: convention.world_from_camera(each) for view, each in self.recorded.items()}
        return [invert(pose[pair.first]) @ pose[pair.second] for pair in self.pairs]

    def fit(
        self,
        convention: PoseConvention,
        scales: Sequence[float] | Matrix,
        probes: int | None = None,
    ) -> _Fit:
        """At the best of these scales. Of those that do as well, the one nearest to 1."""
        scores = []
        for pair, motion in zip(self.pairs, self.under(convention), strict=True):
            scaled = np.repeat(motion[None], len(scales), axis=0)
            scaled[:, :3, 3] *= np.asarray(scales)[:, None]
            scores.append(pair.meeting(scaled, probes).score)
        best = int(np.argmax(np.mean(scores, axis=0) - 1e-4 * np.abs(np.log(scales))))
        return _Fit(convention, float(scales[best]), np.array(scores)[:, best])

    def unscaled(self, convention: PoseConvention) -> _Fit:
        return self.fit(convention, (1 - _SLIP * 0.7, 1, 1 + _SLIP * 0.7))._replace(scale=1.0)


def check_poses(sample: Sample) -> Finding | None:
    stated, indices = sample.conventions.poses, choose_pairs(sample)
    if stated is None or not (motions := _motions(sample, indices, at_clouds=False)).pairs:
        return _frozen(sample)
    conventions = [stated] if sample.recording.options.pose_convention else _CONVENTIONS
    as_stated = motions.unscaled(stated)
    rivals = [motions.fit(stated, _NEAR_SCALES), *(motions.fit(each, [1]) for each in conventions)]
    if _meets(as_stated) and not any(beats(each.scores, as_stated.scores) for each in rivals):
        return None
    # Wrong poses have also moved each cloud to its image's time, so the clouds are read without.
    unmoved = sample.under(replace(sample.conventions, poses=None))
    if (searched := _motions(unmoved, indices, at_clouds=True)).pairs:
        fits = _best_fits(searched, conventions)
        best = max(fits, key=lambda fit: fit.scores.mean())
        rival = searched.unscaled(stated)
        if _meets(best) and beats(best.scores, rival.scores):
            return _explained(
                sample, searched, [f for f in fits if not beats(best.scores, f.scores)]
            )
    return None if _meets(as_stated) else _unexplained(sample, motions, stated, as_stated)


def _motions(sample: Sample, indices: Sequence[tuple[int, int]], *, at_clouds: bool) -> _Motions:
    pairs = load_pairs(sample, indices)
    pose_of, poses = sample.recording.recorded_pose, {}
    for view in (view for pair in pairs for view in (pair.first, pair.second)):
        pose = pose_of(view.frame.index, view.cloud.ts - view.frame.image_ts) if at_clouds else None
        poses[view] = pose_of(view.frame.index, 0) if pose is None else pose
    return _posed(pairs, poses)


def _posed(pairs: list[Pair], poses: dict[View, Matrix | None]) -> _Motions:
    recorded = {view: pose for view, pose in poses.items() if pose is not None}
    return _Motions([p for p in pairs if p.first in recorded and p.second in recorded], recorded)


def _meets(fit: _Fit) -> bool:
    return bool(fit.scores.mean() >= MEETS)


def _best_fits(motions: _Motions, conventions: Sequence[PoseConvention]) -> list[_Fit]:
    """The most promising conventions, the plainest first, each at its best scale."""
    coarse = [motions.fit(each, _ALL_SCALES, _COARSE_PROBES) for each in conventions]
    kept = sorted(
        np.argsort([-fit.scores.mean() for fit in coarse], kind="stable")[:_REFINED_CONVENTIONS]
    )
    fits = []
    for convention, scale, _ in (coarse[at] for at in kept):
        scaled = motions.fit(convention, scale * np.geomspace(1 / 1.12, 1.12, 23))
        unscaled = motions.unscaled(convention)
        fits.append(scaled if beats(scaled.scores, unscaled.scores) else unscaled)
    return fits


def _explained(sample: Sample, motions: _Motions, fits: list[_Fit]) -> Finding:
    """`fits` make the clouds meet equally well."""
    fits = [fit for fit in fits if fit.scale == 1] or fits
    fit, options = fits[0], sample.recording.options.model_dump()
    unit_m = None if options.get("depth_scale") else motions.pairs[0].first.cloud.depth_unit_m
    if others := [each for each in fits if not _mean_the_same(sample, each, fit)]:
        names = " or ".join(each.convention.name for each in (fit, *others))
        text = f"{_APART}, which are probably {fit.convention.description}, but more than one "
        text += f"convention fits; give --pose-convention {names}"
        return Finding(text, withholds_ranges=bool(unit_m and fit.scale != 1), withholds_poses=True)
    pose_unit = next((u for u, m in POSE_UNITS_M.items() if _is_near(fit.scale, m)), None)
    if pose_unit is not None and not (pose_unit and options["pose_convention"]):
        convention = replace(fit.convention, unit=pose_unit or fit.convention.unit)
        return Finding(_read_as(convention), replace(sample.conventions, poses=convention))
    if unit_m is None:
        text = f"{_APART}, unless the camera moved {fit.scale:.3g} times as far as they say; "
        return Finding(f"{text}give poses in metres", withholds_poses=True)
    per_m = next((each for each in _DEPTH_UNITS_PER_M if _is_near(fit.scale / unit_m, each)), None)
    if per_m is None:
        return Finding(
            f"depth and poses disagree in scale: two frames' clouds meet only at about "
            f"{fit.scale / unit_m:,.3g} units of depth a metre, which is no known unit, so either "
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
    clip_m = sample.conventions.far_clip_m
    if clip_m and not options["far_clip_m"]:
        clip_m /= unit_m * per_m
    changes = {"poses": fit.convention, "depth_unit_m": 1 / per_m, "far_clip_m": clip_m}
    return Finding(text, replace(sample.conventions, **changes))  # type: ignore[arg-type]


def _read_as(convention: PoseConvention) -> str:
    return (
        f"the poses are {convention.description}: only then do two frames' clouds meet, so they "
        f"are read with --pose-convention {convention.name}"
    )


def _is_near(value: float, known: float) -> bool:
    return abs(math.log(value / known)) <= _UNIT_SLACK


def _mean_the_same(sample: Sample, one: _Fit, other: _Fit) -> bool:
    """Whether both give the same motions throughout, as some do for a camera that stays level."""
    recording = sample.recording
    poses = [recording.recorded_pose(index, 0) for index in spread(recording.frame_count, 16)]
    for earlier, later in pairwise(pose for pose in poses if pose is not None):
        first, second = (
            invert(fit.convention.world_from_camera(earlier))
            @ fit.convention.world_from_camera(later)
            for fit in (one, other)
        )
        travels = one.scale * first[:3, 3], other.scale * second[:3, 3]
        is_apart = math.dist(*travels) > _SAME_SHARE * (1 + math.hypot(*travels[0]))
        if is_apart or turn_deg(invert(first) @ second) > _SAME_DEG:
            return False
    return True


def _unexplained(
    sample: Sample, motions: _Motions, stated: PoseConvention, as_stated: _Fit
) -> Finding | None:
    """No convention fits. Poses are withheld on evidence: a better clock, or contradictions."""
    if (delay_s := _best_delay_s(sample, motions, as_stated)) is not None:
        text = (
            f"{_APART}, but do with the poses of {abs(delay_s):.2f} s "
            f"{'later' if delay_s > 0 else 'earlier'}: their clocks differ"
        )
        if motions.pairs[0].first.is_registered or edges_meet(sample.views):
            return Finding(f"{text}; stamp the poses from the camera's clock", withholds_poses=True)
        text += f"; if the clouds' clock is the wrong one, give --cloud-time-offset {-delay_s:g}"
        return Finding(text, withholds_ranges=True, withholds_poses=True)
    pairs = zip(motions.pairs, motions.under(stated), strict=True)
    if most(pair.meeting(motion[None]).is_contradicted[0] for pair, motion in pairs):
        tried = (
            f"as {stated.name}"
            if sample.recording.options.pose_convention
            else "in any known convention"
        )
        text = f"{_APART} {tried}; check that they are this camera's poses, and its mount and lens"
        return Finding(text, withholds_poses=True)
    return None


def _best_delay_s(sample: Sample, motions: _Motions, as_stated: _Fit) -> float | None:
    """How long after its frame the pose is stamped that makes the clouds meet, if one does."""
    scores = {}
    for delay_s in _DELAYS_S.tolist():
        poses = {
            v: sample.recording.recorded_pose(v.frame.index, delay_s) for v in motions.recorded
        }
        delayed = _posed(motions.pairs, poses)
        if 2 * len(delayed.pairs) >= len(motions.pairs):
            fit = delayed.fit(as_stated.convention, [1])
            undelayed = as_stated.scores[[pair in delayed.pairs for pair in motions.pairs]]
            if _meets(fit) and beats(fit.scores, undelayed):
                scores[delay_s] = fit.scores.mean()
    return max(scores, key=scores.__getitem__, default=None)


def _frozen(sample: Sample) -> Finding | None:
    """Poses that never change, as a tracker that never started leaves them."""
    poses = [pose for view in sample.views if (pose := view.frame.world_from_camera) is not None]
    if len(poses) < 3 or not np.allclose(poses, poses[0], atol=1e-3):
        return None
    if most(Pair(*views).has_mostly_changed for views in pairwise(sample.views)):
        text = "the poses never change, but most of what the camera sees does; record its odometry"
        return Finding(text, withholds_poses=True)
    return None


def poses_confirm_scale(sample: Sample) -> bool:
    """Whether the clouds meet at the scale that they are read in, and clearly not at another."""
    motions, poses = (
        _motions(sample, choose_pairs(sample), at_clouds=False),
        sample.conventions.poses,
    )
    if poses is None or not motions.pairs:
        return False
    fit = motions.unscaled(poses)
    return _meets(fit) and beats(fit.scores, motions.fit(poses, (0.5, 2)).scores)
