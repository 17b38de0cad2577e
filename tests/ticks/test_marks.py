import pytest

from groundqa.ticks.marks import find_marks
from groundqa.ticks.records import parse_tick
from tests.support.tick_logs import count, go_to, record, reference


def marked(kind, changes, question_type="numerical"):
    ticks = [parse_tick(record(index, **change)) for index, change in enumerate(changes)]
    marks = find_marks(ticks, question_type)
    return [index for index, own in enumerate(marks) if kind in {mark.kind for mark in own}]


@pytest.mark.parametrize(
    ("outputs", "expected"),
    [
        ([count(3), count(3, "other words"), count(4), count(4)], [2]),
        ([count(3), go_to(1, 1), None, count(3)], []),
        ([go_to(1, 1), count(3), go_to(5, 5), count(2)], [3]),
        ([reference("cup", 0, 0), reference("cup", 0.1, 0), reference("mug", 0.1, 0)], [2]),
        ([reference("cup", 0.2 * step, 0) for step in range(5)], [3]),
    ],
)
def test_answer_changes(outputs, expected):
    assert marked("answer", [{"output": output} for output in outputs]) == expected


def test_a_path_is_the_answer_to_an_instruction():
    changes = [{"output": go_to(1, 1)}, {"output": go_to(4, 1)}]
    assert marked("answer", changes, "instruction_following") == [1]


@pytest.mark.parametrize(
    ("goals_x", "expected"),
    [
        ([0, 3, 0.2, 3], [2, 3]),
        ([0, 2, 4, 0, 0], [3]),
        ([0, 0, 0, 3, 3, 6], []),
        ([0, 0.6, 0, 0.6, 0], []),
        ([0.3 * step for step in range(20)], []),
    ],
)
def test_a_return_to_an_abandoned_goal_is_a_loop(goals_x, expected):
    assert marked("loop", [{"output": go_to(x, 0)} for x in goals_x]) == expected


@pytest.mark.parametrize(("step_m", "expected"), [(0.01, [5, 6]), (0.2, [])])
def test_repeating_a_goal_is_a_loop_only_if_the_robot_goes_nowhere(step_m, expected):
    poses = [{"position": {"x": index * step_m, "y": 0, "z": 0}} for index in range(7)]
    assert marked("loop", [{"output": go_to(9, 0), "pose": pose} for pose in poses]) == expected


def test_prompts_errors_and_stale_sensors():
    assert marked("prompt", [{}, {}, {"user_text": "new"}, {}, {"system_prompt": "x"}]) == [2, 3, 4]
    assert marked("error", [{}, {"error": "TimeoutError"}]) == [1]
    stamps = [{"image": 99.9}, {"image": 99.0}, {"image": 0}]
    assert marked("stale", [{"stamps": stamp} for stamp in stamps]) == [1]
