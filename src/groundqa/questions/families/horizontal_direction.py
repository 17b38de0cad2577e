"""Which third of the image holds the centre of the only box."""

from collections.abc import Sequence

from groundqa.questions import marks
from groundqa.questions.checks import only_sure, possible_sides
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.wording import DIMOS, LEFT_RIGHT, SIDES


class HorizontalDirection(ObjectFamily):
    name = "horizontal_direction"
    ability = "direction"
    has_twins = True
    template = "Where is the {name} in the image?"
    other_wordings = (DIMOS + "Where is the ", "Which horizontal region contains ")
    id_word = "direction"
    reasons = {"on_side_border": "The box sits on a border between left, center and right."}

    def choices(self, context: Context) -> Sequence[str]:
        return SIDES

    def answer(self, context: Context) -> Label:
        scene, name = context.scene, self.object_query
        box = only_sure(scene, name).box_xyxy
        offset = box.centre[0] / scene.frame.camera.width - 0.5
        side = LEFT_RIGHT[offset > 0]
        explanation = f"the box is centred {abs(offset):.0%} of the width {side} of the middle"
        sides = possible_sides(scene, box)
        if len(sides) > 1:
            raise Rejection("on_side_border", explanation)
        if any(possible_sides(scene, other.box_xyxy) != sides for other in scene.seen(name)):
            raise Rejection("doubtful_instance", f"another {name} may lie on another side")
        return Label(sides.pop(), explanation, [marks.thirds(scene.frame.camera)])
