"""Whether an object moved between two images, with the camera's own motion taken out."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations, starmap

import numpy as np
import scipy

from groundqa.geometry import noise
from groundqa.mapping.frames import PlacedSighting
from groundqa.mapping.objects import MapObject
from groundqa.mapping.tracking import VACATED_SHARE
from groundqa.observation.sightings import Sighting
from groundqa.observation.vocabulary import can_move
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.views.family import Candidate, ViewsFamily
from groundqa.questions.views.shots import Shot
from groundqa.questions.views.strip import MAX_VACATED_SHARE, Strip
from groundqa.questions.views.tours import UNPLACED, Stop, Tour, Walk

CHOICES = MOVED, STAYED = ("moved", "stayed")
_MIN_APART_S = 0.15
_WITNESS_APART_S = 0.5
_MIN_MOVE_M, _MAX_STAY_M = 0.5, 0.15
_NEAREST_LEAD = 1.15  # another of its name must be so many times as far
_MAX_SIZE_RATIO = 2  # between two of one name
_MIN_SHARE_IN_PLACE = 0.8  # of its points


class ObjectMotion(ViewsFamily, ObjectFamily):
    name = "object_motion"
    ability = "motion"
    template = "Between these images, did the {name} move or stay in place?"
    id_word = "motion"
    reasons = {
        **ViewsFamily.reasons,
        "motion_unclear": "The object neither clearly left its place nor clearly kept it.",
    }
    per_object = 16

    is_nearest: bool = False  # it has namesakes, and is the nearest of them in both images

    @classmethod
    def tours(cls, subject: MapObject, walk: Walk, batch: int) -> Sequence[Tour]:
        """None for furniture in a place where nothing moves: its name would give the answer."""
        return walk.pairs_of(subject, batch) if walk.moving_names or can_move(subject.name) else []

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        before, after = tour.stops
        is_nearest = any(stop.shows_namesake_of(subject) for stop in tour.stops)
        is_meant = not is_nearest or all(_looks_nearest(subject, stop, walk) for stop in tour.stops)
        is_known = subject.moves or (subject.id in walk.still_ids and _cannot_creep(subject, tour))
        if is_meant and is_known and after.time_s - before.time_s >= _MIN_APART_S:
            question = cls(object_query=subject.name, is_nearest=is_nearest)
            # A long wait shows slow motion, and must not be a sign of either answer.
            is_whole = not any(stop.cuts_off(subject) for stop in tour.stops)
            wait_s = after.time_s - before.time_s
            expected = MOVED if subject.moves else STAYED
            yield Candidate(question, expected, promise=wait_s if is_whole else -wait_s)

    @property
    def cue(self) -> Hashable:
        return self.object_query

    def may_go_unbalanced(self, walk: Walk) -> bool:
        """Few things both move and rest in one recording, and these names could do either."""
        return can_move(self.object_query) or self.object_query in walk.moving_names

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"name": f"nearest {self.object_query}" if self.is_nearest else self.object_query}

    def choices(self, context: Context) -> Sequence[str]:
        return CHOICES

    def measure(self, strip: Strip) -> Label:
        one, first, last = self._subject(strip), strip.shots[0], strip.shots[-1]
        before, after = first.placed(one), last.placed(one)
        if not (before and after):
            raise Rejection("no_grounded_object", f"the {one.name} lacks points in one image")
        if last.observation.image_ts - first.observation.image_ts < _MIN_APART_S:
            raise Rejection("motion_unclear", "too little time passed between the images")
        shift_m = math.dist(before.centre, after.centre)
        error_m = max(before.reach_m, after.reach_m) + strip.drift_m([first], [last])
        # Its centre can seem to shift by half its size, as other sides of it come into view.
        size_m = max(_level_size_m(at, strip) for at in (before, after))
        vacated_share = max(first.vacated_share(one, last), last.vacated_share(one, first))
        # Drift in the poses can make the map take furniture for moving.
        has_left = (one.moves and can_move(one.name)) or vacated_share >= VACATED_SHARE
        if has_left and shift_m >= max(_MIN_MOVE_M, size_m) + error_m:
            answer, explanation = MOVED, f"the {one.name} is {shift_m:.1f} m from where it was"
        elif not one.moves and _cannot_creep(one, strip.tour) and _kept_its_place(one, strip):
            strip.rule_out_motion(one)
            answer, explanation = STAYED, f"the {one.name}'s surfaces are where they were"
        else:
            raise Rejection("motion_unclear", f"its centre seems to shift by {shift_m:.1f} m")
        travel_m = math.dist(first.image.position, last.image.position)
        explanation += f", allowing for the {travel_m:.1f} m that the camera moved"
        label, plan = strip.label(answer, explanation, [one])
        if answer == MOVED:
            plan.add_line(before.centre, after.centre, f"{shift_m:.1f} m")
        return label

    def _subject(self, strip: Strip) -> MapObject:
        """The only one of its name or the nearest, which is plain in the first and last images."""
        name, stops = self.object_query, strip.tour.stops
        strip.check_looked_for(name)
        views = list(zip(stops, strip.shots, strict=True))
        ends = views[0], views[-1]
        for one in strip.tour.shown(name):
            if any(one.id not in stop.plain or shot.hides_most_of(one) for stop, shot in ends):
                continue
            if self.is_nearest:
                is_meant = all(_is_nearest(one, strip, *view) for view in views)
            else:
                is_meant = not any(stop.shows_namesake_of(one) for stop in stops)
            if is_meant:
                return one
        raise Rejection("doubtful_nearest", f"no one {name} is plainly meant in both images")


def _looks_nearest(one: MapObject, stop: Stop, walk: Walk) -> bool:
    """By the map, which does not say where a moving thing was at the time."""
    others = (walk.objects[at] for at in stop.credible[one.name] - {one.id, UNPLACED})
    least_m = 0 if one.moves else _NEAREST_LEAD * math.dist(one.centre_m, stop.position_m)
    return all(at.moves or math.dist(at.centre_m, stop.position_m) >= least_m for at in others)


def _is_nearest(one: MapObject, strip: Strip, stop: Stop, shot: Shot) -> bool:
    if not (placed := shot.placed(one)):
        return False
    own, credible = placed.sighting, stop.credible[one.name] - {one.id}
    others = (
        other
        for other in shot.sightings(one.name)
        if other.object_id in credible
        or (not other.object_id and other.id in stop.viewpoint.credible)
    )
    ranges_m = [_least_range_m(other, own) for other in others]
    ranges_m += [math.dist(at.centre_m, stop.position_m) for at in strip.unboxed(one.name, shot)]
    return min(ranges_m, default=math.inf) >= _NEAREST_LEAD * own.range_span_m.high


def _least_range_m(other: Sighting, own: Sighting) -> float:
    """A box that the cloud does not reach is judged by its height."""
    if other.measurement or other.at_least_m:
        return other.range_span_m.low
    return (
        own.range_span_m.low
        * own.box_xyxy.height
        / (_MAX_SIZE_RATIO * max(other.box_xyxy.height, 1))
    )


def _level_size_m(placed: PlacedSighting, strip: Strip) -> float:
    level_xy = placed.world_xyz @ strip.axes[:, :2]
    return float(np.linalg.norm(np.ptp(np.quantile(level_xy, (0.05, 0.95), axis=0), axis=0)))


def _cannot_creep(one: MapObject, tour: Tour) -> bool:
    """Whether a pace that is too slow for its witnesses to notice would take it next to nowhere.

    A far or long thing can shift by a metre unnoticed, so it must be watched for longer than this.
    """

    def unnoticed_m_s(earlier: Stop, later: Stop) -> float:
        range_m = max(math.dist(one.centre_m, stop.position_m) for stop in (earlier, later))
        unnoticed_m = noise.SAME_POINT.at(range_m) + MAX_VACATED_SHARE * math.hypot(*one.size_m)
        return unnoticed_m / max(later.time_s - earlier.time_s, _MIN_APART_S)

    paces = starmap(unnoticed_m_s, combinations(tour.walk.witnesses_of(one), 2))
    wait_s = tour.stops[-1].time_s - tour.stops[0].time_s
    return any(pace_m_s * wait_s <= _MAX_STAY_M for pace_m_s in paces)


def _kept_its_place(one: MapObject, strip: Strip) -> bool:
    """The last image may show other sides of what it cuts off, and then another view must agree."""
    first, last = strip.shots[0], strip.shots[-1]
    witnesses = [
        shot
        for shot in (strip.witnesses(one) if strip.tour.stops[-1].cuts_off(one) else ())
        if abs(shot.observation.image_ts - first.observation.image_ts) >= _WITNESS_APART_S
    ]
    before, others = first.placed(one), (shot.placed(one) for shot in (last, *witnesses))
    return any(before and other and _is_in_place(before, other) for other in others)


def _is_in_place(before: PlacedSighting, after: PlacedSighting) -> bool:
    """Whether one view's points lie on the other's."""
    return any(
        np.mean(scipy.spatial.KDTree(own.world_xyz).query(other.world_xyz)[0] <= own.reach_m)
        >= _MIN_SHARE_IN_PLACE
        for own, other in ((before, after), (after, before))
    )
