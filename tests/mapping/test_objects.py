"""From a walk's sightings to its objects, and from those to each frame's labels."""

from dataclasses import replace

import numpy as np
import pytest

from groundqa.mapping.objects import RecordingMap
from tests.support.rooms import Block
from tests.support.walks import WEAK, Mapped, furniture, walk

FURNITURE = [("chair", "sure"), ("chair", "sure"), ("sofa", "sure")]


@pytest.mark.parametrize("sensor", ["depth", "lidar", "voxels"])
def test_each_object_is_found_once_where_it_stands(sensor):
    mapped = Mapped(walk(), sensor=sensor)
    assert mapped.states() == FURNITURE
    for block in furniture():
        [one] = [
            o
            for o in mapped.map.objects
            if np.hypot(*np.subtract(o.centre_m[:2], block.centre_xy)) < 0.3
        ]
        assert (one.name, one.frames, one.moves) == (block.name.split()[0], [*range(6)], False)
    assert (
        RecordingMap.model_validate_json(mapped.map.model_dump_json()).objects == mapped.map.objects
    )


def test_a_weak_box_on_a_sure_object_gives_labels():
    mapped = Mapped(walk(scores=lambda index: {"sofa": WEAK} if index in (0, 3) else {}))
    for index in (0, 3):
        assert ("camera_range", "sofa") not in mapped.labels(index, with_map=False)
        assert mapped.labels(index)["presence", "sofa"] == "yes"
        assert ("camera_range", "sofa") in mapped.labels(index)


def test_an_object_that_the_detector_missed_blocks_what_it_would_change():
    missed = {"sofa": 0, "chair left": 0}
    mapped = Mapped(walk(scores=lambda index: missed if index == 2 else {}))
    alone, with_map = mapped.labels(2, with_map=False), mapped.labels(2)
    assert ("horizontal_direction", "chair") in alone
    assert not {("horizontal_direction", "chair"), ("presence", "sofa")} & with_map.keys()


def test_one_sure_box_among_many_clear_views_gives_no_label():
    mapped = Mapped(walk(called=lambda index: {"sofa": "table"} if index == 2 else {}))
    assert mapped.labels(2, with_map=False)["presence", "table"] == "yes"
    assert ("presence", "table") not in mapped.labels(2)
    assert mapped.states() == [*FURNITURE, ("table", "ruled_out")]


def test_an_object_that_is_never_sure_goes_on_blocking_labels():
    mapped = Mapped(walk(scores=lambda _: {"chair left": WEAK}))
    assert mapped.states() == [("chair", "doubtful"), ("chair", "sure"), ("sofa", "sure")]
    assert all(("horizontal_direction", "chair") not in mapped.labels(index) for index in range(6))


def test_one_frame_has_the_labels_that_it_has_with_no_map():
    mapped = Mapped(walk(1, scores=lambda _: {"chair left": WEAK}))
    assert mapped.labels(0) == mapped.labels(0, with_map=False) != {}


@pytest.mark.parametrize("step_m", [0.12, 0.3, 0.7])
def test_a_thing_that_moves_is_one_object_of_its_own_size(step_m):
    def blocks(index):
        return [*furniture(), Block("person", (step_m * (index - 2.5), 2.9), (0.4, 0.3, 1.7))]

    mapped = Mapped(walk(blocks=blocks))
    [person] = [one for one in mapped.map.objects if one.name == "person"]
    assert (person.moves, person.state, person.frames) == (True, "sure", [*range(6)])
    assert max(person.size_m[:2]) < 0.5
    assert not any(one.moves for one in mapped.map.objects if one is not person)


@pytest.mark.parametrize("drift_m", [0.1, 0.4, 0.8])
def test_a_second_visit_with_drift_does_not_double_the_furniture(drift_m):
    first = walk(4)
    away = [
        replace(first[0], yaw_deg=180, position_xy=(3.5 * (-1) ** step, -3)) for step in range(3)
    ]
    again = [replace(room, pose_error_m=(drift_m, drift_m / 2, 0)) for room in first]
    sure = [state for state in Mapped([*first, *away, *again]).states() if state[1] == "sure"]
    assert sure == FURNITURE


@pytest.mark.parametrize("jump_m", [0.7, 1.5])
def test_a_jump_in_the_poses_does_not_double_the_furniture(jump_m):
    rooms = walk(8, pose_error_m=lambda index: (jump_m * (index >= 4), 0, 0))
    assert [state for state in Mapped(rooms).states() if state[1] == "sure"] == FURNITURE


def test_objects_keep_their_ids_when_the_walk_is_extended_at_either_end():
    rooms = walk(6, scores=lambda index: {"chair left": 0} if 2 <= index < 4 else {})
    blind = [
        replace(room, scores=dict.fromkeys(("chair left", "chair right", "sofa"), 0))
        for room in rooms
    ]
    earlier = Mapped([*blind[:2], *rooms[2:4]]).map
    later = Mapped(rooms, earlier).map
    assert [(one.id, one.name) for one in later.objects] == [
        *((one.id, one.name) for one in earlier.objects),
        (3, "chair"),
    ]
    for old, new in zip(earlier.objects, later.objects, strict=False):
        assert new.centre_m == pytest.approx(old.centre_m, abs=0.15)
