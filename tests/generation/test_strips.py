"""Cases with up to eight images, from storing to merges, exports and reports."""

import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from groundqa.dataset.cases import Number, load_cases
from groundqa.dataset.evidence import marks_by_image
from groundqa.dataset.exports.export import export_dataset
from groundqa.dataset.exports.selection import Selection
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.records import read_ground_truth
from groundqa.dataset.validation import validate
from groundqa.geometry.camera import Pinhole
from groundqa.questions.plan_view import PlanView
from groundqa.reports.dataset import write_report
from groundqa.reports.plan_drawing import draw_plan
from tests.support.datasets import public_files
from tests.support.strips import generate_strips

PICTURES = [f"assets/frame-{index:06d}.jpg" for index in range(9)]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Only its last two frames are part of the run."""
    folder = tmp_path_factory.mktemp("strips")
    return generate_strips(folder / "walk", folder / "late", start_index=7)


def test_each_picture_is_stored_once_whether_or_not_its_frame_is_in_the_run(dataset):
    assert sorted(f"assets/{path.name}" for path in dataset.glob("assets/*")) == PICTURES
    first, second = load_cases(dataset)
    assert (list(first.images), list(second.images)) == (PICTURES[:8], PICTURES[1:])
    assert (second.frame_indices, second.answer) == (tuple(range(1, 9)), Number(8, "count"))
    assert not validate(dataset).problems


def test_a_lost_earlier_picture_is_made_again(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "late")
    (copy / PICTURES[3]).unlink()
    generate_strips(dataset.parent / "walk", copy, start_index=7)
    assert public_files(copy) == public_files(dataset)


def test_a_merge_keeps_the_pictures_and_the_evidence_of_each(dataset, tmp_path):
    merge_datasets([dataset], merged := tmp_path / "merged")
    assert len(list(merged.glob("assets/*/*"))) == 9
    assert not validate(merged).problems
    page = write_report(merged)[0].read_text()
    assert page.count("data:image/jpeg") == 2 + 8  # no picture once for each case that shows it
    shown = [int(index) for index in re.findall(r">seen in (\d)<", page)]
    assert (shown, page.count("data:image/svg+xml")) == ([*range(8), *range(1, 9)], 2)


def test_marks_lie_on_their_own_images(dataset):
    [record] = read_ground_truth(dataset, 8).answered
    captions = [[mark.caption for mark in marks] for marks in marks_by_image(record)]
    assert captions == [[f"seen in {index}"] for index in range(1, 9)]
    assert {mark.at for mark in record.marks} == {(55, 40)}  # over the middle of the box


@pytest.mark.parametrize("target", ["hf", "inspect", "llava"])
def test_an_export_holds_every_image_once_and_in_order(dataset, tmp_path, target):
    export_dataset(Selection(dataset), target, tmp_path / "out")
    [index] = (path for path in (tmp_path / "out").rglob("*.json*"))
    names = re.findall(r"frame-\d+\.jpg", index.read_text())
    assert " ".join(path.removeprefix("assets/") for path in PICTURES[1:]) in " ".join(names)
    assert "Answer with one whole number." in index.read_text()
    assert len(list((tmp_path / "out").rglob("*.jpg"))) == 9


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_is_seen_from_above_whichever_way_is_up(seed):
    """A thing to the camera's right must be drawn clockwise from its heading."""
    rng = np.random.default_rng(seed)
    world_from_camera = np.eye(4)
    rotation = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    world_from_camera[:3] = np.c_[rotation * np.linalg.det(rotation), rng.normal(size=3) * 1e5]
    right, down, ahead, here = world_from_camera[:3].T
    plan = PlanView(up=-down)
    plan.add_camera(5, world_from_camera, Pinhole(300, 300, 160, 120, 320, 240))
    plan.add_angle(here, here + 3 * ahead, here + 2 * right, "<90° & right>")
    for drawn, turn in ((plan, 1), (plan.mirrored(), -1)):
        shapes = ElementTree.fromstring(draw_plan(drawn, [5])).iter()
        view, facing, target, _ = (
            np.array([pair.split(",") for pair in points.split()], float)
            for shape in shapes
            if " " in (points := shape.get("points", ""))
        )
        heading, to_target = view[4] - view[0], target[1] - target[0]
        assert np.cross(heading, to_target) * turn > 0
        cosine = (
            heading
            @ np.diff(facing, axis=0)[0]
            / np.hypot(*heading)
            / np.hypot(*np.ptp(facing, axis=0))
        )
        assert cosine > 0.99


def test_cameras_at_one_spot_share_a_number_badge():
    plan, world_from_camera = PlanView(up=(0, -1, 0)), np.eye(4)
    for index, metres in enumerate([0, 0, 0, 3, 6, 3]):
        world_from_camera[0, 3] = metres
        plan.add_camera(index, world_from_camera, Pinhole(300, 300, 160, 120, 320, 240))
    assert re.findall(r">([-,\d]+)</text>", draw_plan(plan, range(6))) == ["1-3", "4,6", "5"]
