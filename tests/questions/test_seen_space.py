"""Families that borrow from a frame's neighbours in the map, on ray-cast walks."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from scipy.spatial.transform import Rotation

from groundqa.dataset.records import read_ground_truth
from groundqa.mapping.objects import RecordingMap, Waypoint
from groundqa.observation.observe import observe
from groundqa.questions.answering import answer_questions
from groundqa.questions.authors.vocabulary import vocabulary_questions
from groundqa.questions.family import Context
from groundqa.questions.measuring.seen_space import SeenSpace, scan_loader
from groundqa.questions.registry import families
from groundqa.questions.scene import Scene
from tests.support.datasets import generate_scripted, public_files
from tests.support.rooms import Block, Room, is_close
from tests.support.walks import GATES, Seen, record_walk

SOFA = Block("sofa", (0, 3.4), (1.6, 0.8, 0.8))


def path_at(times_s):
    path = [Waypoint(frame_index=i, position_m=(0, 0, 0), time_s=s) for i, s in enumerate(times_s)]
    return RecordingMap(path=path)


class Walk:
    """A recording. Each of `errors` is a frame's shift in metres and its turn in degrees."""

    def __init__(self, rooms, errors=None, period_s=0.5, sensor="depth"):
        self.rooms, self.frames = rooms, []
        for index, room in enumerate(rooms):
            frame, error = room.posed_frame(index, period_s, sensor), (errors or {}).get(index)
            if error is not None:
                pose = frame.world_from_camera
                pose[:3, 3] += error[:3]
                pose[:3, :3] = Rotation.from_rotvec(error[3:], True).as_matrix() @ pose[:3, :3]
            self.frames.append(replace(frame, up=room.world_from_camera[2, :3]))
        self.map = path_at(frame.image_ts for frame in self.frames)
        self._scans = scan_loader(lambda: self)

    def load(self, index):
        return self.frames[index]

    def pose(self, index):
        return self.frames[index].world_from_camera

    def ask(self, index, family="clear_path", names=(), with_map=True):
        frame = self.frames[index]
        space = SeenSpace(frame, self.map.neighbours(index), self.pose, self._scans)
        scene = Scene(frame, observe(frame, b"", self.rooms[index], GATES, names), GATES)
        context = Context(scene, [1, 2, 4], names, space=space if with_map else None)
        return answer_questions(vocabulary_questions([families()[family]], context), context)

    def true_path_m(self, index):
        room = self.rooms[index]
        met = []
        for block in [*room.blocks, Block("wall", (0, room.far_wall_m + 1), (20, 2, 3))]:
            shape = shapely.affinity.translate(block.footprint, *np.negative(room.position_xy))
            shape = shapely.affinity.rotate(shape, -room.yaw_deg, (0, 0))
            part = shape & shapely.box(-0.3, 0, 0.3, 20)
            met += [part.bounds[1]] if block.bottom_m < 0.5 and not part.is_empty else []
        return min(met)


def towards_sofa(others=lambda index: [], **framing):
    """Six steps up to the origin, with a camera that sees no floor in its first 1.7 m."""
    places = [(0, 0.45 * (index - 5)) for index in range(6)]
    rooms = [Seen([SOFA, *others(i)], 1.3, 10, position_xy=xy) for i, xy in enumerate(places)]
    return Walk(rooms, **framing)


def test_earlier_frames_show_the_floor_at_the_cameras_feet():
    walk = towards_sofa()
    (alone,), (label,) = walk.ask(5, with_map=False), walk.ask(5)
    assert alone.reason == "path_not_observed"
    assert label.answer == pytest.approx(3, abs=0.03)
    assert label.explanation.endswith("other frames show them free")


def crate(x, y, height_m=0.2, bottom_m=0):
    return [Block("crate", (x, y), (0.3, 0.3, height_m), bottom_m=bottom_m)]


@pytest.mark.parametrize(
    "others",
    [
        pytest.param(lambda i: crate(0, 0.8), id="a low crate"),
        pytest.param(lambda i: crate(0, 0.6, 0.05, 0.4), id="a shelf over seen floor"),
        pytest.param(lambda i: crate(0, 0.8) if i == 0 else [], id="a crate that has gone"),
        pytest.param(lambda i: crate(1.5 - 0.3 * i, 0.6), id="a crate that enters unseen"),
    ],
)
def test_what_is_or_was_under_the_view_leaves_no_label(others):
    (record,) = towards_sofa(others).ask(5)
    assert record.status == "rejected"


def test_a_crate_under_the_view_withdraws_a_label_that_one_frame_would_give():
    places = [(0, -1.5), (0, -1), (0, 0)]
    walk = Walk([Seen(crate(0, 0.8), 1.3, 10, position_xy=xy) for xy in places])
    assert walk.ask(2, with_map=False)[0].answer == pytest.approx(6, abs=0.1)
    assert walk.ask(2)[0].status == "rejected"


def test_something_that_moves_beside_the_blind_zone_withdraws_it_too():
    places = [(0, -1.5), (0, -1), (0, 0)]
    rooms = [
        Seen(crate(1.1 - 0.4 * i, 0.8), 1.3, 10, position_xy=xy) for i, xy in enumerate(places)
    ]
    assert "moved" in Walk(rooms).ask(2)[0].explanation


@pytest.mark.parametrize("error", [(0.4, 0, 0, 0, 0, 0), (0, 0, 0.12, 0, 0, 0), (0, 0, 0, 0, 0, 6)])
def test_a_jump_in_pose_lends_no_free_floor(error):
    assert towards_sofa(errors={5: error}).ask(5)[0].status == "rejected"


def test_a_blind_zone_that_was_seen_only_in_part_is_not_free():
    rooms = [Seen([SOFA], 1.3, 10, position_xy=(0, ahead_m)) for ahead_m in (-1.2, -0.6, 0)]
    assert Walk(rooms).ask(2)[0].reason == "path_not_observed"


def test_frames_from_long_before_lend_nothing():
    assert towards_sofa(period_s=30).ask(5)[0].reason == "path_not_observed"


def test_neighbours_are_few_at_any_frame_rate_and_the_nearest_come_first():
    recording_map = path_at(np.arange(9000) / 30)
    neighbours = recording_map.neighbours(4501)
    assert neighbours[:3] == [4500, 4515, 4485]
    assert len(neighbours) == 80
    assert path_at(np.arange(6000) / 30).neighbours(4501) == neighbours
    assert path_at([0]).neighbours(0) == RecordingMap().neighbours(0) == []


def test_a_frame_that_sees_no_floor_borrows_it_for_a_height():
    fridge = Block("fridge", (0, 2), (0.7, 0.7, 1.4))
    rooms = [Seen([fridge], 1.5, pitch_deg, far_wall_m=3) for pitch_deg in (25, 18, -5)]
    walk = Walk(rooms)
    assert walk.ask(2, "object_height", ["fridge"], with_map=False)[0].reason == "no_floor"
    assert walk.ask(2, "object_height", ["fridge"])[0].answer == pytest.approx(1.4, abs=0.04)
    rooms[0] = replace(rooms[0], pose_error_m=(0, 0, 0.3))
    assert Walk(rooms).ask(2, "object_height", ["fridge"])[0].reason == "no_floor"


@pytest.mark.slow
def test_an_extension_asks_again_and_ends_as_one_run_does(tmp_path):
    recording = tmp_path / "walk"
    perception = record_walk(recording, towards_sofa().rooms)

    def paths_m(name, **fields):
        generate_scripted(recording, tmp_path / name, perception, families=["clear_path"], **fields)
        return [one.answer for one in read_ground_truth(tmp_path / name, 5).answered]

    assert paths_m("extended", start_index=5) == paths_m("no map", map=False) == []
    assert paths_m("extended", stop_index=5) == paths_m("whole") == [pytest.approx(3, abs=0.03)]
    assert public_files(tmp_path / "extended") == public_files(tmp_path / "whole")


def circling(blocks, height_m=1.2, errors=None):
    """Frame 0 is at the origin. The others go round a spot 3.5 m ahead of it, and face that."""
    angles_deg = np.array([0, 25, -25, 50, -50, 75, -75])
    places = 3.5 * np.transpose(
        [np.sin(np.radians(angles_deg)), 1 - np.cos(np.radians(angles_deg))]
    )
    rooms = [
        Seen(blocks(index), height_m, 15, yaw_deg=yaw_deg, position_xy=tuple(xy))
        for index, (yaw_deg, xy) in enumerate(zip(angles_deg, places, strict=True))
    ]
    return Walk(rooms, errors)


@pytest.mark.slow
def test_other_sides_show_where_an_object_ends_unless_it_moves():
    room = Room.furnished(11)

    def gap(walk, **how):
        [record] = walk.ask(0, "object_gap", ["chair", "crate"], **how)
        return record

    walk = circling(lambda index: room.blocks)
    assert gap(walk, with_map=False).reason == "spread_too_wide"
    assert is_close((label := gap(walk)).answer, walk.rooms[0].true_value(label))
    emptied = circling(lambda index: room.parts("dresser") if index else room.blocks)
    assert gap(emptied).reason == "spread_too_wide"


def seeded_walk(seed, sensor="depth"):
    """Eight steps among low crates and one that moves, with poses that drift and sometimes jump."""
    generator = np.random.default_rng(seed)
    draw = generator.uniform
    blocks = [Block("sofa", (draw(-0.4, 0.4), draw(2.6, 4)), (1.6, 0.8, 0.8), draw(-15, 15))]
    blocks += [crate(draw(-2.5, 2.5), draw(-0.5, 2.5), draw(0.15, 0.6))[0] for _ in range(2)]
    start, velocity = draw((-2.5, -1), (2.5, 3)), draw(-0.3, 0.3, 2)
    height_m, pitch_deg = draw(1, 1.6), draw(8, 18)
    rooms = [
        Seen(
            [*blocks, *crate(*(start + velocity * index), 0.4)],
            height_m,
            pitch_deg,
            yaw_deg=draw(-6, 6),
            position_xy=(draw(-0.05, 0.05), 0.4 * index - 2.2),
        )
        for index in range(8)
    ]
    steps = generator.normal(0, (0.015, 0.015, 0.005, 0.1, 0.1, 0.3), (8, 6))
    steps[generator.integers(8)] *= generator.choice([1, 10])
    return Walk(rooms, dict(enumerate(steps.cumsum(axis=0))), sensor=sensor)


@pytest.mark.slow
def test_seeded_walks_gain_paths_and_none_is_wrong():
    gained = 0
    for walk in map(seeded_walk, range(6)):
        for index in (5, 7):
            if answer_m := walk.ask(index)[0].answer:
                assert is_close(answer_m, walk.true_path_m(index))
                gained += not walk.ask(index, with_map=False)[0].answer
    assert gained >= 2
