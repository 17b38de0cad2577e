"""Recordings in other people's layouts, from the public test data."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from groundqa.geometry.transforms import invert
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.sources.summary import summarise, summarise_frame
from tests.support.requirements import public_data


def travel_and_left_turn(source, first, second):
    moved = invert(source.pose(first)) @ source.pose(second)
    turn = np.degrees(Rotation.from_matrix(moved[:3, :3]).as_rotvec())
    return np.linalg.norm(moved[:3, 3]), np.linalg.norm(turn) * -np.sign(turn[1])


@pytest.mark.parametrize(
    ("name", "frame_count", "posed_count"),
    [
        ("folders/triplets", 5, 5),
        ("folders/realsense", 3, 0),
        ("ride", 39, 39),
        ("misread/scannet-export/scene", 3, 2),
        ("misread/scannet-export/renamed", 1, 0),
        ("misread/frame-triplets/office", 4, 4),
        ("misread/foxglove-protobuf/sdk.mcap", 3, 0),
        ("misread/negative-focal-length/room", 2, 0),
        ("misread/five-float-scans/street", 3, 3),
    ],
)
def test_a_recording_reads_as_it_is_with_no_problem(name, frame_count, posed_count):
    summary = summarise(public_data(name), RecordingOptions())
    assert (summary.frame_count, summary.problems) == (frame_count, [])
    poses = map(open_source(public_data(name)).pose, range(frame_count))
    assert sum(pose is not None for pose in poses) == posed_count


@pytest.mark.parametrize(
    ("name", "frame", "motion"),
    [("scannet-export/scene", 2, (0.81, 36)), ("frame-triplets/office", 1, (0.30, 9))],
)
def test_the_poses_give_the_true_motion(name, frame, motion):
    source = open_source(public_data(f"misread/{name}"))
    assert travel_and_left_turn(source, 0, frame) == pytest.approx(motion, abs=0.01)


@pytest.mark.parametrize("file", ["bare.txt", "open3d.json", "opencalib.json", "sensor.yaml"])
def test_each_lens_file_gives_the_same_camera(file):
    folder = public_data("misread/more-lens-files")
    frame = open_source(folder / "room", RecordingOptions(calibration=str(folder / file))).load(0)
    assert (frame.camera.fx, frame.camera.fy, frame.camera.cx, frame.camera.cy) == (
        110,
        110,
        80,
        60,
    )
    assert frame.cloud


def test_five_floats_a_point_are_not_scrambled():
    frame = summarise_frame(open_source(public_data("misread/five-float-scans/street")).load(0))
    assert (frame.point_count, frame.projected_point_count) == (3200, 2223)
