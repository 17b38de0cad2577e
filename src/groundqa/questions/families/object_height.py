"""The height of an object's top above the floor, as a number."""

import numpy as np

from groundqa.observation.sightings import Span
from groundqa.observation.vocabulary import TWO_TOPS, everyday_noun
from groundqa.questions import marks
from groundqa.questions.checks import MAX_SPREAD, number_within, the_floor_view, the_solid, whole
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection


class ObjectHeight(ObjectFamily):
    name = "object_height"
    ability = "size"
    template = "How high above the floor is the top of the {name}, in meters?"
    hint = "exactly one is visible, with its top and some floor in view."
    answer_type = "number"
    needs = "cloud"
    uses_seen_space = True
    revision = 2
    reasons = {
        "top_not_reached": "The cloud's points stop short of the object's top.",
        "two_tops": "The top could be either of two parts, such as the bedding or the headboard.",
    }

    def answer(self, context: Context) -> Label:
        if everyday_noun(self.object_query) in TWO_TOPS:
            raise Rejection("two_tops", f"the {self.object_query} has no one part that is its top")
        view, what = the_floor_view(context), f"the {self.object_query}'s top"
        floor = view.floor
        top = whole(the_solid(context, self.object_query).top(floor), what)
        measured_m, outline_m = top.span
        if outline_m - measured_m > MAX_SPREAD * outline_m + 0.02:
            raise Rejection(
                "top_not_reached",
                f"its points reach {measured_m:.2f} m, and its outline about {outline_m:.2f} m",
            )
        error_m = floor.error_m(top.at_xyz) + view.placing_error_m
        span = Span(measured_m - error_m, outline_m + error_m)
        height_m, explanation = number_within(span, f"{what} is at a height of")
        plumb_xyz = np.array([top.at_xyz, top.at_xyz - floor.height_m(top.at_xyz) * floor.up])
        plumb = marks.line(context.scene.frame.camera, plumb_xyz, f"{height_m:g} m")
        return Label(height_m, explanation, [marks.region(view.floor_mask), plumb])
