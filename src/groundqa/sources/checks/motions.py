"""Searching for the convention, the scale and the delay at which poses make clouds meet."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from groundqa.geometry.transforms import Matrix, invert, turn_deg
from groundqa.sources.checks.findings import most
from groundqa.sources.checks.pairs import Pair, load_pairs
from groundqa.sources.checks.sample import Recording, Sample, View, spread
from groundqa.sources.conventions import PoseConvention

_MEETS = 0.25  # the least mean score of right poses. The public recordings have 0.4 to 0.9
_CLEARLY_BETTER, _NOISE = 1.12, 0.025  # of scores
_SLIP_SCALES = 0.93, 1, 1.07  # what wheels and trackers get wrong
_ALL_SCALES = np.array([*np.geomspace(1 / 60, 60, 83), 1e-3, 1e-2, 1e2, 1e3])
_FINE_STEPS = np.geomspace(1 / 1.12, 1.12, 23)
_COARSE_PROBES, _REFINED_CONVENTIONS = 50, 6
_DELAYS_S = [step / 10 for step in range(-20, 21) if step]
_SAME_DEG, _SAME_SHARE = 3, 0.05


class Fit(NamedTuple):
    """How well one reading of the poses makes the clouds meet."""

    convention: PoseConvention
    scale: float  # a factor on the poses' translations
    scores: Mapping[tuple[int, int], float]  # by the frames of each pair

    @property
    def score(self) -> float:
        return float(np.mean([*self.scores.values()])) if self.scores else 0.0

    @property
    def meets(self) -> bool:
        return self.score >= _MEETS

    def beats(self, other: "Fit") -> bool:
        """Whether it is clearly better on the pairs that tell them apart: on the whole and in most.

        A turn on the spot, for one, says nothing about scale.
        """
        shared = [pair for pair in self.scores if pair in other.scores]
        own, rival = (np.array([fit.scores[pair] for pair in shared]) for fit in (self, other))
        tells = np.abs(own - rival) > _NOISE
        if tells.sum() < min(2, len(shared)) or not most(own[tells] > rival[tells]):
            return False
        return bool(own[tells].mean() > _CLEARLY_BETTER * rival[tells].mean() + _NOISE)

    def moves_as(self, other: "Fit", recording: Recording) -> bool:
        """Whether both give the same motions throughout, as some do for a level camera."""
        poses = [recording.recorded_pose(index, 0) for index in spread(recording.frame_count, 16)]
        for ends in pairwise(pose for pose in poses if pose is not None):
            own, rival = (_motion(fit.convention, *ends) for fit in (self, other))
            travels = self.scale * own[:3, 3], other.scale * rival[:3, 3]
            is_apart = math.dist(*travels) > _SAME_SHARE * (1 + math.hypot(*travels[0]))
            if is_apart or turn_deg(invert(own) @ rival) > _SAME_DEG:
                return False
        return True


@dataclass(frozen=True)
class Motions:
    """Pairs of views, each with its two recorded poses."""

    recording: Recording
    poses: Mapping[Pair, tuple[Matrix, Matrix]]

    @classmethod
    def of(cls, sample: Sample, indices: Sequence[tuple[int, int]]) -> "Motions":
        """A cloud that no poses have moved to its image's time gets the pose of its own."""

        def pose_of(view: View) -> Matrix | None:
            delay_s = 0 if sample.conventions.poses else view.cloud.ts - view.frame.image_ts
            pose = sample.recording.recorded_pose(view.frame.index, delay_s)
            return sample.recording.recorded_pose(view.frame.index, 0) if pose is None else pose

        pairs = load_pairs(sample, indices)
        return cls(sample.recording, _whole({pair: [*map(pose_of, pair.views)] for pair in pairs}))

    def fit(
        self, convention: PoseConvention, scales: ArrayLike = 1, probes: int | None = None
    ) -> Fit:
        """At the best of these scales. Of those that do as well, the one nearest to 1."""
        factors: NDArray[np.float64] = np.atleast_1d(scales).astype(float)
        scores = {}
        for pair, ends in self.poses.items():
            scaled = np.repeat(_motion(convention, *ends)[None], len(factors), axis=0)
            scaled[:, :3, 3] *= factors[:, None]
            scores[pair.indices] = pair.meeting(scaled, probes).score
        best = int(np.argmax(sum(scores.values()) - 1e-3 * np.abs(np.log(factors))))
        return Fit(convention, float(factors[best]), {at: row[best] for at, row in scores.items()})

    def unscaled(self, convention: PoseConvention) -> Fit:
        return self.fit(convention, _SLIP_SCALES)._replace(scale=1.0)

    def scaled(self, convention: PoseConvention) -> Fit:
        """At its best scale, however far that is from 1."""
        coarse = self.fit(convention, _ALL_SCALES, _COARSE_PROBES)
        return self.fit(convention, coarse.scale * _FINE_STEPS)

    def best_fits(self, conventions: Sequence[PoseConvention]) -> list[Fit]:
        """Those that no other beats, in the given order. A scale of 1 is kept where it will do."""
        coarse = [self.fit(each, _ALL_SCALES, _COARSE_PROBES) for each in conventions]
        kept = np.argsort([-fit.score for fit in coarse], kind="stable")[:_REFINED_CONVENTIONS]
        fits = []
        for convention, scale, _ in (coarse[at] for at in sorted(kept)):
            scaled, unscaled = self.fit(convention, scale * _FINE_STEPS), self.unscaled(convention)
            fits.append(scaled if scaled.beats(unscaled) else unscaled)
        best = max(fits, key=lambda fit: fit.score)
        fits = [fit for fit in fits if not best.beats(fit)]
        return [fit for fit in fits if fit.scale == 1] or fits

    def best_delay(self, convention: PoseConvention) -> tuple[float, Fit]:
        """How long after each frame the pose is stamped that makes the clouds meet best."""
        fits, pose_of = {0.0: self.fit(convention)}, self.recording.recorded_pose
        for delay_s in _DELAYS_S:
            poses = _whole({p: [pose_of(at, delay_s) for at in p.indices] for p in self.poses})
            if 2 * len(poses) >= len(self.poses):
                fits[delay_s] = Motions(self.recording, poses).fit(convention)
        return max(fits.items(), key=lambda item: item[1].score)

    def are_contradicted(self, convention: PoseConvention) -> bool:
        return most(
            pair.meeting(_motion(convention, *ends)[None]).is_contradicted[0]
            for pair, ends in self.poses.items()
        )


def _whole(poses: Mapping[Pair, Sequence[Matrix | None]]) -> dict[Pair, tuple[Matrix, Matrix]]:
    return {pair: (a, b) for pair, (a, b) in poses.items() if a is not None and b is not None}


def _motion(convention: PoseConvention, first: Matrix, second: Matrix) -> Matrix:
    return invert(convention.world_from_camera(first)) @ convention.world_from_camera(second)
