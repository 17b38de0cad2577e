"""Telling that a model's points are misread: another convention, or a shrunken image, fits them."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from scipy.special import bdtrc

from groundqa.chat.points import CONVENTIONS, PointFormat, shrunk_size
from groundqa.scoring import store
from groundqa.scoring.outcomes import Result
from groundqa.scoring.replies.points import WrittenPoint, read_point
from groundqa.scoring.targets import GRID, read_target

FALSE_ALARM_RATE = 0.05  # shared among the conventions, and again among the sizes
NEARLY_ALL = 0.9
_LIMITS = [round(2 ** (step / 24)) for step in range(14 * 24, 24 * 24)]  # max_pixels, 3% apart
_DISTINCT_SIZES = 60  # about how many different sizes those limits give one image

Size = tuple[int, int]


class PointMisfit(BaseModel):
    """A way to read the model's points that puts clearly more on target than the one in use."""

    points: PointFormat
    max_pixels: int | None = Field(default=None, description="If they fit a shrunken image.")
    scale: float | None = Field(default=None, description="Of that image's sides.")
    hits: int
    hits_now: int
    total: int

    @property
    def text(self) -> str:
        seems = f"write points as {self.points} ({CONVENTIONS[self.points].description})"
        remedy = "that point convention"
        if self.max_pixels:
            seems = f"point in the pixels of an image about {self.scale} times the size"
            remedy = f"images shrunk to {self.max_pixels} pixels"
        return (
            f"The model seems to {seems}: read that way, {self.hits} of {self.total} are on "
            f"target, against {self.hits_now} now. A robot that reads them as they are read here "
            f"would reach for the wrong place. Evaluate again with {remedy}."
        )


class _Reading(NamedTuple):
    points: PointFormat
    max_pixels: int | None = None


_READINGS = [*map(_Reading, CONVENTIONS), *(_Reading("pixels", limit) for limit in _LIMITS)]


class PointTally:
    """How one evaluation's points would fare under every way to read them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._points: list[tuple[WrittenPoint, Size]] = []
        self._hits_now = 0
        self._gained, self._lost, self._nearer = np.zeros((3, len(_READINGS)), int)
        self._offsets = np.zeros(len(_READINGS))  # of the hits from their labels, to settle ties
        self._targets = np.zeros(GRID)  # how many targets cover each part of the image

    def add(self, result: Result) -> None:
        reply = result.attempts[0].reply
        if result.answer.type != "point" or reply is None or result.parsed is None:
            return
        if written := read_point(reply.text, result.question, truncated=reply.truncated):
            target = read_target(store.mask_path(self._folder, str(result.mask_sha256)))
            fractions = _under_every_reading(written, result.size_wh)
            hits = target.holds(fractions)
            label = np.divide(result.answer.value, result.size_wh)
            offsets = np.linalg.norm(fractions - label, axis=1)
            self._offsets += hits * offsets
            self._nearer += offsets < math.dist(np.divide(result.parsed, result.size_wh), label)
            if result.score:
                self._hits_now += 1
                self._lost += ~hits
            else:
                self._gained += hits
            self._points.append((written, result.size_wh))
            self._targets += target.cover / 255

    def misfit(self) -> PointMisfit | None:
        """The reading that fits best, if it clearly beats the present one and luck."""
        net, count = self._gained - self._lost, len(CONVENTIONS)
        by_convention = int(np.argmax(net[:count]))
        by_size = count + int(np.lexsort((self._offsets[count:], -net[count:]))[0])
        # Some size corrects any slight lean to the top left, so a size must explain much more.
        explains_much = net[by_size] >= min(
            self._hits_now, (len(self._points) - self._hits_now) / 2
        )
        candidates = [(by_convention, count - 1)]
        if explains_much and net[by_size] > net[by_convention]:
            candidates.insert(0, (by_size, _DISTINCT_SIZES))
        for reading, rivals in candidates:
            level = FALSE_ALARM_RATE / rivals
            if self._beats_the_present(reading, level) and self._beats_luck(reading, level):
                return self._described(reading)
        return None

    def _hits(self, reading: int) -> int:
        return self._hits_now + int(self._gained[reading] - self._lost[reading])

    def _beats_the_present(self, reading: int, level: float) -> bool:
        """McNemar's exact test, which few points or large targets leave too little to go on.

        So three more hits also count, if they double the hits, or if every point then hits and a
        sign test finds them nearer their labels.
        """
        gained, lost = int(self._gained[reading]), int(self._lost[reading])
        if _chance_of_at_least(gained, gained + lost, 0.5) < level:
            return True
        total, nearer = len(self._points), int(self._nearer[reading])
        is_nearer = self._hits(reading) == total and _chance_of_at_least(nearer, total, 0.5) < level
        return gained - lost >= 3 and (is_nearer or gained - lost >= self._hits_now)

    def _beats_luck(self, reading: int, level: float) -> bool:
        """Whether it hits more often than the same points would hit the other cases' targets.

        A model that always points to one place fares better under some reading by accident.
        """
        hits, total = self._hits(reading), len(self._points)
        chance = float(self._targets.mean()) / total
        if hits < NEARLY_ALL * total:  # or else the targets may simply all be in one place
            points = np.array([_under_every_reading(*point)[reading] for point in self._points])
            x, y = (points[((points >= 0) & (points < 1)).all(axis=1)] * GRID).astype(int).T
            chance = max(chance, (self._targets[y, x].sum() - hits) / (total * (total - 1)))
        return _chance_of_at_least(hits, total, chance) < level

    def _described(self, reading: int) -> PointMisfit:
        points, max_pixels = _READINGS[reading]
        largest = max((size_wh for _, size_wh in self._points), key=math.prod)
        seen = math.prod(shrunk_size(largest, max_pixels)) / math.prod(largest)
        return PointMisfit(
            points=points,
            max_pixels=max_pixels,
            scale=round(math.sqrt(seen), 2) if max_pixels else None,
            hits=self._hits(reading),
            hits_now=self._hits_now,
            total=len(self._points),
        )


def _under_every_reading(written: WrittenPoint, size_wh: Size) -> NDArray[np.float64]:
    """The point in fractions of the image, with a row for each of `_READINGS`."""
    by_convention = [written.to_fractions(points, size_wh) for points in CONVENTIONS]
    return np.vstack([by_convention, np.divide(written.numbers, _shrunk_sizes(size_wh))])


@lru_cache(maxsize=64)
def _shrunk_sizes(size_wh: Size) -> NDArray[np.int_]:
    return np.array([shrunk_size(size_wh, limit) for limit in _LIMITS])


def _chance_of_at_least(successes: int, trials: int, chance: float) -> float:
    return float(bdtrc(successes - 1, trials, min(chance, 1.0))) if successes else 1.0
