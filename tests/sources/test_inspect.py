import json

import numpy as np
import pytest

from groundqa.files.images import decode_image
from groundqa.geometry.transforms import Pose, invert
from groundqa.sources.registry import RecordingOptions
from groundqa.sources.summary import summarise
from tests.support import bags, scenes
from tests.support.bags import Event, scene_events, write_bag
from tests.support.cli import groundqa
from tests.support.requirements import public_data
from tests.support.scenes import START_TS


def problems_of(path):
    return summarise(path, RecordingOptions()).problems


def test_json_describes_the_recording_and_a_frame_and_the_overlay_shows_ranges(scene, tmp_path):
    overlay = tmp_path / "new folder" / "frame.png"
    arguments = "scene", "--frame", 3, "--overlay", overlay, "--json"
    result = groundqa("inspect", *arguments, env={"GROUNDQA_RECORDING_DIRS": str(tmp_path)})
    document = json.loads(result.stdout)
    assert (document["frame_count"], document["problems"]) == (5, [])
    assert document["streams"]["lidar"]["message_count"] == 2
    assert (document["image_ts"], document["lidar_ts"]) == (START_TS + 0.3, START_TS + 0.4)
    assert document["point_count"] == document["projected_point_count"] == 988
    expected = invert(scenes.LIDAR_FROM_CAMERA.matrix())
    np.testing.assert_allclose(document["camera_from_cloud"], expected)
    picture = decode_image(overlay.read_bytes()).astype(int)
    near_dot, wall_dot = picture[72, 32], picture[112, 62]
    assert near_dot[0] - near_dot[2] > 100
    assert wall_dot[2] - wall_dot[0] > 50


def test_a_frame_with_no_cloud_has_nulls_and_a_reason(scene):
    result = groundqa("inspect", scene, "--frame", 2, "--sync-tolerance", 0.01, "--json")
    document = json.loads(result.stdout)
    assert (document["lidar_ts"], document["camera_from_cloud"]) == (None, None)
    assert "3 of 5 frames checked, such as frame 1: the nearest cloud" in document["problems"][0]


def test_the_text_is_plain_whatever_a_bag_calls_things(tmp_path):
    events = [e._replace(topic=e.topic.replace("points", "[b]\x1b[2J{0}")) for e in scene_events(2)]
    result = groundqa("inspect", write_bag(tmp_path / "run", events, "ros1"), "--frame", 1)
    assert "ROS 1 bag, 2 frames over 0.1 s" in result.stdout
    assert "/[b] [2J{0}" in result.stdout
    assert "988 of them in the image" in result.stdout
    assert "No problems found" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--frame", 5], "the frames are 0 to 4"),
        (["--frame", 1], "frame 1: row 2 of color_image is damaged"),
        (["--sync-tolerance", "nan"], "sync_tolerance_s"),
        (["--overlay", "scene.db"], "must end in .jpg or .png"),
        (["--calibration", "absent.yaml"], "no file 'absent.yaml'"),
    ],
)
def test_bad_input_exits_with_2_and_one_line(scene, arguments, message):
    scenes.damage_image(scene, 1)
    result = groundqa("inspect", scene, *arguments, cwd=scene.parent)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(
    ("mount", "message"),
    [
        (("base", "camera", scenes.LIDAR_FROM_CAMERA), "no TF path from lidar to camera"),
        (("lidar", "camera", Pose()), "almost no points fall in the image"),
        (("camera", "lidar", scenes.LIDAR_FROM_CAMERA), "the transform is not inverted"),
    ],
)
def test_a_missing_or_suspicious_transform_is_named_with_its_fix(tmp_path, mount, message):
    _, *events = scene_events(2)
    static = Event("/tf_static", START_TS, *bags.tf((0, *mount)))
    [problem] = problems_of(write_bag(tmp_path / "run", [static, *events]))
    assert problem.startswith("2 of 2 frames checked")
    assert message in problem
    assert "--calibration" in problem


def test_clocks_that_differ_are_named(tmp_path):
    events = [event for event in scene_events(1) if event.topic != "/points"]
    events.append(Event("/points", START_TS, *bags.cloud(812, scenes.scene_points())))
    [problem] = problems_of(write_bag(tmp_path / "run", events))
    assert problem.startswith("the clocks differ")


def test_the_realsense_bag_has_a_colour_frame_and_ranges_from_its_depth():
    bag = public_data("bags/realsense_depth_color.bag")
    document = json.loads(groundqa("inspect", bag, "--frame", 0, "--json").stdout)
    assert (document["frame_count"], document["width"], document["height"]) == (1, 640, 480)
    assert document["streams"]["/device_0/sensor_0/Depth_0/image/data"]["kind"] == "depth"
    assert (document["problems"], document["transform_source"]) == ([], "tf")
    assert document["camera_from_cloud"][0][3] == pytest.approx(0.0143, abs=1e-4)
    assert document["projected_point_count"] > 20_000


def test_the_luminar_bag_has_clouds_but_no_camera_or_tf():
    summary = summarise(public_data("bags/luminar_pointcloud.bag"), RecordingOptions())
    clouds = summary.streams["/luminar_pointcloud"]
    assert (summary.frame_count, clouds.message_count) == (0, 5)
    assert clouds.first_message.startswith("35,707 points")
    for problem, lack in zip(summary.problems, ["camera images", "CameraInfo", "TF"], strict=True):
        assert f"has no {lack}" in problem
