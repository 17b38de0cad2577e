"""Poses written in other conventions, and depth in other units than the poses."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from groundqa.geometry.transforms import invert, turn_deg
from groundqa.sources.conventions import PoseConvention
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import summarise
from tests.support import planted
from tests.support.planted import WRITTEN_AS, Walk, ray_cast_shots, with_poses

pytestmark = pytest.mark.slow


@pytest.fixture
def shots():
    return ray_cast_shots(Walk(0))


@pytest.fixture
def open_tum(tmp_path):
    def open_tum(shots, units_per_m=5000, **options):
        folder = planted.write_tum(tmp_path / str(len([*tmp_path.iterdir()])), shots, units_per_m)
        return open_source(folder, RecordingOptions(**options))

    return open_tum


def assert_moves_as(source, shots):
    motion = invert(source.pose(0)) @ source.load(len(shots) - 1).world_from_camera
    error = invert(motion) @ invert(shots[0].pose) @ shots[-1].pose
    assert turn_deg(error) < 0.1
    assert np.linalg.norm(error[:3, 3]) < 0.01


def median_depth_m(source):
    return np.median(source.load(1).cloud.points_xyz[:, 2])


@given(st.sampled_from(list(WRITTEN_AS)), st.lists(st.floats(-90, 90), min_size=6, max_size=6))
def test_a_convention_undoes_how_its_tool_writes_a_pose(name, numbers):
    pose = planted.turned("xyz", *numbers[:3])
    pose[:3, 3] = numbers[3:]
    convention = PoseConvention.named(name)
    assert convention.name == name
    assert np.allclose(convention.world_from_camera(WRITTEN_AS[name](pose)), pose, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sensor", ["depth", "lidar"])
def test_right_poses_raise_no_alarm(open_bag, seed, sensor):
    assert open_bag(planted.bag_events(ray_cast_shots(Walk(seed)), sensor)).warnings == []


@pytest.mark.parametrize("name", WRITTEN_AS)
def test_the_one_convention_that_makes_clouds_meet_is_used_and_named(open_tum, shots, name):
    source = open_tum(with_poses(shots, WRITTEN_AS[name]))
    [warning] = source.warnings
    assert warning.endswith(f"--pose-convention {name}")
    assert summarise(source.path, RecordingOptions()).problems == [warning]
    assert_moves_as(source, shots)
    assert np.allclose(source.load(2).up, shots[2].pose[2, :3], atol=1e-4)


@pytest.mark.parametrize("sensor", ["depth", "lidar"])
def test_a_transform_that_is_published_inverted_is_corrected_in_a_bag(open_bag, shots, sensor):
    source = open_bag(planted.bag_events(with_poses(shots, invert), sensor))
    assert "the poses are inverted" in source.warnings[0]
    assert_moves_as(source, shots)


def test_a_stated_convention_is_used_in_silence_and_never_replaced(open_tum, shots):
    written = with_poses(shots, WRITTEN_AS["opengl"])
    stated = open_tum(written, pose_convention=" OpenGL")
    assert stated.warnings == []
    assert_moves_as(stated, shots)
    assert_moves_as(open_tum(written, pose_convention="opengl", check_placement=False), shots)
    mistaken = open_tum(written, pose_convention="unity")
    assert "do not meet when moved by their poses as unity" in mistaken.warnings[0]
    assert (mistaken.pose(1), mistaken.load(1).world_from_camera) == (None, None)


def test_an_unknown_convention_is_refused_with_the_known_ones():
    with pytest.raises(ValidationError, match="opencv, opengl, ros, ned, unity, followed by"):
        RecordingOptions(pose_convention="arkit")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pose: pose @ planted.turned("xz", 70, 130), "in any known convention"),
        (lambda pose: np.eye(4), "the poses never change"),
    ],
)
def test_poses_that_nothing_explains_are_withheld_and_ranges_kept(open_tum, shots, change, cause):
    source = open_tum(with_poses(shots, change))
    [warning] = source.warnings
    frame = source.load(1)
    assert cause in warning
    assert (source.pose(1), frame.world_from_camera, frame.up) == (None, None, None)
    assert frame.cloud


def test_poses_on_another_clock_are_withheld(open_tum):
    shots = ray_cast_shots(Walk(0), 8)
    source = open_tum([replace(s, pose=later.pose) for s, later in pairwise(shots)])
    assert "with the poses of 0.5 s earlier: their clocks differ" in source.warnings[0]
    assert source.pose(1) is None


@pytest.mark.parametrize("units_per_m", [256, 1000, 4000, 6553.5])
def test_a_known_unit_of_depth_is_found_from_the_poses(open_tum, shots, units_per_m):
    source = open_tum(shots, units_per_m)
    assert f"agree at {units_per_m:,g}, so depth is read with --depth-scale" in source.warnings[0]
    assert median_depth_m(source) == pytest.approx(np.median(shots[1].depth_m), rel=0.02)
    assert f"depth is read at {units_per_m:,g} units" in " ".join(source.describe().notes)


def test_a_unit_and_a_convention_are_found_together(open_tum, shots):
    source = open_tum(with_poses(shots, WRITTEN_AS["opengl"]), 1000)
    assert_moves_as(source, shots)
    assert median_depth_m(source) == pytest.approx(np.median(shots[1].depth_m), rel=0.02)


def test_an_unknown_scale_costs_the_ranges_until_the_unit_of_depth_is_given(open_tum, shots):
    monocular = with_poses(shots, planted.scaled(2.2))
    frame = open_tum(monocular).load(1)
    assert "depth and poses disagree in scale" in frame.no_cloud_reason
    assert "--depth-scale" in frame.no_cloud_reason
    assert (frame.cloud, frame.world_from_camera) == (None, None)
    frame = open_tum(monocular, depth_scale=0.0002).load(1)
    assert (bool(frame.cloud), frame.world_from_camera) == (True, None)


def test_a_few_steps_among_turns_on_the_spot_show_the_unit(open_tum):
    start = Walk(0).room_at(0)
    stands = [(yaw_deg, 0) for yaw_deg in range(-40, 41, 16)] + [(40, 0.6), (40, 1.2)]
    rooms = [
        replace(start, yaw_deg=yaw_deg, position_xy=(2 - ahead_m / 2, ahead_m))
        for yaw_deg, ahead_m in stands
    ]
    assert open_tum([*map(planted.shot_of, rooms)], 1000).conventions.depth_unit_m == 0.001


def test_a_little_wheel_slip_is_no_fault(open_tum, shots):
    assert open_tum(with_poses(shots, planted.scaled(1.06))).warnings == []


def test_corrected_frames_never_mix_with_uncorrected_ones(open_tum, shots):
    inverted = with_poses(shots, invert)
    assert open_tum(inverted).fingerprint != open_tum(inverted, check_placement=False).fingerprint
    assert open_tum(shots).fingerprint == open_tum(shots, check_placement=False).fingerprint


def test_the_verdict_does_not_depend_on_what_was_loaded_before(open_tum, shots):
    first, second = (open_tum(with_poses(shots, invert), 4000) for _ in range(2))
    last = [second.load(index) for index in (4, 0, 5)][-1]
    assert (first.fingerprint, first.warnings) == (second.fingerprint, second.warnings)
    assert np.array_equal(first.load(5).cloud.points_xyz, last.cloud.points_xyz)
