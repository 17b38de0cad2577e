"""Poses that are estimated from a LiDAR's scans."""

import shutil

import numpy as np
import pytest

from benchmarks.odometry import errors, without_oxts
from groundqa.files.images import encode_jpeg
from groundqa.geometry.transforms import Pose, invert
from groundqa.sources import odometry
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.formats.memory2.writer import Row
from groundqa.sources.odometry.tracking import Tracker
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.streams.messages import Transform
from groundqa.sources.summary import summarise
from tests.support import scenes
from tests.support.requirements import public_data

pytestmark = pytest.mark.slow

UNCHECKED = RecordingOptions(check_placement=False)  # the images do not show the street


def street(seed, house_count=14):
    """The low and high corners of the ground, two long walls and some houses before them."""
    random = np.random.default_rng(seed)
    lows = np.column_stack(
        [
            random.uniform(-20, 30, house_count),
            random.choice([-9, 4], house_count),
            np.full(house_count, -2),
        ]
    )
    lows = np.vstack([lows, [[-99, -99, -2.7], [-99, 10, -2], [-99, -11, -2]]])
    sizes = np.vstack(
        [random.uniform(2, 5, (house_count, 3)), [[198, 198, 1], [198, 1, 6], [198, 1, 6]]]
    )
    return lows, lows + sizes


def scan_of(blocks, world_from_lidar):
    azimuth, elevation = np.meshgrid(
        np.linspace(0.01, 6.27, 300), np.radians(np.linspace(-20, 9, 32))
    )
    rays = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], -1).reshape(-1, 3)
    turned = (rays @ world_from_lidar[:3, :3].T)[:, None]
    crossings = np.array([(corners - world_from_lidar[:3, 3]) / turned for corners in blocks])
    enters, leaves = crossings.min(axis=0).max(axis=-1), crossings.max(axis=0).min(axis=-1)
    reach = np.where((enters > 0) & (enters < leaves), enters, np.inf).min(axis=1)
    return (rays * reach[:, None])[reach < 35]


def lidar_pose(ts):
    """At 15 m/s from the very start, and turning."""
    return Pose(15 * ts, ts**2, 0, 0, 0, np.sin(0.1 * ts), np.cos(0.1 * ts)).matrix()


def write_drive(path, streets, images_per_scan=1):
    """One scan of each street, 0.1 s apart, with no poses."""
    start, jpeg = scenes.START_TS, encode_jpeg(scenes.scene_image())
    rows = [Row("camera_info", start, writer.camera_info_message(start, "camera", scenes.LENS))]
    for number, blocks in enumerate(streets):
        ts = start + number / 10
        rows.append(
            Row(
                "lidar",
                ts,
                writer.cloud_message(ts, "lidar", scan_of(blocks, lidar_pose(number / 10))),
            )
        )
        for at in ts + np.arange(images_per_scan) / 10 / images_per_scan:
            rows.append(
                Row(
                    "color_image",
                    at,
                    writer.jpeg_message(at, "camera", jpeg, scenes.WIDTH, scenes.HEIGHT),
                )
            )
            rows.append(
                Row(
                    "tf",
                    at,
                    writer.tf_message([Transform(at, "lidar", "camera", scenes.LIDAR_FROM_CAMERA)]),
                )
            )
    writer.write_memory2(path, rows)
    return path


def poses_of(source):
    return [source.pose(index) for index in range(source.frame_count)]


@pytest.fixture
def placed_scans(monkeypatch):
    """The frame of each scan that ICP is given."""
    indices, place = [], Tracker.place
    monkeypatch.setattr(
        Tracker,
        "place",
        lambda tracker, scan: indices.append(scan.frame_index) or place(tracker, scan),
    )
    return indices


@pytest.mark.parametrize(("images_per_scan", "stretch_frames"), [(1, 200), (3, 7)])
def test_each_image_gets_the_pose_of_its_own_time(
    tmp_path, monkeypatch, images_per_scan, stretch_frames
):
    monkeypatch.setattr(odometry, "STRETCH_FRAMES", stretch_frames)
    path = write_drive(tmp_path / "drive.db", [street(0)] * 7, images_per_scan)
    source = open_source(path, UNCHECKED)
    assert "estimated from the LiDAR's scans" in source.notes[0]
    for index, pose in enumerate(poses_of(source)):
        true = lidar_pose(index / 10 / images_per_scan) @ scenes.LIDAR_FROM_CAMERA.matrix()
        np.testing.assert_allclose(pose[:3, 3], true[:3, 3], atol=0.15)
        np.testing.assert_allclose(pose[:3, :3], true[:3, :3], atol=0.01)
    np.testing.assert_array_equal(source.load(5).world_from_camera, source.pose(5))


def test_poses_are_worked_out_once_as_far_as_needed_and_alike_everywhere(
    tmp_path, monkeypatch, placed_scans
):
    monkeypatch.setattr(odometry, "STRETCH_FRAMES", 4)
    path = write_drive(tmp_path / "drive.db", [street(1)] * 9)
    assert summarise(path, UNCHECKED).problems == []
    assert len(placed_scans) == 4  # two at each of two places
    placed_scans.clear()
    open_source(path, UNCHECKED).pose(2)
    assert placed_scans == [1, 2, 3]

    poses = poses_of(open_source(path, UNCHECKED))
    placed_scans.clear()
    shared = poses_of(open_source(shutil.copy(path, tmp_path / "same_home.db"), UNCHECKED))
    assert placed_scans == []
    monkeypatch.setenv("GROUNDQA_HOME", str(tmp_path / "another_machine"))
    apart = open_source(shutil.copy(path, tmp_path / "other_home.db"), UNCHECKED)
    np.testing.assert_array_equal(poses_of(apart), poses)
    np.testing.assert_array_equal(shared, poses)


@pytest.mark.parametrize(
    "streets",
    [[street(seed) for seed in range(6)], [street(0, house_count=0)] * 6],
    ids=["unrelated streets with the same walls", "a bare corridor"],
)
def test_scans_that_do_not_fix_a_pose_give_none(tmp_path, streets):
    source = open_source(write_drive(tmp_path / "drive.db", streets), UNCHECKED)
    assert (poses_of(source), source.notes) == ([None] * 6, [])


def test_a_scan_that_does_not_belong_costs_only_its_own_pose(tmp_path):
    streets = [street(5), *[street(1)] * 7, street(6), street(1)]
    poses = poses_of(open_source(write_drive(tmp_path / "drive.db", streets), UNCHECKED))
    assert [index for index, pose in enumerate(poses) if pose is None] == [0, 8]
    assert np.linalg.norm((invert(poses[1]) @ poses[9])[:3, 3]) == pytest.approx(12, abs=0.2)


def test_without_the_extra_there_is_advice_and_another_fingerprint(tmp_path, monkeypatch):
    path = write_drive(tmp_path / "drive.db", [street(0)] * 3)
    with_extra = open_source(path, UNCHECKED).fingerprint
    monkeypatch.setattr(odometry, "find_spec", lambda name: None)
    source = open_source(shutil.copy(path, tmp_path / "copy.db"), UNCHECKED)
    assert (source.pose(1), source.fingerprint == with_extra) == (None, False)
    assert "pip install '.[odometry]'" in source.notes[0]


@pytest.mark.parametrize("name", ["labelled/street.db", "labelled/rooms.db", "homes", "kitti"])
def test_unrelated_public_frames_get_no_poses(name):
    source = open_source(public_data(name))
    assert poses_of(source) == [None] * source.frame_count


def test_the_public_drive_moves_steadily_from_its_first_frame():
    places = np.array(poses_of(open_source(public_data("labelled/drive.db"))))[:, :3, 3]
    np.testing.assert_allclose(np.linalg.norm(np.diff(places, axis=0), axis=1), 1.08, atol=0.1)


def test_estimated_poses_agree_with_oxts(tmp_path):
    true = poses_of(open_source(public_data("ride")))[::3]
    estimated = poses_of(open_source(without_oxts(tmp_path / "ride", stride=3)))
    travel_m, place_m, turn_deg = errors(estimated, true, apart=5).T
    assert (place_m < 0.1 * travel_m).all()  # this drive's GPS is itself 5% short
    assert turn_deg.max() < 1
