"""The findings about distance: a wrong scale, and seeing more room than there is."""

from collections.abc import Iterator, Sequence

import numpy as np

from groundqa.scoring.findings.estimates import DistanceEstimate
from groundqa.scoring.findings.finding import (
    LEVEL,
    MIN_CASES,
    Finding,
    in_words,
    is_clearly_positive,
)
from groundqa.scoring.findings.scale import Scale, ScaleFitter

_LABEL_TOLERANCE = 1.1
_LEAST_LEAN = 0.3  # by which the share of obstacles missed must exceed that of false alarms

Estimates = Sequence[tuple[DistanceEstimate, int]]  # each with its cluster


def scale_finding(scale: Scale) -> Finding:
    effect = (
        "A robot that trusts it would brake late and reach past things."
        if scale.factor > 1
        else "A robot that trusts it would stop and reach short, and refuse gaps that it fits."
    )
    text = (
        f"The model {'over' if scale.factor > 1 else 'under'}estimates distances: it puts things "
        f"about {scale.factor:g} times as far as they are, in {scale.cases:,} answers on "
        f"{in_words(scale.families)}. {effect} Its answers do follow the true distance, so a "
        "calibration may mend this."
    )
    return Finding(kind="distance_scale", text=text, value=scale.factor)


def clearance_findings(
    estimates: Estimates, fitter: ScaleFitter, scale: Scale | None
) -> Iterator[Finding]:
    """Look at obstacles that were within a named distance, and at the lengths of clear paths."""
    within = [(one, cluster) for one, cluster in estimates if one.form == "within"]
    missed = [one.low_m > 0 for one, _ in within if one.label_m[0] == 0]
    paths = [one for one, _ in estimates if one.is_clearance and one.form == "number"]
    too_long = [one.low_m > _LABEL_TOLERANCE * one.label_m[1] for one in paths]
    scaled = set(scale.families if scale and scale.factor > 1 else ())
    signs, shown = [], []
    if _is_most(missed) and (scaled & {one.family for one, _ in within} or _leans_to_no(within)):
        signs.append(
            f'said "no" to {sum(missed):,} of {len(missed):,} obstacles that were within the '
            "distance asked"
        )
        shown += missed
    if _is_most(too_long) and (
        scaled & {one.family for one in paths} or fitter.clear_path_scale(LEVEL / 2)
    ):
        signs.append(
            f"gave a clear path over a tenth too long in {sum(too_long):,} of {len(paths):,} cases"
        )
        shown += too_long
    if signs:
        text = (
            f"The model sees more room than there is: it {', and '.join(signs)}. On a robot, "
            "each of these risks a collision."
        )
        value = round(sum(shown) / len(shown), 3)
        yield Finding(kind="overestimates_clearance", text=text, value=value)


def _is_most(mistakes: list[bool]) -> bool:
    return len(mistakes) >= MIN_CASES and sum(mistakes) > len(mistakes) / 2


def _leans_to_no(within: Estimates) -> bool:
    """Whether it misses most obstacles, and clearly more often than it imagines them."""
    is_near = np.array([one.label_m[0] == 0 for one, _ in within])
    said_no = np.array([one.low_m > 0 for one, _ in within])
    if is_near.all() or said_no[is_near].mean() < 2 / 3:
        return False
    # Weighted so that the mean is the share of misses less the share of false alarms.
    lean = (said_no - 0.5) / np.where(is_near, is_near.mean(), 1 - is_near.mean())
    # A guesser says "no" to short distances alone, so it must hold for the longest ones too.
    edges_m = np.array([one.edge_m for one, _ in within])
    longest = edges_m >= np.percentile(edges_m, 85)
    return bool(min(lean.mean(), lean[longest].mean()) >= _LEAST_LEAN) and is_clearly_positive(
        lean, [cluster for _, cluster in within], LEVEL / 2
    )
