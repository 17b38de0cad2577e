"""`inspect` and `generate` as commands, with no model. `make wheel-test` runs them from a wheel."""

import pytest

from groundqa import open_dataset
from groundqa.files.images import decode_image
from tests.support.bags import scene_events, write_bag
from tests.support.cli import groundqa
from tests.support.planted import Walk, ray_cast_shots, write_tum
from tests.support.requirements import public_data

MOTION = ["--families", "camera_travel,camera_turn", "--gates", "literal", "--objects", "cup"]
RECORDINGS = {
    "walk": lambda folder: write_tum(folder / "walk", ray_cast_shots(Walk(1), 4)),
    "bag": lambda folder: write_bag(folder / "bag", scene_events(2)),
    "kitchen": lambda folder: public_data("kitchen"),
    "kitti": lambda folder: public_data("kitti"),
}


@pytest.mark.parametrize(
    ("name", "start", "has_poses"),
    [("walk", 2, True), ("bag", 0, False), ("kitchen", 24, True), ("kitti", 0, False)],
)
def test_a_recording_gives_an_overlay_and_a_dataset(tmp_path, name, start, has_poses):
    recording, overlay, output = (
        RECORDINGS[name](tmp_path),
        tmp_path / "check.png",
        tmp_path / "out",
    )
    inspected = groundqa("inspect", recording, "--overlay", overlay)
    assert inspected.returncode == 0, inspected.stderr
    assert decode_image(overlay.read_bytes()).std() > 10

    frames = ["--start-index", start, "--stop-index", start + 2]
    made = groundqa("generate", "--recording", recording, *MOTION, *frames, "--output", output)
    if not has_poses:
        assert (made.returncode, "has no poses" in made.stderr) == (2, True), made.stderr
        return
    assert made.returncode == 0, made.stderr
    assert len(list(output.glob("audit/frame-*/frame.json"))) == 2
    assert {case.family for case in open_dataset(output)} & {"camera_travel", "camera_turn"}


def test_a_run_with_no_case_fails_and_blames_no_detector(tmp_path):
    only_the_first = ["--recording", RECORDINGS["walk"](tmp_path), "--stop-index", 1]
    made = groundqa("generate", *only_the_first, *MOTION, "--output", tmp_path / "out")
    assert (made.returncode, "No questions" in made.stderr) == (1, True), made.stderr
    assert "detector" not in made.stdout + made.stderr
