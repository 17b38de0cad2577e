"""Numbers, points and two-image cases, from a recording with poses to the dataset's files."""

import json

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from groundqa.dataset.cases import load_cases
from groundqa.dataset.records import read_ground_truth
from groundqa.errors import InputError
from groundqa.spec import DEFAULT_FAMILIES
from tests.support import folders
from tests.support.datasets import generate_scripted, public_files
from tests.support.rooms import CAMERA, Block, Room
from tests.support.scenes import BOXES, RANGES_M
from tests.support.scripted_perception import ScriptedPerception

MOTION = ["camera_travel", "camera_turn"]
BLOCKS = [Block("crate", (-0.9, 3), (0.6, 0.6, 0.4)), Block("fridge", (1.0, 3), (0.6, 0.6, 1.2))]


def write_walk(folder, places, pose_error_m=0):
    """A TUM folder of one room, seen from each (x, y, yaw). The error is in the last pose."""
    rooms = [Room(BLOCKS, position_xy=(x, y), yaw_deg=yaw) for x, y, yaw in places]
    matrices = [room.world_from_camera.copy() for room in rooms]
    matrices[-1][:3, 3] += pose_error_m
    poses = [(*m[:3, 3], *Rotation.from_matrix(m[:3, :3]).as_quat()) for m in matrices]
    folders.write_tum_folder(folder, poses, period_s=1)
    for room, path in zip(rooms, sorted(folder.glob("rgb/*")), strict=True):
        folders.write_image(path, room.frame().image_rgb)
        depth = (room.depth_m() * 5000).astype(np.uint16)
        folders.write_image(folder / "depth" / path.name, depth)
    matrix = [CAMERA.fx, 0, CAMERA.cx, 0, CAMERA.fy, CAMERA.cy, 0, 0, 1]
    lens = {"image_width": CAMERA.width, "image_height": CAMERA.height, "camera_matrix": matrix}
    (folder / "camera.yaml").write_text(json.dumps(lens))
    return folder


def outcomes(root, index):
    return [one.answer or one.reason for one in read_ground_truth(root, index).questions]


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_no_families_means_the_first_seven(recording, output):
    summary = generate_scripted(recording, output, stop_index=1).summary
    assert set(summary.families) <= set(DEFAULT_FAMILIES)
    assert {tuple(row) for row in rows(output / "cases.jsonl")} == {
        ("choices", "id", "image", "question")
    }
    with pytest.raises(InputError, match=r"families was .* and is now"):
        generate_scripted(recording, output, families="all")
    with pytest.raises(InputError, match=r"no family 'hight'.*object_height"):
        generate_scripted(recording, output, families=["hight"])


def test_the_rows_of_a_number_and_a_point(recording, output):
    fields = {"objects": ["red box"], "families": ["object_distance", "point_to_object"]}
    generate_scripted(recording, output, stop_index=1, **fields)
    number, point, twin = rows(output / "cases.jsonl")
    assert twin.keys() == point.keys()
    assert number.keys() - point.keys() == {"unit"}
    assert point.keys() == {"id", "image", "question", "answer_type"}
    assert (number["answer_type"], number["unit"], point["answer_type"]) == ("number", "m", "point")
    number, point, _ = rows(output / "labels.jsonl")
    assert number["answer"] == pytest.approx(RANGES_M["red box"], abs=0.06)
    assert BOXES["red box"].holds(*point["answer"])
    assert point["mask"] == f"masks/{point['id']}.png"
    assert np.count_nonzero(cv2.imread(str(output / point["mask"]), 0)) == BOXES["red box"].area
    assert rows(output / "details.jsonl")[0] == {
        "id": number["id"],
        "family": "object_distance",
        "ability": "distance",
        "objects": ["red box"],
        "recording": recording.name,
        "frame_index": 0,
        "frame_indices": [0],
        "range_m": RANGES_M["red box"],
    }

    whole = public_files(output)
    (output / point["mask"]).unlink()
    assert generate_scripted(recording, output, stop_index=1, **fields).made == 1
    assert public_files(output) == whole


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ((0, 0.5, 20), [0.5, "left", "right"]),
        ((0.1, 0, -20), ["no_earlier_view", "right", "left"]),
        ((0.4, 0, 10), [0.4, "no_earlier_view"]),
        ((0.5, 0, 80), ["no_earlier_view"] * 2),
    ],
)
def test_motion_comes_from_the_poses_and_needs_no_model(tmp_path, output, place, expected):
    perception = ScriptedPerception()
    walk = write_walk(tmp_path / "walk", [(0, 0, 0), place])
    generate_scripted(walk, output, perception, families=MOTION, gates="literal")
    assert (outcomes(output, 1), perception.calls) == (expected, [])


@pytest.mark.parametrize("error_m", [(0.5, 0.5, 0.5), (0.7, 0, 0)], ids=["lifted", "slid"])
def test_a_pose_that_the_clouds_contradict_gives_no_label(tmp_path, output, error_m):
    walk = write_walk(tmp_path / "walk", [(0, 0, 0), (0, 0, 0)], pose_error_m=error_m)
    generate_scripted(walk, output, families=MOTION)
    assert outcomes(output, 1) == ["no_earlier_view"] * 2


def test_a_frame_is_paired_alike_whichever_frames_the_run_makes(tmp_path):
    walk = write_walk(tmp_path / "walk", [(0, 0.35 * step, 0) for step in range(3)])
    generate_scripted(walk, tmp_path / "all", families=MOTION)
    generate_scripted(walk, tmp_path / "last", families=MOTION, start_index=2)
    [case] = load_cases(tmp_path / "last")
    assert case == load_cases(tmp_path / "all")[-1]
    earlier_index = 2 - round(case.answer.value / 0.35)
    earlier = (tmp_path / "all" / f"assets/frame-00000{earlier_index}.jpg").read_bytes()
    assert (tmp_path / "last" / case.images[0]).read_bytes() == earlier
    assert case.images[1] == case.image == "assets/frame-000002.jpg"


def test_a_recording_with_no_poses_says_so(tmp_path, output):
    recording = folders.write_rgbd_folder(tmp_path / "rgbd")
    with pytest.raises(
        InputError, match=r"camera_travel, camera_turn can give no case: .* no poses"
    ):
        generate_scripted(recording, output, families=MOTION)
    generate_scripted(recording, output, families=["clear_path", *MOTION])
    assert outcomes(output, 2)[:2] == ["no_pose"] * 2
