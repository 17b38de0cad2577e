"""How far the camera moved since an earlier frame, as a number from its poses."""

from groundqa.questions.checks import an_earlier_view, whose_poses
from groundqa.questions.family import Context, FrameFamily, Label

MIN_TRAVEL_M = 0.3


class CameraTravel(FrameFamily):
    name = "camera_travel"
    ability = "motion"
    needs = "poses"
    revision = 1
    template = "How far did the camera move between the two images, in meters?"
    answer_type = "number"

    def answer(self, context: Context) -> Label:
        motion, earlier = an_earlier_view(
            context, lambda motion: motion.travel_m >= MIN_TRAVEL_M, f"{MIN_TRAVEL_M} m away"
        )
        explanation = (
            f"{whose_poses(context)} put it {motion.travel_m:.2f} m from frame {earlier.index}"
        )
        return Label(round(motion.travel_m, 2), explanation, earlier=[earlier.index])
