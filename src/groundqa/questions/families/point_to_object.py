"""A point on an object. Any point in its mask is right."""

from groundqa.questions.checks import point_in, the_only
from groundqa.questions.family import Context, Label, ObjectFamily


class PointToObject(ObjectFamily):
    name = "point_to_object"
    ability = "pointing"
    has_twins = True
    template = "Point to the {name}."
    id_word = "point"
    answer_type = "point"
    needs = "masks"

    def answer(self, context: Context) -> Label:
        _, mask = the_only(context.scene, self.object_query)
        explanation = f"the {self.object_query}'s mask covers {mask.mean():.1%} of the image"
        return point_in(context, mask, explanation)
