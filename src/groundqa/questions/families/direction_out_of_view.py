"""Where something that has left the view now is, from the last image's point of view."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from groundqa.mapping.objects import MapObject
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.views import directions
from groundqa.questions.views.family import Candidate, ViewsFamily
from groundqa.questions.views.strip import Place, Strip
from groundqa.questions.views.tours import Tour, Walk

_MAX_PITCH_DEG = 60  # a camera that looks farther down faces no way


class DirectionOutOfView(ViewsFamily, ObjectFamily):
    name = "direction_out_of_view"
    ability = "memory"
    has_twins = True
    template = "In the last image, is the {name} to your left, to your right or behind you?"
    id_word = "out of view"
    reasons = {**ViewsFamily.reasons, **directions.REASONS}
    per_object = 15
    image_count = 6  # few could not turn far enough for "behind", and so would rule it out

    @classmethod
    def candidates(cls, subject: MapObject, tour: Tour, walk: Walk) -> Iterable[Candidate]:
        last = tour.stops[-1]
        if walk.map.up and not last.shows(subject):
            turns_deg = [
                directions.turn_deg(
                    last.viewpoint.ahead, np.subtract(at, last.position_m), walk.map.up
                )
                for at in (subject.centre_m, walk.deepest_centre_m(subject))
            ]
            if expected := directions.direction_of(turns_deg):
                yield Candidate(cls(object_query=subject.name), expected)

    def choices(self, context: Context) -> Sequence[str]:
        return directions.DIRECTIONS

    def measure(self, strip: Strip) -> Label:
        one, last, up = strip.the(self.object_query), strip.shots[-1], strip.true_up()
        strip.rule_out_in(last, one)
        ahead, place = last.image.rotation[:, 2], strip.place(one)
        if abs(ahead @ up) > math.sin(math.radians(_MAX_PITCH_DEG)):
            raise Rejection("direction_near_border", "the last image looks too far up or down")
        camera = Place(last.image.position, strip.drift_m(strip.plain_shots(one), [last]))
        centres_xyz = np.array([place.centre_xyz, strip.tour.walk.deepest_centre_m(one)])
        turns_deg = [directions.turn_deg(ahead, at, up) for at in centres_xyz - camera.centre_xyz]
        error_deg = directions.bearing_error_deg(camera, place, up)
        answer, angle = directions.sure_direction(turns_deg, error_deg, f"the {one.name}")
        explanation = f"from the last image's line of sight, the {one.name} is {angle}"
        label, plan = strip.label(answer, explanation, [one])
        plan.add_angle(camera.centre_xyz, camera.centre_xyz + ahead, place.centre_xyz, angle)
        return label
