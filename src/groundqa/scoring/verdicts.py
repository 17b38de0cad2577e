"""Whether one skill is clearly above another, and if it is too close, what would tell."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field

from groundqa.dataset.balance import MIN_INFORMATIVE
from groundqa.errors import InputError
from groundqa.questions.abilities import ABILITIES
from groundqa.scoring.skill import HoldsFor, Skill
from groundqa.scoring.statistics import TAIL, Interval, excludes_zero, t_quantile, unseen_share
from groundqa.scoring.summary import Summary

MEASURES = ("spatial", "skill", *ABILITIES)
POWER = 0.8
MIN_CLUSTERS = 3  # two would name a winner between equal models one time in eight
_LEAST_FREEDOM = 3  # or two places would decide less than one
_CLEARLY_LASTING = 3  # the variance between objects over that between frames, seldom by chance
_WHOLLY_LASTING = 0.5  # a lasting share that whole places give, less what guesses blur of it
_GUESSING_ERRORS = 2  # a skill within so many standard errors of 0 may be none
_CASES_TO_SHOW = 8  # that all go one way are a clear difference four times in five
_GROWTHS = np.geomspace(1.1, 1000, 100).tolist()

Undecided = Literal[
    "incomplete", "points_misread", "own_cases", "too_few_informative", "no_interval", "too_close"
]


class Lead(BaseModel):
    """Which of two models, A and B, gets more from the image on some cases."""

    skill_a: float | None
    skill_b: float | None
    skill_difference: float | None = Field(description="A minus B.")
    skill_interval: Interval | None
    informative: int
    better: Literal["a", "b"] | None = None
    undecided: Undecided | None = Field(default=None, description="Why neither is the better.")
    holds_for: HoldsFor = Field(description="These objects, or other places of the kind too.")
    detectable_gap: float | None = Field(
        default=None, description="The difference that these cases would show four times in five."
    )
    more_frames: int | None = Field(
        default=None, description="About how many would tell the two apart."
    )
    needs_new_places: bool = Field(
        default=False, description="Whether more frames of the same objects cannot."
    )


class Verdict(Lead):
    """The `skill_` figures are over all cases, and the rest is about the measure `by`."""

    by: str = Field(description='"spatial", "skill" or an ability.')
    spatial_a: float | None
    spatial_b: float | None
    spatial_difference: float | None = Field(description="A minus B.")
    spatial_interval: Interval | None


class _Noise(NamedTuple):
    """Of a difference, under one clustering."""

    error: float
    freedom: float

    def reach(self, tail: float) -> float:
        return t_quantile(self.freedom, tail) * self.error

    def detectable(self, tail: float) -> float:
        return self.reach(tail) + self.reach(1 - POWER)


def judge(a: Skill, b: Skill, *, comparisons: int = 1, barred: Undecided | None = None) -> Lead:
    """Compare two skills that were measured on the same cases.

    The 5% chance of a false winner is shared among `comparisons`. With `barred`, none is named.
    """
    lead = Lead(
        skill_a=a.value,
        skill_b=b.value,
        skill_difference=None,
        skill_interval=None,
        informative=a.informative,
        undecided=barred or "too_few_informative",
        holds_for=a.holds_for,
    )
    if a.value is None or b.value is None:
        return lead
    difference = lead.skill_difference = round(a.value - b.value, 9) + 0.0
    tail, noises = TAIL / comparisons, _noises(a, b)
    if noises:
        least = max(_unseen_reach(a, b, tail), _few_places_reach(a, b, noises))
        reach = max(least, *(noise.reach(tail) for noise in noises.values()))
        widest = max(2, abs(difference))
        lead.skill_interval = max(difference - reach, -widest), min(difference + reach, widest)
        margin = max(noise.reach(1 - POWER) for noise in noises.values())
        # Models that answer alike show no noise, but a gap between them would bring its own.
        lead.detectable_gap = max(reach + margin, least + _CASES_TO_SHOW / max(a.informative, 1))
    if barred or a.informative < MIN_INFORMATIVE:
        lead.detectable_gap = None
    elif not noises:
        lead.undecided = "no_interval"
    elif excludes_zero(lead.skill_interval):
        lead.undecided, lead.better = None, "a" if difference > 0 else "b"
    else:
        lead.undecided = "too_close"
        if abs(difference) >= 0.001:
            growth, lead.needs_new_places = _growth(abs(difference), noises, least, tail)
            lead.more_frames = max(1, int(float(f"{a.frames * (growth - 1):.2g}")))
    return lead


def _noises(a: Skill, b: Skill) -> dict[str, _Noise]:
    """The jackknife's standard error under each clustering. Empty with too few clusters."""
    if "unit" not in a.jackknives or len(a.jackknives["unit"].without_each) < MIN_CLUSTERS:
        return {}
    noises = {}
    for name, own in a.jackknives.items():
        error = _standard_error(np.subtract(own.without_each, b.jackknives[name].without_each))
        freedom = max(min(own.effective, len(own.without_each)) - 1, _LEAST_FREEDOM)
        noises[name] = _Noise(error, freedom)
    return noises


def _standard_error(without_each: ArrayLike) -> float:
    return math.sqrt((np.size(without_each) - 1) * np.var(np.asarray(without_each)))


def _unseen_reach(a: Skill, b: Skill, tail: float) -> float:
    """How far clusters that were not seen could move the difference.

    Clusters can all agree by luck where a model is right or wrong on each as a whole, and not
    where its mistakes are scattered. The models' own variances show which it is.
    """
    units = a.jackknives["unit"].effective
    return math.sqrt(_lasting_share(a, b, "unit")) * unseen_share(units, tail)


def _few_places_reach(a: Skill, b: Skill, noises: Mapping[str, _Noise]) -> float:
    """How far off the difference may be if each model knows a place wholly or not at all.

    The places then have no more freedom than their effective count gives, and may all agree by
    luck. This counts only as far as the models look like that.
    """
    if not (places := a.jackknives.get("place")):
        return 0
    spread = noises["place"]._replace(freedom=max(places.effective - 1, 1)).reach(TAIL)
    lasting = _lasting_share(a, b, "place", guessing=_GUESSING_ERRORS)
    return min(lasting / _WHOLLY_LASTING, 1) * max(spread, unseen_share(places.effective))


def _lasting_share(a: Skill, b: Skill, clustering: str, guessing: float = 0) -> float:
    """The models' variance between clusters, as a share of the most that their skills allow.

    Each skill is first lowered by `guessing` standard errors.
    """
    seen = most = 1e-6
    for skill in (a, b):
        own, frames = skill.jackknives[clustering], skill.jackknives.get("frame")
        noise = _standard_error((frames or own).without_each)
        share = min(max((skill.value or 0) - guessing * noise, 0), 1)
        seen += own.effective * _standard_error(own.without_each) ** 2
        most += share * (1 - share)
    return min(seen / most, 1)


def _growth(
    difference: float, noises: Mapping[str, _Noise], least: float, tail: float
) -> tuple[float, bool]:
    """How many times the frames would show the difference, and whether they must be of new places.

    More frames of the same objects shrink only the noise that there is from frame to frame.
    """
    # A difference that is too close to call was more likely under- than overestimated. This is
    # near the likeliest size of the true one on a log scale, under a flat prior.
    error = max(noise.error for noise in noises.values())
    likely = math.hypot(difference, error)

    def suffices(growth: float) -> bool:
        grown = (
            _Noise(one.error / math.sqrt(growth), (one.freedom + 1) * growth - 1)
            for one in noises.values()
        )
        return likely >= max(least / growth, *(noise.detectable(tail) for noise in grown))

    unit = noises["unit"]
    passing = noises.get("frame", unit).error ** 2
    lasting = unit._replace(error=math.sqrt(max(unit.error**2 - passing, 0)))
    is_lasting = unit.error**2 > _CLEARLY_LASTING * passing
    is_hopeless = is_lasting and likely < max(least, lasting.detectable(tail))
    return next(filter(suffices, _GROWTHS), _GROWTHS[-1]), is_hopeless


def chosen_measure(by: str | None, spatial: Skill) -> str:
    """Spatial skill, unless another is asked for or too few spatial cases are informative."""
    if by is None:
        return "spatial" if spatial.informative >= MIN_INFORMATIVE else "skill"
    if (measure := by.strip().lower()) not in MEASURES:
        raise InputError(f"cannot compare by {by!r}; give one of: {', '.join(MEASURES)}")
    return measure


def verdict_of(leads: Mapping[str, Lead], by: str) -> Verdict:
    """`leads` has "spatial", "skill" and `by`."""
    spatial, figures = (
        leads["spatial"],
        {"skill_a", "skill_b", "skill_difference", "skill_interval"},
    )
    return Verdict(
        **leads[by].model_dump(exclude=figures),
        **leads["skill"].model_dump(include=figures),
        by=by,
        spatial_a=spatial.skill_a,
        spatial_b=spatial.skill_b,
        spatial_difference=spatial.skill_difference,
        spatial_interval=spatial.skill_interval,
    )


def judge_summaries(
    a: Summary, b: Summary, *, by: str | None = None, comparisons: int = 1
) -> Verdict | None:
    """Compare two evaluations from their summaries alone, or return None if that cannot be done.

    It cannot unless they have the same cases in the same clusters. `compare_evaluations` always
    can, and can also leave out a model's own cases.
    """
    if not a.skills or a.pairing != b.pairing:
        return None
    if (measure := chosen_measure(by, a.skills["spatial"])) not in a.skills:
        return None

    def lead(name: str) -> Lead:
        barred: Undecided | None = None
        if a.incomplete or b.incomplete:
            barred = "incomplete"
        elif (a.point_misfit or b.point_misfit) and name in a.measures_with_points:
            barred = "points_misread"
        elif name in (*a.measures_with_own_cases, *b.measures_with_own_cases):
            barred = "own_cases"
        return judge(a.skills[name], b.skills[name], comparisons=comparisons, barred=barred)

    return verdict_of({name: lead(name) for name in {"spatial", "skill", measure}}, measure)
