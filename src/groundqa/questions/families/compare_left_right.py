"""Whether one object lies to the left or the right of another, in metres and in the picture."""

from collections.abc import Sequence

from groundqa.observation.gates import MIN_PAIR_POINTS, MIN_SEPARATION_M
from groundqa.observation.sightings import Sighting
from groundqa.questions.checks import candidates, column_px, measurements
from groundqa.questions.family import Context, Label, PairFamily, Rejection
from groundqa.questions.scene import is_same_object
from groundqa.questions.wording import DIMOS, LEFT_RIGHT


class LeftOrRight(PairFamily):
    name = "compare_left_right"
    ability = "direction"
    has_twins = True
    template = "Is the {name} to the left or right of the {other}?"
    other_wordings = (DIMOS + "Is the .{1,200} left or (to the )?right of ",)
    id_word = "left right"
    needs = "cloud"
    revision = 1
    reasons = {
        "ambiguous_first_relation_object": "The first name has other than exactly one instance.",
        "ambiguous_second_relation_object": "The second name has other than exactly one instance.",
        "insufficient_object_support": "One of the pair has too few points.",
        "ambiguous_horizontal_relation": "The pair is not clearly side by side.",
    }

    def choices(self, context: Context) -> Sequence[str]:
        return LEFT_RIGHT

    def answer(self, context: Context) -> Label:
        firsts, seconds = (candidates(context.scene, name) for name in self.objects)
        first = _the_only(firsts, self.object_query, "ambiguous_first_relation_object")
        second = _the_only(seconds, self.comparison_query, "ambiguous_second_relation_object")
        if is_same_object(first, second):
            raise Rejection("duplicate_object_id", "both names are of one object")
        measured = [m for m in measurements([first, second]) if m.point_count >= MIN_PAIR_POINTS]
        if len(measured) < 2:
            raise Rejection("insufficient_object_support", f"each needs {MIN_PAIR_POINTS} points")

        explanation = " and ".join(
            f"the {name} lies {abs(m.camera_x_m):.2f} m {LEFT_RIGHT[m.camera_x_m > 0]}"
            for name, m in zip(self.objects, measured, strict=True)
        )
        explanation += " of the camera's axis"
        is_right = measured[0].camera_x_m > measured[1].camera_x_m
        leftmost, rightmost = measured[::-1] if is_right else measured
        if rightmost.camera_x_span_m.low - leftmost.camera_x_span_m.high < MIN_SEPARATION_M:
            raise Rejection("ambiguous_horizontal_relation", explanation)
        if context.scene.gates.doubt_vetoes:
            # At different depths, the order in metres can differ from the order in the picture.
            if (first.box_xyxy.centre[0] > second.box_xyxy.centre[0]) != is_right:
                explanation += ", unlike in the image"
                raise Rejection("ambiguous_horizontal_relation", explanation)
            if any((column_px(a) > column_px(b)) != is_right for a in firsts for b in seconds):
                raise Rejection("doubtful_instance", "another instance may lie on the other side")
        return Label(LEFT_RIGHT[is_right], explanation)


def _the_only(instances: list[Sighting], name: str, reason: str) -> Sighting:
    sure = [instance for instance in instances if instance.is_sure]
    if len(sure) != 1:
        raise Rejection(reason, f"{len(sure)} instances of {name}, where one is needed")
    return sure[0]
