import numpy as np
import pytest

from groundqa.questions.families.horizontal_direction import HorizontalDirection
from groundqa.questions.family import Label
from groundqa.questions.marks import Mark
from groundqa.questions.mirroring import has_twin, mirrored_label, mirrored_path
from groundqa.questions.plan_view import PlanView


@pytest.mark.parametrize(
    ("path", "mirrored"),
    [
        ("M10 20 30 40Z", "M 90 20 70 40 Z"),
        ("M10 20H30V40H10z", "M 90 20 H 70 V 40 H 90 z"),
        ("M-5 7h8M1.5,2v8l-3-4", "M 105 7 h -8 M 98.5 2 v 8 l 3 -4"),
        ("M10 20A5 6 30 0 1 40 50", "M 90 20 A 5 6 -30 0 0 60 50"),
    ],
)
def test_a_path_is_flipped_about_the_middle(path, mirrored):
    assert mirrored_path(path, 100) == mirrored


def test_a_point_stays_on_its_mask():
    mask = np.zeros((4, 7), bool)
    mask[3, 0] = True
    twin = mirrored_label(Label((0, 3), "", mask=mask), 7)
    assert twin.answer == (6, 3)
    assert np.argwhere(twin.mask).tolist() == [[3, 6]]


def test_words_for_sides_swap_wherever_the_evidence_has_them():
    plan = PlanView(up=(0, 0, 1))
    plan.add_angle((0, 0, 0), (1, 0, 0), (1, 1, 0), "45° left")
    mark = Mark(path="M1 1", caption="right", at=(1, 1), frame_index=3)
    twin = mirrored_label(Label("left", "the upright is left, not right", [mark], plan=plan), 10)
    assert (twin.answer, twin.explanation) == ("right", "the upright is right, not left")
    assert twin.marks == [Mark(path="M 9 1", caption="left", at=(9, 1), frame_index=3)]
    assert twin.plan.angles[0].caption == "45° right"


@pytest.mark.parametrize(
    ("name", "answer", "expected"),
    [("shoe", "left", True), ("shoe", "center", False), ("Left shoe", "left", False)],
)
def test_a_twin_needs_an_answer_that_changes_and_names_that_do_not(name, answer, expected):
    assert has_twin(HorizontalDirection(object_query=name), Label(answer, "")) == expected
