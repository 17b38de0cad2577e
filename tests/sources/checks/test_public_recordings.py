"""The checks on the public data: right recordings, made-up faulty ones, and faults planted here."""

import numpy as np
import pytest

from groundqa.geometry.transforms import invert, turn_deg
from groundqa.sources.conventions import Conventions
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import planted
from tests.support.requirements import public_data

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "name",
    [
        *(f"labelled/{name}.db" for name in ("street", "drive", "rooms")),
        *(f"go2/go2_{name}.db" for name in ("tf", "legacy", "optical_pose")),
        *("homes", "kitchen", "kitti", "flat", "ride", "folders/triplets", "folders/realsense"),
        "bags/realsense_depth_color.bag",
        "misread/depth-along-ray/planar.mcap",
        "misread/rolling-sweep/turning.mcap",
    ],
)
def test_a_right_recording_raises_no_alarm(name):
    assert open_source(public_data(name)).warnings == []


@pytest.mark.parametrize(
    ("name", "correction"),
    [
        ("poses-inverted/pan", "--pose-convention opencv-inverted"),
        ("poses-opengl/scan", "--pose-convention opengl"),
        ("depth-unit-against-poses/quarter", "--depth-scale 0.00025"),
        ("depth-unit-against-poses/millimetres", "--depth-scale 0.001"),
        ("lidar-clock-ahead/drive.mcap", "--cloud-time-offset 0.8"),
        ("far-clip-wall/hall.mcap", "--far-clip 5"),
        ("depth-along-ray/perspective.mcap", "--depth-along-ray"),
    ],
)
def test_a_misread_recording_is_corrected(name, correction):
    source = open_source(public_data(f"misread/{name}"))
    [warning] = source.warnings
    assert warning.endswith(correction)
    assert source.load(1).cloud


def test_the_unit_of_a_real_folder_that_states_none_is_found(tmp_path):
    (lens := tmp_path / "lens.txt").write_text("481.2 -480 319.5 239.5")
    source = open_source(public_data("folders/icl"), RecordingOptions(calibration=str(lens)))
    assert source.conventions == Conventions(depth_unit_m=1 / 5000)


def test_depth_from_a_wider_camera_is_withheld():
    frame = open_source(public_data("misread/depth-not-aligned/frames")).load(0)
    assert (frame.cloud, "not aligned to colour" in frame.no_cloud_reason) == (None, True)


@pytest.mark.parametrize("yaw_and_pitch", [(25, 0), (0, 25), (0, -17), (0, -25)])
def test_a_real_scanner_whose_mount_is_far_off_is_withheld(open_bag, yaw_and_pitch):
    mount = planted.turned("yx", *yaw_and_pitch) @ planted.CAMERA_FROM_LIDAR
    shots = planted.public_shots("labelled/street.db", range(7, 23, 2))
    frame = open_bag(planted.bag_events(shots, "lidar", mount)).load(0)
    assert (frame.cloud, "the mount or the lens is off" in frame.no_cloud_reason) == (None, True)


def test_the_points_ahead_in_a_swing_are_turned_back():
    path = public_data("misread/rolling-sweep/turning.mcap")
    clouds = [
        open_source(path, RecordingOptions(deskew=each)).load(2).cloud for each in (None, False)
    ]
    undone, recorded = (np.degrees(np.arctan2(*c.points_xyz[:, 1::-1].T)) for c in clouds)
    assert np.abs(undone - recorded)[np.abs(recorded) < 2].mean() == pytest.approx(3.9, abs=0.3)


@pytest.mark.parametrize(
    ("name", "indices"), [("kitchen", range(20, 36, 2)), ("flat", range(40, 56, 2))]
)
def test_three_faults_at_once_are_corrected_in_a_real_recording(tmp_path, name, indices):
    true = planted.public_shots(name, indices)
    shots = planted.with_poses([shot.along_rays() for shot in true], invert)
    source = open_source(planted.write_tum(tmp_path, shots, units_per_m=4000))
    assert (source.conventions.depth_unit_m, source.conventions.is_depth_along_ray) == (
        1 / 4000,
        True,
    )
    error = invert(source.pose(7)) @ source.pose(0) @ invert(true[0].pose) @ true[7].pose
    assert turn_deg(error) < 0.1
    assert np.linalg.norm(error[:3, 3]) < 0.01
