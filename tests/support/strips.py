"""A walk whose cases show up to eight images, with marks on each and a view from above."""

from unittest.mock import patch

import numpy as np

from groundqa.geometry.boxes import Box
from groundqa.questions import marks
from groundqa.questions.families.camera_travel import CameraTravel
from groundqa.questions.family import COUNT, Label
from groundqa.questions.plan_view import PlanView
from tests.support.datasets import generate_scripted
from tests.support.walks import NAMES, record_walk, walk


def _count_over_every_earlier_frame(family, context):
    frame = context.scene.frame
    shown = range(max(frame.index - 7, 0), frame.index + 1)
    plan = PlanView(up=(0, 0, 1))
    for index in shown:
        plan.add_camera(index, context.source.pose(index), frame.camera)
    here = frame.world_from_camera[:3, 3]
    plan.add_footprint("<sofa>", here + np.array([[2, 0, 0], [3, 0, 0], [3, 2, 0], [2, 2, 1]]))
    ahead, aside = here + 2 * np.eye(3)[:2]
    plan.add_line(here, ahead, "2.00 m")
    plan.add_angle(here, ahead, aside, "90° left")
    drawn = [marks.box(Box(20, 40, 90, 110), f"seen in {index}").on(index) for index in shown]
    return Label(float(len(shown)), "it was counted", drawn, earlier=shown[:-1], plan=plan)


def generate_strips(folder, output, **fields):
    """Frame N's one case shows the frames up to N, and its answer is how many those are."""
    perception = record_walk(folder, walk(9))
    with patch.multiple(CameraTravel, answer=_count_over_every_earlier_frame, unit=COUNT):
        families = ["camera_travel"]
        generate_scripted(
            folder, output, perception, objects=list(NAMES), families=families, **fields
        )
    return output
