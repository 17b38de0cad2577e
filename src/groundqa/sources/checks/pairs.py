"""Pairs of frames that share a view, and how well their clouds meet under a motion."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.overlap import Points
from groundqa.geometry.transforms import invert, turn_deg
from groundqa.sources.checks.sample import Sample, View

_STEPS = sorted({round(1.4**step) for step in range(21)})  # from 1 to about 800 frames
# Two frames are far enough apart once the camera has turned or travelled this much.
_TURN_DEG, _TRAVEL_SHARE = 15, 0.25  # of the scene's typical depth
_MAX_TURN_DEG = 50
_MIN_CELLS = 100
_PROBES, _MIN_PROBES = 300, 30
_MIN_CHANGED_SHARE, _MOSTLY_CHANGED_SHARE = 0.05, 0.5


class Meeting(NamedTuple):
    """Shares of the probes, for each of several motions."""

    met: NDArray[np.float64]  # weighted by how closely
    contradicted: NDArray[np.float64]

    @property
    def score(self) -> NDArray[np.float64]:
        return self.met - self.contradicted

    @property
    def is_contradicted(self) -> NDArray[np.bool_]:
        """More than things that move by themselves explain."""
        return np.asarray(self.contradicted > np.maximum(0.5 * self.met, 0.05))


@dataclass(frozen=True, eq=False)
class Pair:
    first: View
    second: View

    @property
    def views(self) -> tuple[View, View]:
        return self.first, self.second

    @property
    def indices(self) -> tuple[int, int]:
        return self.first.frame.index, self.second.frame.index

    @cached_property
    def probes(self) -> list[Points]:
        """Of each view, points that would not meet the other if the camera had stood still.

        A floor meets itself under any turn, and a corridor under any step, so they tell nothing.
        """
        probes = []
        for own, other in (self.views, self.views[::-1]):
            xyz = own.surface.xyz[other.surface.compare(own.surface.xyz)[0] == 0]
            xyz = xyz if len(xyz) >= _MIN_CHANGED_SHARE * len(own.surface) else xyz[:0]
            probes.append(np.random.default_rng(0).permutation(xyz)[:_PROBES])
        return probes

    @property
    def has_mostly_changed(self) -> bool:
        first, second = self.first.surface, self.second.surface
        is_tested = min(len(first), len(second)) >= _MIN_CELLS
        return is_tested and bool(
            np.mean(second.compare(first.xyz)[0] == 0) > _MOSTLY_CHANGED_SHARE
        )

    def meeting(self, first_from_second: NDArray[np.float64], probes: int | None = None) -> Meeting:
        """Under each of the motions (N, 4, 4)."""
        motions = np.linalg.inv(first_from_second), first_from_second
        results = [
            view.surface.compare(
                xyz[:probes] @ motion[:, :3, :3].swapaxes(1, 2) + motion[:, None, :3, 3]
            )
            for xyz, motion, view in zip(self.probes, motions, self.views[::-1], strict=True)
        ]
        return Meeting(*(np.hstack(each).mean(axis=1) for each in zip(*results, strict=True)))


def choose_pairs(sample: Sample) -> list[tuple[int, int]]:
    """For each sampled view, a frame from which the camera has moved enough to test its pose."""
    pairs = set()
    for view in sample.views:
        if len(view.surface) >= _MIN_CELLS and (other := _partner(sample, view)) is not None:
            pairs.add((min(view.frame.index, other), max(view.frame.index, other)))
    return sorted(pairs)


def load_pairs(sample: Sample, indices: Sequence[tuple[int, int]]) -> list[Pair]:
    """Those that can tell one motion from another."""
    pairs = []
    for first, second in (map(sample.view, each) for each in indices):
        if first and second and min(len(first.surface), len(second.surface)) >= _MIN_CELLS:
            pair = Pair(first, second)
            if first.differs_from(second) and min(map(len, pair.probes)) >= _MIN_PROBES:
                pairs.append(pair)
    return pairs


def _partner(sample: Sample, view: View) -> int | None:
    """The nearest frame that is far enough apart, or else the farthest."""
    depth_m, best, most_apart = float(np.median(view.surface.xyz[:, 2])), None, 0.2
    for index, turned_deg, travel_m in _neighbours(sample, view.frame.index):
        apart = math.hypot(turned_deg / _TURN_DEG, travel_m / (_TRAVEL_SHARE * depth_m))
        if turned_deg <= _MAX_TURN_DEG and apart > most_apart:
            best, most_apart = index, apart
        if most_apart >= 1:
            break
    return best


def _neighbours(sample: Sample, index: int) -> Iterator[tuple[int, float, float]]:
    """Ever farther frames, with a turn and a travel that hold whatever the poses' convention."""
    recording, here = sample.recording, sample.recording.recorded_pose(index, 0)
    for other in (index + sign * step for step in _STEPS for sign in (1, -1)):
        is_frame = 0 <= other < recording.frame_count
        there = recording.recorded_pose(other, 0) if is_frame and here is not None else None
        if here is not None and there is not None:
            motions = invert(here) @ there, here @ invert(there)
            travel_m = min(float(np.linalg.norm(motion[:3, 3])) for motion in motions)
            yield other, turn_deg(motions[0]), travel_m
