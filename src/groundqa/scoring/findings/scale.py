"""The factor by which a model's distances are off, fitted to numbers and choices alike.

An answer is an interval. With some chance it is a guess, drawn from what the model usually says to
such a question. Otherwise it holds the measured distance, times the factor and log-normal noise.
The factor, the noise and the chance of a guess are fitted by maximum likelihood, on a grid.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from groundqa.scoring.findings.estimates import DistanceEstimate
from groundqa.scoring.findings.finding import LEVEL, MIN_CASES, is_clearly_positive

LEAST_FACTOR = 1.12  # labels are themselves only sure to within a tenth
MAX_FITTED = 1500  # of more answers, a random sample is fitted

_LOG_FACTORS = 0.3 * np.sinh(np.linspace(-3.5, 3.5, 71))  # 3% apart near 1, and out to 140
_NOISES = np.array([0.02, 0.08, 0.16, 0.3, 0.6])
_GUESSING = np.array([0.02, 0.2, 0.45, 0.7])
_SLOPES = (0.3, 0.5, 0.7)  # of said against measured distance, on a log scale
_TIE_BREAK = 0.1  # choices may fit a stretch of factors alike, and the one nearest 1 is taken
_ROUNDING = 0.05  # a number stands for this much on either side, on a log scale
_LEAST_GAIN = 5.0  # in log-likelihood, over no factor and over not looking
_LOOKING_LEVEL = 0.05

Floats = NDArray[np.float64]
Chosen = NDArray[np.bool_]


class Scale(NamedTuple):
    factor: float
    families: list[str]
    cases: int
    gain: float  # in log-likelihood, over the best fit with no factor


class _Fit(NamedTuple):
    log_factor: float
    noise: float
    guessing: float
    likelihood: float


class ScaleFitter:
    def __init__(self, estimates: Sequence[tuple[DistanceEstimate, int]]) -> None:
        """Take estimates, each with its cluster. Those with no measured distance are left out."""
        known = [(one, cluster) for one, cluster in estimates if one.measured_m]
        known = random.Random(0).sample(known, min(len(known), MAX_FITTED))
        self._clusters = np.array([cluster for _, cluster in known])
        self._families = np.array([one.family for one, _ in known], str)
        self._is_number = np.array([one.form == "number" for one, _ in known], bool)
        self._is_clearance = np.array([one.is_clearance for one, _ in known], bool)
        lengths_m = [(one.low_m, one.high_m, one.measured_m) for one, _ in known]
        with np.errstate(divide="ignore"):
            low, high, self._measured = np.log(np.array(lengths_m, float).reshape(-1, 3)).T
        self._low = low - _ROUNDING * self._is_number
        self._high = high + _ROUNDING * self._is_number
        self._usual = self._chances_as_guesses([one for one, _ in known])
        self._grids: dict[tuple[str, float], Floats] = {}

    def distance_scale(self) -> Scale | None:
        """Find a factor in all the answers, or in the part of them that it explains best."""
        parts = [self._is_number, ~self._is_number]
        parts += [(self._families == name) & ~self._is_clearance for name in {*self._families}]
        scales = [self._scale(np.ones_like(self._is_number), LEVEL / 2)]
        scales += [self._scale(part, LEVEL / 2 / len(parts)) for part in parts]
        return max(filter(None, scales), key=lambda scale: scale.gain, default=None)

    def clear_path_scale(self, level: float) -> Scale | None:
        return self._scale(self._is_clearance & self._is_number, level)

    def _scale(self, chosen: Chosen, level: float) -> Scale | None:
        if chosen.sum() < MIN_CASES:
            return None
        families = sorted(map(str, {*self._families[chosen]}))
        grid = self._grid(families, slope=1)
        fit = _best(grid)
        gain = fit.likelihood - grid[np.abs(_LOG_FACTORS) < _ROUNDING].max()
        if abs(fit.log_factor) < math.log(LEAST_FACTOR) or gain < _LEAST_GAIN:
            return None
        scaled, reciprocal = (
            self._each(fit, self._measured + sign * fit.log_factor)[chosen] for sign in (1, -1)
        )
        if not (
            not any(self._is_contradicted(fit.log_factor, family) for family in families)
            and is_clearly_positive(scaled - reciprocal, self._clusters[chosen], level / 2)
            and self._beats_not_looking(scaled, chosen, families)
            and fit.likelihood > self._likelihood_if_drawn_to_the_middle(families)
        ):
            return None
        finer = fit.log_factor * np.linspace(0.88, 1.12, 49)
        fits = [self._each(fit, self._measured + one)[chosen].sum() for one in finer]
        factor = math.exp(finer[np.argmax(fits - _TIE_BREAK * np.abs(finer))])
        return Scale(float(f"{factor:.3g}"), families, int(chosen.sum()), gain)

    def _is_contradicted(self, log_factor: float, family: str) -> bool:
        """Whether the family's own answers are clearly better explained with no factor."""
        by_factor = self._grid([family], slope=1).max(axis=(1, 2))
        scaled, unscaled = np.interp([log_factor, 0], _LOG_FACTORS, by_factor)
        return bool(unscaled - scaled >= _LEAST_GAIN)

    def _likelihood_if_drawn_to_the_middle(self, families: list[str]) -> float:
        """A half-guesser puts near things too far and far things too near, which is no scale."""
        nearest, farthest = np.percentile(self._measured, [2, 98]) - np.median(self._measured)
        best = -math.inf
        for slope in _SLOPES:
            middles = _LOG_FACTORS / (1 - slope)  # the distance that it gets right
            grid = self._grid(families, slope)[(nearest <= middles) & (middles <= farthest)]
            best = max(best, grid.max(initial=best))
        return best

    def _beats_not_looking(self, scaled: Floats, chosen: Chosen, families: list[str]) -> bool:
        """A model that says 4 m of everything in a small room has no scale to correct."""
        blind = np.zeros(len(chosen))
        for family in families:
            fit, own = _best(self._grid([family], slope=0)), self._families == family
            blind[own] = self._each(fit, np.median(self._measured) + fit.log_factor)[own]
        gains = scaled - blind[chosen]
        return bool(gains.sum() >= _LEAST_GAIN) and is_clearly_positive(
            gains, self._clusters[chosen], _LOOKING_LEVEL
        )

    def _grid(self, families: list[str], slope: float) -> Floats:
        """The log-likelihood by factor, noise and guessing. At a slope of 0 the model is blind."""
        middle = np.median(self._measured)
        for family in (name for name in families if (name, slope) not in self._grids):
            own = self._families == family
            sensed = middle + slope * (self._measured[own] - middle)
            centres = sensed + _LOG_FACTORS[:, None, None, None]
            each = self._log_chances(own, centres, _NOISES[:, None, None], _GUESSING[:, None])
            self._grids[family, slope] = each.sum(axis=-1)
        return np.asarray(np.sum([self._grids[family, slope] for family in families], axis=0))

    def _each(self, fit: _Fit, centres: Floats | np.float64) -> Floats:
        return self._log_chances(slice(None), centres, fit.noise, fit.guessing)

    def _log_chances(
        self,
        chosen: Chosen | slice,
        centres: Floats | np.float64,
        noise: Floats | float,
        guessing: Floats | float,
    ) -> Floats:
        low, high = ((ends[chosen] - centres) / noise for ends in (self._low, self._high))
        seen = ndtr(high) - ndtr(low)
        return np.asarray(np.log((1 - guessing) * seen + guessing * self._usual[chosen]))

    def _chances_as_guesses(self, estimates: list[DistanceEstimate]) -> Floats:
        """How often the model gives each answer to the other questions like it, smoothed."""
        alike = defaultdict(list)
        for number, one in enumerate(estimates):
            alike[one.family, one.form == "within" and one.edge_m].append(number)
        chances = np.zeros(len(estimates))
        for numbers in alike.values():
            highs = np.sort(self._high[numbers])
            same = np.searchsorted(highs, self._high[numbers] + _ROUNDING, "right")
            same -= np.searchsorted(highs, self._high[numbers] - _ROUNDING)
            unseen = {"number": 0.05, "range": 0.25, "within": 0.5}[estimates[numbers[0]].form]
            chances[numbers] = (same - 1 + 4 * unseen) / (len(numbers) - 1 + 4)
        return chances


def _best(grid: Floats) -> _Fit:
    by_factor = grid.max(axis=(1, 2)) - _TIE_BREAK * np.abs(_LOG_FACTORS)
    at = int(by_factor.argmax())
    noise, guessing = np.unravel_index(grid[at].argmax(), grid[at].shape)
    return _Fit(_LOG_FACTORS[at], _NOISES[noise], _GUESSING[guessing], grid[at].max())
