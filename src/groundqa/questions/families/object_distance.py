"""The range of an object's closest point, as a number."""

from groundqa.questions import marks
from groundqa.questions.checks import number_within, the_solid, whole
from groundqa.questions.family import Context, Label, ObjectFamily


class ObjectDistance(ObjectFamily):
    name = "object_distance"
    ability = "distance"
    template = "How far is the closest point of the {name} from the camera, in meters?"
    answer_type = "number"
    needs = "cloud"
    revision = 1

    def answer(self, context: Context) -> Label:
        what = f"the {self.object_query}'s closest point"
        closest = whole(the_solid(context, self.object_query).closest(), what)
        range_m, explanation = number_within(closest.span, f"{what} is at")
        spot = marks.spot(context.scene.frame.camera, closest.at_xyz, f"{range_m:g} m")
        return Label(range_m, explanation, [spot])
