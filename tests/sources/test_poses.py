"""Where the camera stood in the world, and which way is up."""

import numpy as np
import pytest

from groundqa.errors import InputError
from groundqa.geometry.transforms import Pose, invert
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.registry import open_source
from tests.sources.test_alignment import MOUNT, cloud_at, image_at, info, odometry, robot_at, static
from tests.support import bags, scenes
from tests.support.bags import Event
from tests.support.folders import box_ranges_m, write_tum_folder
from tests.support.requirements import public_data
from tests.support.scenes import LIDAR_FROM_CAMERA, START_TS

UPRIGHT = pytest.approx([0, -1, 0], abs=1e-6)
TIMES_S = np.arange(0, 2, 0.05)
SENSORS = [info(), image_at(START_TS + 1.01), cloud_at(START_TS + 1.01)]
TRUE_POSE = robot_at(1.01).matrix() @ LIDAR_FROM_CAMERA.matrix()


def odometry_topic():
    return [
        Event("/odom", START_TS + t, *bags.odometry(START_TS + t, "odom", "lidar", robot_at(t)))
        for t in TIMES_S
    ]


@pytest.mark.parametrize("motion", [odometry(TIMES_S), odometry_topic()])
def test_tf_or_an_odometry_topic_gives_the_pose(open_bag, motion):
    jumping_map = static("map", "odom", Pose(50, 0, 0))
    source = open_bag([MOUNT, *([jumping_map] * (motion[0].topic == "/tf")), *SENSORS, *motion])
    np.testing.assert_allclose(source.pose(0), TRUE_POSE, atol=1e-5)
    np.testing.assert_allclose(source.load(0).world_from_camera, TRUE_POSE, atol=1e-5)
    assert source.load(0).up == UPRIGHT


def test_a_camera_that_only_a_file_mounts_has_a_pose(open_bag, tmp_path):
    mount = invert(LIDAR_FROM_CAMERA.matrix()).tolist()
    (path := tmp_path / "rig.yaml").write_text(f"camera_from_lidar: {mount}")
    source = open_bag([*SENSORS, *odometry(TIMES_S)], calibration=str(path))
    np.testing.assert_allclose(source.pose(0), TRUE_POSE, atol=1e-5)


def test_a_robots_base_says_which_way_is_up_but_is_no_world(open_bag):
    frame = open_bag([MOUNT, static("base_link", "lidar", Pose(z=1)), *SENSORS]).load(0)
    assert (frame.world_from_camera, frame.up) == (None, UPRIGHT)
    assert open_bag([MOUNT, *SENSORS]).load(0).up is None


@pytest.mark.parametrize("name", ["go2_tf", "go2_legacy", "go2_optical_pose"])
def test_a_go2_stands_where_its_world_cloud_says(name):
    frame = open_source(public_data(f"go2/{name}.db")).load(1)
    np.testing.assert_allclose(frame.world_from_camera, invert(frame.cloud.camera_from_cloud))


def test_a_tum_folder_gives_ranges_and_poses(tmp_path):
    poses = [LIDAR_FROM_CAMERA._replace(z=1.0 + 0.01 * index) for index in range(3)]
    source = open_source(write_tum_folder(tmp_path, poses))
    frame = source.load(1)
    assert box_ranges_m(frame) == pytest.approx(scenes.RANGES_M, abs=0.002)
    np.testing.assert_allclose(source.pose(2), poses[2].matrix(), atol=1e-6)
    assert (frame.cloud.ts, frame.up) == (pytest.approx(START_TS + 0.104, abs=1e-6), UPRIGHT)


def test_a_slam_world_has_no_up_and_a_lost_tracker_gives_no_pose(tmp_path):
    poses = [Pose(), Pose(0, 0, 0, 0, 0, 0, 0), Pose(0.1)]
    source = open_source(write_tum_folder(tmp_path, poses, period_s=1))
    assert source.load(2).up is None
    assert [source.pose(index) is None for index in range(3)] == [False, True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1.4 0 0 0 0 0 0 1\ntracking lost", "begin any other line with #"),
        ("1,5 0,1 0 0 0 0 0 1", "a point for decimals"),
        ("1.5 0 0 0 0 1", "qx qy qz qw"),
        ("1.5 0 0 0 0.1 0.2 0.3 1.2", "no unit quaternion"),
    ],
)
def test_a_bad_trajectory_line_is_named(tmp_path, line, message):
    (write_tum_folder(tmp_path, [Pose()]) / "groundtruth.txt").write_text(f"# poses\n{line}\n")
    with pytest.raises(InputError, match=f"groundtruth.txt:[23]: .*{message}"):
        open_source(tmp_path)


def test_a_trajectory_on_another_clock_is_named(tmp_path):
    (write_tum_folder(tmp_path, [Pose()]) / "groundtruth.txt").write_text("0.0 0 0 0 0 0 0 1\n")
    assert "share a clock" in open_source(tmp_path).warnings[0]


@pytest.mark.parametrize(("next_x_m", "is_placed"), [(0.1, True), (3.0, False)])
def test_a_row_pose_at_the_origin_counts_only_if_the_robot_was_there(tmp_path, next_x_m, is_placed):
    rows = [row for row in scenes.scene_rows(2) if row.stream in ("camera_info", "color_image")]
    rows[1:] = rows[1]._replace(pose=Pose()), rows[2]._replace(pose=Pose(next_x_m))
    writer.write_memory2(tmp_path / "run.db", rows)
    source = open_source(tmp_path / "run.db")
    assert (source.pose(0) is not None, source.pose(1)[0, 3]) == (is_placed, next_x_m + 0.3)
