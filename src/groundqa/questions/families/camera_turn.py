"""Which way the camera turned since an earlier frame, from its poses."""

from collections.abc import Sequence

import numpy as np

from groundqa.questions.checks import an_earlier_view, whose_poses
from groundqa.questions.family import Context, FrameFamily, Label
from groundqa.questions.measuring.motion import Motion
from groundqa.questions.wording import LEFT_RIGHT

MIN_TURN_DEG, MAX_TURN_DEG = 15, 90
_IMAGE_UP = np.array([0.0, -1.0, 0.0])


class CameraTurn(FrameFamily):
    name = "camera_turn"
    ability = "motion"
    needs = "poses"
    revision = 1
    has_twins = True
    template = "Which way did the camera turn between the two images?"

    def choices(self, context: Context) -> Sequence[str]:
        return LEFT_RIGHT

    def answer(self, context: Context) -> Label:
        known_up = context.scene.frame.up

        def turns_deg(motion: Motion) -> list[float]:
            """A tilted camera turns by another angle about each axis that could be called up."""
            earlier_up = _IMAGE_UP @ motion.earlier_from_camera[:3, :3]
            ups = (_IMAGE_UP, earlier_up) if known_up is None else (known_up, _IMAGE_UP, earlier_up)
            return [motion.turn_deg(up) for up in ups]

        def is_clear(motion: Motion) -> bool:
            low, *_, high = sorted(np.array(turns := turns_deg(motion)) * np.sign(turns[0]))
            return bool(low >= MIN_TURN_DEG and high <= MAX_TURN_DEG)

        motion, earlier = an_earlier_view(context, is_clear, f"turned by {MIN_TURN_DEG} degrees")
        turn_deg = turns_deg(motion)[0]
        side = LEFT_RIGHT[turn_deg < 0]
        explanation = (
            f"{whose_poses(context)} turn {abs(turn_deg):.0f} degrees {side} "
            f"from frame {earlier.index}"
        )
        return Label(side, explanation, earlier=[earlier.index])
