"""Numbers and points, in ray-cast rooms whose truth is known."""

import cv2
import numpy as np
import pytest
import shapely

from groundqa.questions.registry import rejection_reasons
from groundqa.spec import Robot
from tests.support.rooms import CAMERA, SENSORS, Block, Room, is_close

NUMBERS = ("object_distance", "object_height", "object_gap", "clear_path")
CRATE = Block("crate", (-0.9, 3), (0.6, 0.6, 0.4))
FRIDGE = Block("fridge", (1.0, 3), (0.6, 0.6, 1.2))


def outcome(room, family, name=None, **settings):
    records = room.ask(family, **settings)
    [record] = [one for one in records if name is None or one.objects[0] == name]
    assert record.answer or record.reason in rejection_reasons()
    return record.answer or record.reason


def target_of(record):
    return cv2.imdecode(np.frombuffer(record.mask_png, np.uint8), cv2.IMREAD_GRAYSCALE) > 0


@pytest.mark.parametrize("sensor", SENSORS)
def test_every_published_number_is_right(sensor):
    rooms = [Room.seeded(seed) for seed in range(6)]
    asked = [(room, record) for room in rooms for record in room.ask(*NUMBERS, sensor=sensor)]
    answered = [(room, record) for room, record in asked if record.answer]
    assert all(is_close(record.answer, room.true_value(record)) for room, record in answered)
    assert {record.family for _, record in answered} == set(NUMBERS)
    assert len(answered) >= len(asked) / 3


@pytest.mark.parametrize("sensor", SENSORS)
def test_every_published_number_is_right_for_furniture(sensor):
    # Chairs and sofas from behind, thin legs, and edges that fall between a scanner's lines.
    rooms = [Room.furnished(seed) for seed in (1002, 1033, 1090, 1189, 1196, 1355, 1370, 9232)]
    asked = [(room, record) for room in rooms for record in room.ask(*NUMBERS, sensor=sensor)]
    answered = [(room, record) for room, record in asked if record.answer]
    assert all(is_close(record.answer, room.true_value(record)) for room, record in answered)
    assert {record.family for _, record in answered} == set(NUMBERS)


@pytest.mark.parametrize(
    ("blocks", "family"),
    [
        ([Block("fridge", (0, 1.6), (0.6, 0.6, 2.2))], "object_height"),
        ([Block("fridge", (1.5, 2.3), (1.2, 0.6, 0.4), 20)], "object_height"),
        ([FRIDGE, Block("", (0.5, 2), (1.2, 0.1, 1.0), bottom_m=0.8)], "object_height"),
        ([FRIDGE, Block("", (0.45, 2), (0.3, 0.1, 1.5))], "object_distance"),
    ],
)
def test_a_part_that_is_cut_off_or_hidden_gives_no_number(blocks, family):
    assert outcome(Room(blocks), family) == "cut_off_or_hidden"


def test_a_lidar_that_misses_the_top_gives_no_height():
    room = Room([Block("fridge", (0, 3), (0.6, 0.6, 1.7))], pitch_deg=0)
    assert outcome(room, "object_height") == pytest.approx(1.7, abs=0.05)
    assert outcome(room, "object_height", sensor="lidar") == "top_not_reached"


@pytest.mark.parametrize("name", ["bed", "double bed"])
def test_a_bed_has_no_height_since_its_mask_may_leave_out_the_headboard(name):
    assert (
        outcome(Room([Block(name, (0, 3), (1.4, 2, 0.5))], 1.2, 15), "object_height") == "two_tops"
    )


def test_what_a_lidar_sees_over_an_object_is_not_its_top():
    dresser, behind = (0.6, 0.9, 0.845), (0.8, 0.9, 1.3)
    blocks = [Block("dresser", (0.9, 2.4), dresser, 2), Block("", (1.53, 3.54), behind, 45)]
    room = Room(blocks, 0.467, 4.8, far_wall_m=5)
    assert outcome(room, "object_height", sensor="lidar") == pytest.approx(0.845, abs=0.05)


def test_floor_that_a_lidar_sees_over_an_object_does_not_narrow_a_gap():
    room = Room.seeded(197)
    gaps = [record for record in room.ask("object_gap", sensor="lidar") if record.answer]
    assert len(gaps) > 1
    assert all(is_close(record.answer, room.true_value(record)) for record in gaps)


@pytest.mark.parametrize(("seed", "sensor"), [(4190, "depth"), (4034, "lidar"), (4181, "voxels")])
def test_a_top_that_is_seen_at_a_low_angle_does_not_widen_a_gap(seed, sensor):
    room = Room.seeded(seed)
    gaps = room.ask("object_gap", sensor=sensor)
    assert "spread_too_wide" in {record.reason for record in gaps}
    assert all(is_close(gap.answer, room.true_value(gap)) for gap in gaps if gap.answer)


@pytest.mark.parametrize("sensor", SENSORS)
def test_a_side_that_is_hidden_behind_a_third_object_gives_no_gap(sensor):
    gaps = Room.seeded(6296).ask("object_gap", sensor=sensor)
    [gap] = [one for one in gaps if one.objects == ["chair", "crate"]]
    assert gap.answer is None


def test_a_seat_may_be_hidden_behind_a_backrest():
    sofa = Block("sofa", (0, 2.5), (1.0, 0.9, 0.8), yaw_deg=180).as_furniture("sofa")
    room = Room([*sofa, Block("fridge", (1.9, 4.6), (0.6, 0.6, 1.2))], 1.2, 15)
    assert outcome(room, "object_gap") == "spread_too_wide"


@pytest.mark.parametrize("sensor", SENSORS)
def test_two_sides_of_a_box_show_how_deep_it_is(sensor):
    dresser = Block("dresser", (-0.5, 2.5), (0.6, 0.6, 1.0), 55)
    fridge = Block("fridge", (0.9, 4.6), (0.6, 0.6, 1.2), 30)
    gap_m = outcome(Room([dresser, fridge]), "object_gap", sensor=sensor)
    assert gap_m == pytest.approx(dresser.gap_m(fridge), rel=0.1)


@pytest.mark.parametrize(
    "blocks",
    [
        [CRATE, Block("", (0.6, 2), (0.7, 0.05, 0.25))],  # a screen that could hide a plinth
        [Block("tree", (-1, 3), (0.3, 0.3, 2.7))],  # its crown could spread above the image
    ],
)
def test_a_box_whose_foot_or_top_is_out_of_view_gives_no_gap(blocks):
    assert outcome(Room([FRIDGE, *blocks]), "object_gap") == "cut_off_or_hidden"


def test_things_on_a_table_have_a_gap_though_no_floor_is_in_view():
    size_m = 0.12, 0.12, 0.15
    things = [Block("cup", (-0.3, 0.7), size_m), Block("tin", (0.3, 0.7), size_m)]
    table = Room(things, 0.6, pitch_deg=45, far_wall_m=1)
    assert outcome(table, "object_height", "cup") == "no_floor"
    assert outcome(table, "object_gap") == pytest.approx(0.48, rel=0.1)


def test_the_families_that_need_a_floor_say_so():
    room = Room([Block("fridge", (0, 3), (0.6, 0.6, 2.0))], 1.5, pitch_deg=-12, far_wall_m=4)
    records = room.ask("object_height", "clear_path", "point_to_floor")
    assert {record.reason for record in records} == {"no_floor"}


def test_objects_that_touch_have_no_gap():
    beside = Block("fridge", (-0.2, 3), (0.6, 0.6, 0.4))
    assert outcome(Room([CRATE, beside], 1.2, 15), "object_gap") == "gap_too_small"
    assert outcome(Room([CRATE, FRIDGE]), "object_gap") == pytest.approx(1.3, rel=0.1)


@pytest.mark.parametrize(
    ("obstacle", "robot", "expected"),
    [
        (Block("", (0, 3.2), (0.4, 0.4, 0.25)), Robot(), 3.0),
        (Block("", (0, 3.2), (2.0, 0.4, 0.05)), Robot(), 6.0),  # a rug
        (Block("", (0, 3.2), (2.0, 0.4, 0.2), bottom_m=0.8), Robot(), 6.0),
        (Block("", (0, 4.2), (2.0, 0.4, 0.2), bottom_m=0.8), Robot(height_m=1.2), 4.0),
        (Block("", (0.7, 3.2), (0.4, 0.4, 0.6)), Robot(), 6.0),
        (Block("", (0.7, 3.2), (0.4, 0.4, 0.6)), Robot(width_m=1.3), 3.0),
        (Block("", (0.7, 3.2), (0.4, 0.4, 0.6)), Robot(width_m=1.0), "spread_too_wide"),
    ],
)
def test_the_path_depends_on_the_robot(obstacle, robot, expected):
    room = Room([obstacle], 0.6, pitch_deg=0)
    assert outcome(room, "clear_path", robot=robot) == pytest.approx(expected, abs=0.06)


def test_floor_that_gave_no_points_is_not_free(monkeypatch):
    room = Room([])
    frame = room.frame()
    x, y, z = frame.cloud.points_xyz.T
    frame.cloud.points_xyz[(np.abs(x) < 0.6) & (y > 1.5) & (y < 2.8) & (z < 0.1)] = 0, -1, 1
    monkeypatch.setattr(room, "frame", lambda sensor: frame)
    assert outcome(room, "clear_path") == "path_not_observed"


def test_a_high_camera_says_nothing_of_a_path_that_is_mostly_under_its_view():
    assert outcome(Room([], 1.4, 10, far_wall_m=4), "clear_path") == "path_not_observed"


@pytest.mark.parametrize(
    ("ahead_m", "closest", "largest"),
    [
        (4.5, "crate", "areas_too_close"),
        (3.1, "ranges_too_close", "fridge"),
        (2.0, "fridge", "fridge"),
    ],
)
def test_comparisons_need_a_clear_lead(ahead_m, closest, largest):
    room = Room([CRATE, Block("fridge", (0.7, ahead_m), (0.6, 0.6, 1.2))])
    assert outcome(room, "closest_object") == closest
    assert outcome(room, "largest_in_image") == largest


@pytest.mark.parametrize(("ahead_m", "closest"), [(2, "crate"), (4, "cut_off_or_hidden")])
def test_a_partly_hidden_object_loses_only_to_one_that_is_much_closer(ahead_m, closest):
    fridge, post = Block("fridge", (1.6, 5), (0.6, 0.6, 1.2)), Block("", (0.8, 3), (0.3, 0.1, 1.5))
    room = Room([Block("crate", (-0.5, ahead_m), (0.4, 0.4, 0.4)), fridge, post])
    assert outcome(room, "object_distance", "fridge") == "cut_off_or_hidden"
    assert outcome(room, "closest_object") == closest


def test_a_group_is_asked_in_pairs_and_as_a_whole():
    room = Room([CRATE, FRIDGE, Block("chair", (0, 4), (0.4, 0.4, 0.5))])
    *pairs, group = room.ask("largest_in_image")
    assert len(pairs) == 3
    assert group.question.endswith("of the image: the chair, the crate or the fridge?")
    assert (group.choices, group.answer) == (["chair", "crate", "fridge"], "fridge")


def test_pointing_at_an_object():
    room = Room([CRATE])
    [record] = room.ask("point_to_object")
    assert np.array_equal(target_of(record), room.mask("crate"))
    assert room.mask("crate")[record.answer[::-1]]


def test_free_floor_is_on_its_side_near_the_object_and_empty():
    crate, clutter = Block("crate", (0, 3), (0.6, 0.6, 0.4)), Block("", (0.6, 3), (0.6, 1.4, 0.15))
    room = Room([crate, clutter], 1.2, 20)
    left, right, front = room.ask("point_to_floor")
    assert right.reason == "no_free_floor"
    for record, (axis, edge_m) in ((left, (0, -0.25)), (front, (1, 2.75))):
        rays = CAMERA.unproject(np.argwhere(target_of(record))[:, ::-1], 1)
        rays = rays @ room.world_from_camera[:3, :3].T
        floor_xy = rays[:, :2] * (room.camera_height_m / -rays[:, 2:])
        assert floor_xy[:, axis].max() < edge_m
        assert shapely.distance(crate.footprint, shapely.points(floor_xy)).max() < 0.55
        assert not shapely.contains_xy(clutter.footprint, *floor_xy.T).any()


def test_a_ragged_mask_gives_no_label(monkeypatch):
    room = Room([FRIDGE])
    speckled = room.mask("fridge") & (np.random.default_rng(0).random((240, 320)) > 0.05)
    monkeypatch.setattr(room, "segment_boxes", lambda jpeg, boxes: [speckled])
    assert outcome(room, "point_to_object") == "ragged_mask"
