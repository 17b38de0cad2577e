"""Whether the nearest instance in the left third is closer than the nearest in the right third."""

from collections.abc import Iterable, Sequence
from typing import Self

from groundqa.observation.gates import MIN_SEPARATION_M
from groundqa.observation.sightings import Sighting, Span
from groundqa.questions import checks, marks
from groundqa.questions.family import Context, Label, ObjectFamily, Rejection
from groundqa.questions.scene import Scene
from groundqa.questions.wording import LEFT_RIGHT


class NearestBySide(ObjectFamily):
    name = "compare_nearest_by_side"
    ability = "distance"
    has_twins = True
    template = "Which {name} is closer, the left or right one?"
    other_wordings = (r"Which .{1,200} is closer\W+the left one or the right one",)
    hint = "one is in the left third of the image and one in the right third."
    id_word = "nearest by side"
    needs = "cloud"
    reasons = {
        "missing_grounded_side": "One side has no measured instance.",
        "ambiguous_nearest_by_side": "The two sides' ranges are too close to call.",
    }

    @classmethod
    def propose(cls, context: Context) -> Iterable[Self]:
        width = context.scene.frame.camera.width
        for name, sure in context.present.items():
            if {checks.side_of(i.box_xyxy.centre[0], width) for i in sure} >= set(LEFT_RIGHT):
                yield cls(object_query=name)

    def choices(self, context: Context) -> Sequence[str]:
        return LEFT_RIGHT

    def answer(self, context: Context) -> Label:
        instances = checks.candidates(context.scene, self.object_query)
        checks.nearest_measured(instances, self.object_query)
        left_m, left_text = _nearest_on_side(context.scene, instances, "left")
        right_m, right_text = _nearest_on_side(context.scene, instances, "right")
        explanation = f"{left_text}; {right_text}"
        thirds = [marks.thirds(context.scene.frame.camera)]
        if right_m.low - left_m.high > MIN_SEPARATION_M:
            return Label("left", explanation, thirds)
        if left_m.low - right_m.high > MIN_SEPARATION_M:
            return Label("right", explanation, thirds)
        raise Rejection("ambiguous_nearest_by_side", explanation)


def _nearest_on_side(scene: Scene, instances: list[Sighting], side: str) -> tuple[Span, str]:
    sides = {i: checks.possible_sides(scene, i.box_xyxy, checks.column_px(i)) for i in instances}
    certain = [i for i in instances if i.is_sure and sides[i] == {side}]
    if measured := checks.measurements(certain):
        where = checks.describe(min(measured, key=lambda measurement: measurement.range_m))
    elif beyond_m := [instance.at_least_m for instance in certain if instance.at_least_m]:
        where = f"beyond {min(beyond_m):.2f} m"
    else:
        raise Rejection("missing_grounded_side", f"none is measured clearly on the {side}")
    possible = [instance for instance in instances if side in sides[instance]]
    return checks.nearest_span_m(possible, certain), f"{side}: {where}"
