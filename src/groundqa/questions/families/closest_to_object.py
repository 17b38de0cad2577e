"""Which of a few objects is closest to another, by closest points and by centres alike."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

from pydantic import Field

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import Context, Label, Rejection
from groundqa.questions.views.family import MAX_NAMES, Candidate, ViewsFamily, companions
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk
from groundqa.questions.wording import either_of
from groundqa.spec import ObjectName

_MIN_LEAD_M, _MIN_LEAD = 0.2, 0.1


class ClosestToObject(ViewsFamily):
    name = "closest_to_object"
    ability = "distance"
    template = "Which is closest to the {name}: {list}?"
    id_word = "closest"
    reasons = {
        **ViewsFamily.reasons,
        "gaps_too_close": "No object leads clearly by both closest point and centre.",
    }
    per_object = 4
    is_viewpoint_free = True

    object_query: ObjectName
    object_queries: tuple[ObjectName, ...] = Field(strict=False, min_length=2, max_length=MAX_NAMES)

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        others = companions(subject, tour)[:MAX_NAMES]
        for group in (others[:count] for count in range(2, len(others) + 1)):
            apart_m = {one.name: math.dist(one.centre_m, subject.centre_m) for one in group}
            nearest, second, *_ = sorted(apart_m, key=apart_m.__getitem__)
            if _leads(apart_m[nearest], apart_m[second]):
                question = cls(object_query=subject.name, object_queries=tuple(sorted(apart_m)))
                yield Candidate(question, nearest, min(map(tour.sweep_deg, [subject, *group])))

    @property
    def cue(self) -> Hashable:
        return self.object_queries

    @property
    def objects(self) -> list[str]:
        return [self.object_query, *self.object_queries]

    def blanks(self, context: Context) -> Mapping[str, str]:
        return {"name": self.object_query, "list": either_of(self.object_queries)}

    def choices(self, context: Context) -> Sequence[str]:
        return self.object_queries

    def measure(self, strip: Strip) -> Label:
        anchor, *others = objects = [strip.the(name) for name in self.objects]
        gaps = {one.name: strip.gap(anchor, one) for one in others}
        centre_xyz = strip.place(anchor).centre_xyz
        centres_m = {one.name: math.dist(strip.place(one).centre_xyz, centre_xyz) for one in others}
        winner, *rest = ranked = sorted(gaps, key=lambda name: gaps[name].span_m.high)
        explanation = f"from the {anchor.name}, " + ", ".join(
            "the {} is {:.2f} to {:.2f} m away".format(name, *gaps[name].span_m) for name in ranked
        )
        for name in rest:
            is_nearer = _leads(gaps[winner].span_m.high, gaps[name].span_m.low)
            if not (is_nearer and centres_m[winner] < centres_m[name]):
                raise Rejection("gaps_too_close", explanation)
        label, plan = strip.label(winner, explanation, objects)
        for span_m, ends_xyz in gaps.values():
            plan.add_line(ends_xyz[0], ends_xyz[1], "{:.2f} to {:.2f} m".format(*span_m))
        return label


def _leads(near_m: float, far_m: float) -> bool:
    return far_m - near_m >= max(_MIN_LEAD_M, _MIN_LEAD * far_m)
