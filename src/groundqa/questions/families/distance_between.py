"""The distance between two objects' closest points, over several views."""

from collections.abc import Iterable

from groundqa.mapping.objects import MapObject
from groundqa.questions.checks import number_within
from groundqa.questions.families.object_gap import MIN_GAP_M, ObjectGap
from groundqa.questions.family import Label, PairFamily, Rejection
from groundqa.questions.views.family import Candidate, ViewsFamily, companions
from groundqa.questions.views.strip import Strip
from groundqa.questions.views.tours import Tour, Walk

_COMPANIONS = 4  # of one tour


class DistanceBetween(ViewsFamily, PairFamily):
    name = "distance_between"
    ability = "distance"
    template = ObjectGap.template
    answer_type = "number"
    reasons = {**ViewsFamily.reasons, **ObjectGap.reasons}
    per_object = 4
    is_viewpoint_free = True

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        for other in companions(subject, tour)[:_COMPANIONS]:
            first, second = sorted([subject.name, other.name])
            question = cls(object_query=first, comparison_query=second)
            promise = min(tour.sweep_deg(subject), tour.sweep_deg(other))
            yield Candidate(question, frozenset([subject.id, other.id]), promise)

    def measure(self, strip: Strip) -> Label:
        objects = [strip.the(name) for name in self.objects]
        span_m, ends_xyz = strip.gap(*objects)
        if span_m.low < MIN_GAP_M:
            raise Rejection("gap_too_small", f"they may be only {span_m.low:.2f} m apart")
        what = f"the {' and the '.join(self.objects)} are apart by"
        gap_m, explanation = number_within(span_m, what)
        label, plan = strip.label(gap_m, explanation, objects)
        plan.add_line(ends_xyz[0], ends_xyz[1], f"{gap_m:g} m")
        return label
