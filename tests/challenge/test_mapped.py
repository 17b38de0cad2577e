"""Judging answers on a map, which has doubtful objects and unseen space."""

import json
from dataclasses import replace

import numpy as np
import pytest

from groundqa.challenge.boxes import OrientedBox
from groundqa.challenge.generation import write_truth
from groundqa.challenge.mapped.building import scene_of_map
from groundqa.challenge.mapped.scene import MappedObject, read_object_list, write_object_list
from groundqa.challenge.mapped.verdicts import judge_on_map
from groundqa.challenge.scene import parse_object_list
from groundqa.errors import InputError
from groundqa.mapping.building import build_map
from groundqa.mapping.objects import RecordingMap, State
from groundqa.ticks.report.pages import write_reports
from groundqa.ticks.report.verdicts import load_reference
from tests.support import tick_logs as logs
from tests.support.planted_answers import (
    CORNERS_XY,
    box_of,
    planted_answers,
    scene_of_tour,
    seeded_tour,
    tour,
)
from tests.support.rooms import Block
from tests.support.walks import Mapped, walk

CHAIRS = "How many chairs are there?"
CLOSEST = "Find the chair closest to the sofa."
SOFA = Block("sofa", (-1, 2.55), (1.6, 0.8, 0.8))
NEAR, MIDDLE, FAR = (
    Block(f"chair {number}", xy, (0.5, 0.5, 0.9))
    for number, xy in enumerate([(-0.6, 1.1), (0.2, -0.9), (1.4, -0.2)])
)
BLOCKS = [SOFA, NEAR, MIDDLE, FAR]


@pytest.fixture(scope="module")
def room():
    """Seen from all four corners."""
    return scene_of_tour(tour(BLOCKS))


def outcomes(scene, question, *answers):
    return [judge_on_map(scene, question, answer).outcome for answer in answers]


def with_object(scene, name, centre_m, **fields):
    one = MappedObject(id=99, name=name, centre_m=centre_m, size_m=(0.5, 0.5, 0.9), **fields)
    return scene.model_copy(update={"objects": [*scene.objects, one]})


def test_nine_chairs_where_there_are_three_is_wrong(room):
    assert outcomes(room, CHAIRS, 2, 3, 4, 9) == ["wrong", "right", "wrong", "wrong"]
    assert outcomes(room, "How many tables are in the room?", 0, 1) == ["right", "wrong"]
    assert outcomes(room, "How many chairs are near the couch?", 1, 3) == ["untold", "wrong"]


def test_a_doubtful_object_leaves_untold_what_it_could_change(room):
    scene = with_object(room, "chair", (0.3, 2.4, 0.45), state=State.doubtful, is_firm=False)
    assert outcomes(scene, CHAIRS, 2, 3, 4, 9) == ["wrong", "untold", "untold", "wrong"]
    assert outcomes(scene, CLOSEST, box_of(NEAR), box_of(FAR)) == ["untold", "wrong"]


def test_unseen_space_leaves_a_higher_count_untold():
    half_seen = scene_of_tour(tour(BLOCKS, CORNERS_XY[:1], [-80, -50, -20]))
    assert outcomes(half_seen, CHAIRS, 0, 3, 9) == ["wrong", "untold", "untold"]


def test_a_doorway_bounds_the_room_but_not_the_scene(room):
    space = room.space
    is_wall = space.is_wall.copy()
    middle = len(is_wall) // 2
    is_wall[middle - 4 : middle + 5, :25] = False
    opened = type(space).of(np.array(space.corner_m), space.is_empty, is_wall)
    scene = type(room)(**dict(room) | {"space": opened})
    assert outcomes(scene, CHAIRS, 9) == ["untold"]
    assert outcomes(scene, "How many chairs are in the room?", 9) == ["wrong"]


def test_the_room_is_the_one_that_the_robot_was_in(room):
    space = room.space
    is_wall = space.is_wall.copy()
    is_wall[round((0.8 - space.corner_m[0]) / 0.1)] = True  # one chair is beyond it
    parted = type(space).of(np.array(space.corner_m), space.is_empty, is_wall)
    scene = type(room)(**dict(room) | {"space": parted})
    west, east = (-2, 0, 1), (3, 0, 1)

    def outcome(count, *path_m):
        return judge_on_map(scene, "How many chairs are in this room?", count, path_m).outcome

    assert [outcome(1, west), outcome(1, east), outcome(1, west, east)] == [
        "wrong",
        "untold",
        "untold",
    ]


def test_a_reference_is_judged_by_the_object_that_its_box_is_on(room):
    in_the_air = OrientedBox((-2, 0.5, 0.6), (0.4, 0.4, 0.4))
    boxes = box_of(NEAR), box_of(FAR), box_of(SOFA), in_the_air
    assert outcomes(room, CLOSEST, *boxes) == ["right", "wrong", "wrong", "wrong"]
    on_the_ceiling = OrientedBox((0, 0, 2.78), (0.3, 0.3, 0.04))
    round_the_room = replace(box_of(SOFA), size=(9, 6, 3))
    assert outcomes(room, "Find the sofa.", on_the_ceiling, round_the_room) == ["untold"] * 2


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("How many pillows are there?", 'did not look for "pillows"'),
        ("How many armchairs are there?", "did not look for"),
        ("How many chairs are near the window?", 'did not look for "window"'),
        ("How many red chairs are there?", 'which objects are "red"'),
        ("How many chairs are behind the sofa?", "not understood"),
        ("How many chairs can you see?", "the robot's view"),
    ],
)
def test_what_the_map_does_not_know_cannot_be_told(room, question, cause):
    verdict = judge_on_map(room, question, 9)
    assert (verdict.outcome, cause in verdict.reason) == ("untold", True)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 7])
def test_no_planted_answer_is_judged_the_other_way(seed):
    scene, truth = seeded_tour(seed)
    judged = {
        (one.outcome, judge_on_map(scene, one.question, one.answer).outcome)
        for one in planted_answers(truth, scene.path_m)
    }
    assert ("wrong", "wrong") in judged
    assert not judged & {("right", "wrong"), ("wrong", "right")}


def test_a_sure_object_that_most_views_missed_bears_no_verdict():
    mapped = Mapped(walk(2))
    one = mapped.map.objects[0]
    missed = one.views[0].model_copy(update={"sighting_id": None, "was_sure": False})

    def is_firm(**changes):
        changed = mapped.map.model_copy(update={"objects": (one.model_copy(update=changes),)})
        return scene_of_map(changed, []).objects[0].is_firm

    views = (*one.views, missed, missed)
    assert (is_firm(), is_firm(views=views), is_firm(moves=True)) == (True, False, False)
    assert is_firm(views=views, is_reviewed=True)


def test_the_list_has_z_up_whichever_axis_the_world_has_up(tmp_path):
    y_down = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    mapped = Mapped(walk(3))
    turned = [
        one.model_copy(update={"world_from_camera": (y_down @ one.world_from_camera).tolist()})
        for one in mapped.observations
    ]
    scene = scene_of_map(build_map(lambda: enumerate(turned), RecordingMap()), turned)
    write_object_list(scene, path := tmp_path / "object_list.txt")
    listed = parse_object_list(path.read_text(), "list").values()
    for item, upright in zip(listed, mapped.map.objects, strict=True):
        assert item.box.center == pytest.approx(upright.centre_m, abs=0.05)
        assert item.box.size == pytest.approx(upright.size_m, abs=0.05)


def test_the_list_keeps_its_doubts_beside_it_and_says_when_they_are_lost(room, tmp_path):
    scene = with_object(room, "chair", (0.3, 2.4, 0.45), state=State.doubtful, is_firm=False)
    (folder := tmp_path / "den").mkdir()
    path = folder / "object_list.txt"
    assert write_object_list(scene, path) == 4
    assert outcomes(load_reference(path)[0], CHAIRS, 3, 9) == ["untold", "wrong"]

    asked = {"numerical": [CHAIRS], "object_reference": ["Find the sofa."]}
    (tmp_path / "q.json").write_text(json.dumps([{"scene": "den", "questions": asked}]))
    written = write_truth(tmp_path / "q.json", tmp_path, tmp_path / "gt.jsonl")
    assert [one.question.text for one in written.flagged] == [CHAIRS]
    assert [one.solution.answer.label for one in written.answered] == ["sofa"]

    path.write_text(path.read_text() + '99 0.3 2.4 0.45 0.5 0.5 0.9 0 "chair"\n')
    assert outcomes(read_object_list(path), CHAIRS, 3, 4) == ["wrong", "right"]

    (doubts := folder / "object_list.doubts.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer format"):
        load_reference(path)
    doubts.unlink()
    alone, [warning] = load_reference(path)
    assert "came without object_list.doubts.json" in warning
    assert outcomes(alone, CHAIRS, 3, 4, 9) == ["wrong", "untold", "untold"]
    written = write_truth(tmp_path / "q.json", tmp_path, tmp_path / "gt.jsonl")
    assert CHAIRS in [one.question.text for one in written.flagged]
    assert "only a map's sure objects" in written.warnings[0]


def test_a_log_of_another_place_or_frame_is_not_judged(room, tmp_path):
    def label(name, xy, scan_xyz):
        pose = {"position": {"x": xy[0], "y": xy[1], "z": 0.7}}
        tick = logs.record(0, question_text=CHAIRS, pose=pose, pointclouds={"registered": "a.npy"})
        folder = logs.write_lines(tmp_path / name / "ticks.jsonl", [tick])
        np.save(folder / "a.npy", scan_xyz)
        return next(write_reports(folder, truth=room)).verdict.label

    wall = np.linspace((-3, 3, 1), (3, 3, 1))
    assert label("same", (0, 0), wall) == "Wrong"
    assert label("far", (40, 0), wall) == "Cannot be told"
    assert label("shifted", (0, 0), wall - (0, 2.6, 0)) == "Cannot be told"
