"""Whole runs of the families over several views, and of recordings that cannot answer them."""

import json
import re
import shutil
from unittest.mock import patch

import numpy as np
import pytest

import groundqa
from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_map import read_map
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.errors import InputError
from groundqa.generation.local import plan_locally
from groundqa.generation.relabelling import plan_of, relabel
from groundqa.geometry.transforms import Pose
from groundqa.questions.answering import answer_questions
from groundqa.questions.families.count_in_views import CountInViews
from groundqa.questions.family import Context, Label
from groundqa.settings import Settings
from groundqa.spec import parse_spec
from tests.support import cli, folders
from tests.support.datasets import generate_scripted, public_files
from tests.support.eval_datasets import review
from tests.support.rooms import CAMERA, Block
from tests.support.scripted_perception import SCRIPTED_MODELS
from tests.support.staging import Stage
from tests.support.walks import Seen, record_walk

BLOCKS = [
    Block("sofa", (0.4, 3.2), (1.4, 0.6, 0.7), 10),
    Block("table", (-2.6, 2.2), (0.7, 0.7, 0.6)),
    Block("chair", (-3.2, -0.8), (0.5, 0.5, 0.9), 20),
]


class Turn:
    """The camera turns to the left, past each of the three."""

    def __init__(self, folder):
        rooms = [Seen(BLOCKS, 1.2, 12, yaw_deg=22 * step - 10) for step in range(8)]
        self.recording, self.root = folder / "walk", folder / "dataset"
        self.perception = record_walk(self.recording, rooms)
        self.generate(self.root)

    def generate(self, root, **fields):
        fields |= {"objects": ["chair", "sofa", "table"], "families": ["views"]}
        return generate_scripted(self.recording, root, self.perception, **fields)


@pytest.fixture(scope="module")
def turn(tmp_path_factory):
    return Turn(tmp_path_factory.mktemp("views"))


@pytest.mark.slow
def test_a_case_shows_its_frames_and_a_direction_has_a_twin(turn):
    cases, names = load_cases(turn.root), {one.id: one.name for one in read_map(turn.root).objects}
    for case in cases:
        assert len(case.images) == len(case.frame_indices) > 1
        assert all((turn.root / image).exists() for image in case.images)
        assert tuple(names[at] for at in case.object_ids) == case.objects
    question = (
        "If you stand at the sofa and face the table, "
        "is the chair to your left, to your right or behind you?"
    )
    answers = {bool(one.twin_of): one.answer.value for one in cases if one.question == question}
    assert answers == {False: "left", True: "right"}


@pytest.mark.slow
def test_a_worked_answer_gives_the_boxes_in_each_image_of_a_case_and_its_twin(turn, tmp_path):
    [index] = groundqa.export(turn.root, "llava", tmp_path / "out", worked_answers=True)
    replies = {row["id"]: row["conversations"][1]["value"] for row in json.loads(index.read_text())}
    for twin in (case for case in load_cases(turn.root) if case.twin_of):
        own, mirrored = (
            re.findall(r"Image (\d) shows (\w+) at \[(\d+), \d+, (\d+)", replies[case_id])
            for case_id in (twin.twin_of, twin.id)
        )
        assert {name for _, name, *_ in own} == set(twin.objects)
        for (*shown, left, _), (*twin_shown, _, twin_right) in zip(own, mirrored, strict=True):
            assert shown == twin_shown
            assert int(left) + int(twin_right) == pytest.approx(CAMERA.width, abs=1)


@pytest.mark.slow
def test_an_extended_dataset_has_the_cases_of_one_run_and_the_reviews_of_unchanged_ones(
    turn, tmp_path
):
    def shown(cases):
        return {(case.question, case.images, case.answer) for case in cases}

    turn.generate(root := tmp_path / "grown", start_index=1, stop_index=7)
    for case in (judged := load_cases(root)):
        review(root, case.id, "right")
    turn.generate(root)
    assert (cases := load_cases(root)) == load_cases(turn.root)
    assert shown(load_cases(root, "reviewed")) == shown(judged) & shown(cases)
    assert public_files(root) == public_files(turn.root)


def test_the_same_question_over_other_images_has_another_id():
    context = Context(Stage([]).evidence(asked=["sofa"], seed=""), [1, 2, 4], ["sofa"])

    def id_over(*earlier):
        with patch.object(CountInViews, "answer", return_value=Label(2.0, "", earlier=earlier)):
            return answer_questions([CountInViews(object_query="sofa")], context)[0].id

    assert id_over(1, 2) == id_over(1, 2)
    assert len({id_over(1, 2), id_over(1, 3), id_over(12)}) == 3


@pytest.mark.slow
def test_a_verdict_reaches_cases_whose_last_image_does_not_show_the_object(turn, tmp_path):
    root = shutil.copytree(turn.root, tmp_path / "copy")
    [sofa] = [one for one in read_map(root).objects if one.name == "sofa"]
    before = [case for case in load_cases(root) if "sofa" in case.objects]
    assert any(case.frame_index not in sofa.frames for case in before)
    relabel(plan_of(root), [VerdictRow(id=sofa.id, name=None)], Settings())
    assert {name for case in load_cases(root) for name in case.objects} == {"chair", "table"}
    relabel(plan_of(root), [VerdictRow(id=sofa.id, name="sofa")], Settings())
    assert load_cases(root) == load_cases(turn.root)


def plan(recording, **fields):
    spec = {"recording": str(recording), "output": str(recording.parent / "out"), **fields}
    return plan_locally(parse_spec(spec), Settings(), lambda: SCRIPTED_MODELS, None)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "the recording has no poses"),
        ({"map": False}, "turn `map` on"),
        ({"gates": "literal"}, "literal gates make no map"),
        ({"stop_index": 1}, "one frame makes no map"),
    ],
)
def test_a_run_with_no_map_says_which_families_it_cannot_answer(tmp_path, fields, cause):
    recording = folders.write_rgbd_folder(tmp_path / "rgbd")
    *_, warning = plan(recording, families=["presence", "object_size"], **fields).warnings
    assert warning.startswith("object_size can give no case")
    assert cause in warning
    with pytest.raises(InputError, match=cause) as refusal:
        plan(recording, families=["views"], **fields)
    assert refusal.value.field == "families"
    assert not (tmp_path / "out").exists()


def test_poses_with_blank_depth_make_no_map(tmp_path):
    recording = folders.write_tum_folder(tmp_path / "tum", [Pose(0, 0, 0, 0, 0, 0, 1)] * 3)
    for path in recording.glob("depth/*"):
        folders.write_image(path, np.zeros_like(folders.scene_depth_m(), np.uint16))
    with pytest.raises(InputError, match="the frames have no points"):
        plan(recording, families=["views"])


def test_a_refusal_says_why_recorded_poses_are_not_used(tmp_path):
    recording = folders.write_tum_folder(tmp_path / "tum", [Pose(0, 0, 0, 0, 0, 0, 1)] * 3)
    (recording / "groundtruth.txt").write_text("5 0 0 0 0 0 0 1\n6 0 0 0 0 0 0 1\n")
    [why] = plan(recording).warnings
    with pytest.raises(InputError, match=re.escape(why)):
        plan(recording, families=["views"])


def test_a_dry_run_gives_programs_the_families_that_it_cannot_answer(tmp_path):
    recording = folders.write_rgbd_folder(tmp_path / "rgbd")
    flags = ["--objects=cup", "--families=presence,object_size", "--dry-run", "--json"]
    expected = json.loads(cli.groundqa("generate", "--recording", recording, *flags).stdout)
    assert expected["warnings"][-1].startswith("object_size can give no case")
    assert not expected["may_need_less"]


def test_a_map_with_nothing_to_ask_does_not_blame_the_detector(tmp_path):
    perception = record_walk(tmp_path / "walk", [Seen(BLOCKS[:1], 1.2, 12)] * 2)
    fields = {"objects": ["sofa"], "families": ["distance_between"]}
    outcome = generate_scripted(tmp_path / "walk", tmp_path / "out", perception, **fields)
    assert outcome.summary.boxes["sofa"].kept
    assert "lower `stride`" in outcome.summary.why_no_questions
