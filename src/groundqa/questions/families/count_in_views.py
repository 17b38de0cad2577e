"""How many different objects of one name several images show, some of them more than once."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import COUNT, Context, Label, ObjectFamily, Rejection
from groundqa.questions.views.family import Candidate, ViewsFamily
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import UNPLACED, Stop, Tour, Walk
from groundqa.questions.wording import plural


class CountInViews(ViewsFamily, ObjectFamily):
    name = "count_in_views"
    ability = "memory"
    template = "How many different {plural} appear in these images?"
    id_word = "count in views"
    answer_type = "number"
    unit = COUNT
    per_object = 6
    image_count = 5  # more would show more

    @classmethod
    def tours(cls, subject: MapObject, walk: Walk, batch: int) -> Sequence[Tour]:
        """None for the only one of its name, or the answer would always be 1."""
        if len(ids := walk.subject_ids[subject.name]) < 2:
            return []

        def has_no_doubtful_one(stop: Stop) -> bool:
            return ids.issuperset(stop.shown.get(subject.name, ()))

        return walk.tours_of(subject, batch, has_no_doubtful_one, cls.image_count)

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        if counted := _countable(subject.name, tour):
            most_at_once = max(len(stop.shown.get(subject.name, ())) for stop in tour.stops)
            needs_several = len(counted) > most_at_once
            yield Candidate(cls(object_query=subject.name), len(counted), needs_several)

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"plural": plural(self.object_query)}

    def measure(self, strip: Strip) -> Label:
        name = self.object_query
        if not (counted := _countable(name, strip.tour)):
            raise Rejection("no_suitable_views", f"not every {name} in these images is plain")
        strip.check_looked_for(name)
        if any(one not in counted for shot in strip.shots for one in strip.unboxed(name, shot)):
            raise Rejection("may_be_in_view", f"part of another {name} may show, with no box")
        if any(_may_be_one(one, other, strip) for one, other in combinations(counted, 2)):
            raise Rejection("no_suitable_views", f"two boxes may be of one {name}")
        for one in () if _are_together(counted, strip.tour) else counted:
            strip.rule_out_motion(one)
        repeats = sum(sum(stop.shows(one) for stop in strip.tour.stops) > 1 for one in counted)
        explanation = f"{len(counted)} in all, and more than one image shows {repeats} of them"
        captions = [f"{name} {number}" for number in range(1, len(counted) + 1)]
        return strip.label(float(len(counted)), explanation, counted, captions)[0]


def _countable(name: str, tour: Tour) -> list[MapObject]:
    """All of this name, if each is plain somewhere, one is so twice, and none may be a double."""
    shown = tour.shown(name)
    plain_views = [len(tour.plain_stops(one)) for one in shown]
    if not shown or min(plain_views) < 1 or max(plain_views) < 2:
        return []
    if any(UNPLACED in stop.shown.get(name, ()) for stop in tour.stops):
        return []
    # What moves can leave the view and come back as another object.
    are_still = all(map(tour.walk.is_fixture, shown))
    return shown if are_still or _are_together(shown, tour) else []


def _may_be_one(one: MapObject, other: MapObject, strip: Strip) -> bool:
    """Whether they only ever show on one spot. A mask of what lies behind makes such a double."""
    by_image = ({at.object_id: at for at in shot.sightings(one.name)} for shot in strip.shots)
    pairs = [(at[one.id], at[other.id]) for at in by_image if one.id in at and other.id in at]
    return bool(pairs) and all(own.shares_spot_with(others) for own, others in pairs)


def _are_together(objects: list[MapObject], tour: Tour) -> bool:
    return any(all(one.id in stop.plain for one in objects) for stop in tour.stops)
