"""The longest side of the smallest upright box round an object, over several views."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.floor import Points
from groundqa.mapping.objects import MapObject
from groundqa.observation.sightings import Span
from groundqa.observation.vocabulary import USUAL_SIZES_M, everyday_noun
from groundqa.questions.checks import number_within
from groundqa.questions.family import Label, ObjectFamily, Rejection
from groundqa.questions.views.family import Candidate, ViewsFamily
from groundqa.questions.views.shots import Shot
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk

_MIN_PLAIN_VIEWS = 2  # one mask can leave out a part with nothing to contradict it
_USUAL_WITHIN = 0.25  # a guess that is so near counts as correct
_TURNS_RAD = np.radians(np.arange(0, 180, 2))
_ALONG = np.array([np.cos(_TURNS_RAD), np.sin(_TURNS_RAD)])
_NEARLY_SMALLEST = 1.08  # a box with up to so many times the least area may be the object's
_MIN_SIDE_ON_DEG = 45
_MIN_FLANK_M = 0.05
_STANDS_WITHIN_M = 0.15  # of the floor: feet are thin, and their points pass for the floor's
_STRAY_QUANTILES = (0.004, 0.996)


class ObjectSize(ViewsFamily, ObjectFamily):
    name = "object_size"
    ability = "size"
    revision = 2
    template = "How long is the longest side of the {name}, in meters?"
    id_word = "size"
    answer_type = "number"
    reasons = {
        **ViewsFamily.reasons,
        "usual_size": "The object has the size that most of its kind have, which needs no image.",
    }
    per_object = 1
    is_viewpoint_free = True

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        if len(tour.plain_stops(subject)) >= _MIN_PLAIN_VIEWS:
            yield Candidate(cls(object_query=subject.name), subject.id, tour.sweep_deg(subject))

    def measure(self, strip: Strip) -> Label:
        one = strip.the(self.object_query)
        shape, shots = strip.shape(one), strip.plain_shots(one)
        if sum(shot.silhouette(one) is not None for shot in shots) < _MIN_PLAIN_VIEWS:
            raise Rejection(
                "no_clean_surface", f"only one image has a clean mask of the {one.name}"
            )
        sure_xy, possible_xy = (
            xyz @ strip.axes[:, :2] for xyz in (shape.sure_xyz, shape.possible_xyz)
        )
        length_m, along = _length_m(sure_xy, possible_xy)
        eyes_xy = np.array([shot.image.position for shot in shots]) @ strip.axes[:, :2]
        if not _is_seen_from_the_side(along, eyes_xy - sure_xy.mean(axis=0)):
            length_m = length_m._replace(high=max(length_m.high, np.ptp(possible_xy @ along)))
        height_m = _height_m(strip, shots, shape.sure_xyz, shape.possible_xyz)
        middle_xyz = (shape.sure_xyz.min(axis=0) + shape.sure_xyz.max(axis=0)) / 2
        # Noise only ever makes the points of several views reach farther, and at both ends.
        error_m = math.sqrt(2) * strip.outline_error_m(one, middle_xyz)
        least_m = max(length_m.low, height_m.low) - error_m
        span_m = Span(least_m, max(length_m.high, height_m.high))
        is_tall = height_m.low > length_m.low
        what = f"the {one.name}'s longest side, its {'height' if is_tall else 'length'}, is"
        size_m, explanation = number_within(span_m, what)
        usual_m = USUAL_SIZES_M.get(everyday_noun(one.name) or "")
        if usual_m and abs(usual_m / size_m - 1) <= _USUAL_WITHIN:
            raise Rejection("usual_size", f"{explanation}, and most are about {usual_m:g} m")
        label, plan = strip.label(size_m, explanation, [one])
        half_xyz = strip.axes @ ((0, 0, 1) if is_tall else (*along, 0)) * size_m / 2
        caption = f"{size_m:g} m{' high' if is_tall else ''}"
        plan.add_line(middle_xyz - half_xyz, middle_xyz + half_xyz, caption)
        return label


def _length_m(sure_xy: Points, possible_xy: Points) -> tuple[Span, NDArray[np.float64]]:
    """The longer level side, however the box may be turned, and its likeliest direction."""
    ends_m = np.quantile(sure_xy @ _ALONG, _STRAY_QUANTILES, axis=0)
    sure_m, square = (
        np.ptp(ends_m, axis=0),
        np.roll(np.arange(len(_TURNS_RAD)), len(_TURNS_RAD) // 2),
    )
    areas = sure_m * sure_m[square]
    may_fit = np.flatnonzero(areas <= _NEARLY_SMALLEST * areas.min())
    possible_m = [
        _possible_length_m(possible_xy @ _ALONG[:, turns], ends_m[:, turns])
        for turns in zip(may_fit, square[may_fit], strict=True)
    ]
    span_m = Span(float(np.maximum(sure_m, sure_m[square])[may_fit].min()), max(possible_m))
    return span_m, _ALONG[:, np.where(sure_m >= sure_m[square], areas, np.inf).argmin()]


def _is_seen_from_the_side(along: NDArray[np.float64], rays_xy: Points) -> bool:
    """From its end, a narrow part can go on unseen behind the rest."""
    cosines = np.abs(rays_xy @ along) / np.linalg.norm(rays_xy, axis=1)
    return bool(cosines.min() <= np.cos(np.radians(_MIN_SIDE_ON_DEG)))


def _possible_length_m(possible_xy: Points, ends_xy: Points) -> float:
    """Along x. An unseen end is taken to be half as wide as the rest, and so not to be a spike."""
    (first_m, left_m), (last_m, right_m) = ends_xy
    along_m, across_m = possible_xy.T
    quarter_m = (right_m - left_m) / 4
    flanks = [
        along_m[np.abs(across_m - side_m) <= max(quarter_m, _MIN_FLANK_M)]
        for side_m in (left_m, right_m)
    ]
    start_m = max(flank.min(initial=first_m) for flank in flanks)
    end_m = min(flank.max(initial=last_m) for flank in flanks)
    return float(end_m - start_m)


def _height_m(strip: Strip, shots: list[Shot], sure_xyz: Points, possible_xyz: Points) -> Span:
    """It may reach down to the floor, since a mask often leaves out a pot or a stand."""
    for shot in (*shots, *strip.shots):
        sure_m, possible_m = shot.heights_m(sure_xyz), shot.heights_m(possible_xyz)
        if sure_m is not None and possible_m is not None:
            bottom_m, top_m = np.quantile(sure_m, _STRAY_QUANTILES).tolist()
            bottom_m = 0 if bottom_m <= _STANDS_WITHIN_M else bottom_m
            return Span(top_m - bottom_m, float(possible_m.max()))
    raise Rejection("no_floor", "no image shows the floor, down to which it may reach")
