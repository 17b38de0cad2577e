"""What an answer says about a distance, be it a number, a range, or yes or no to "within"."""

import math
import re
from functools import lru_cache
from typing import Literal, NamedTuple

from groundqa.scoring.outcomes import Result
from groundqa.scoring.replies.quantities import bucket_span

_WITHIN = re.compile(r"\bwithin (\d[\d.]* ?[a-z]+)")
_LEAST_M, _MOST_M = 1e-3, 1e6  # so that any reply has a logarithm

Span = tuple[float, float]


class DistanceEstimate(NamedTuple):
    """The model puts something between `low_m` and `high_m` away."""

    form: Literal["number", "range", "within"]
    low_m: float
    high_m: float
    measured_m: float | None  # None for a choice whose dataset gives no `range_m`
    label_m: Span
    family: str
    is_clearance: bool  # whether it is about the room between the robot and an obstacle

    @property
    def edge_m(self) -> float:
        """The distance that a "within" question names."""
        return self.low_m or self.high_m


def distance_estimate(result: Result) -> DistanceEstimate | None:
    """Read the first reply as a distance, or return None if the case asks for none."""
    said, label = result.attempts[0].parsed, result.answer.value
    if said is None or result.ability in ("recognition", "size"):
        return None
    if isinstance(said, float | int) and isinstance(label, float | int):
        if not (unit_m := _span_m(f"1 {result.unit}")):
            return None
        said_m, label_m = min(max(said * unit_m[0], _LEAST_M), _MOST_M), label * unit_m[0]
        is_path = result.ability == "navigation"
        return DistanceEstimate(
            "number", said_m, said_m, label_m, (label_m, label_m), result.family, is_path
        )
    if not (isinstance(said, str) and isinstance(label, str)):
        return None
    within = _WITHIN.search(result.question)
    if within and (edge := _span_m(within[1])) and edge[0]:
        spans = {"yes": (0.0, edge[0]), "no": (edge[0], math.inf)}
        said_span, label_span = spans.get(said.lower()), spans.get(label.lower())
    else:
        within, said_span, label_span = None, _span_m(said), _span_m(label)
    if not (said_span and label_span and said_span[1]):
        return None
    # A reviewer may have corrected the label, and the measurement is then not to be trusted.
    fits = result.range_m and label_span[0] <= result.range_m <= label_span[1]
    return DistanceEstimate(
        "within" if within else "range",
        *said_span,
        result.range_m if fits else None,
        label_span,
        result.family,
        within is not None,
    )


@lru_cache(maxsize=1024)
def _span_m(text: str) -> Span | None:
    low, high, unit = bucket_span(text) or (0, 0, None)
    return (low, high) if unit == "m" else None
