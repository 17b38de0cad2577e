"""Reviewers' verdicts when the map is made again."""

import re
import shutil

import pytest

from groundqa.dataset.object_map import lapsed_verdicts, read_map
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.errors import InputError
from groundqa.generation.relabelling import plan_of, relabel
from groundqa.settings import Settings
from tests.support.cli import groundqa
from tests.support.datasets import generate_scripted
from tests.support.walks import NAMES, WalkPerception, record_walk, walk


class Reviewed:
    """The even frames of a walk, in which a reviewer says that the left chair is a table."""

    def __init__(self, folder):
        self.recording, self.dataset = folder / "walk", folder / "dataset"
        self.generate(self.dataset, record_walk(self.recording, walk()))
        left = min(read_map(self.dataset).objects, key=lambda one: one.views[0].box_xyxy.x_min)
        relabel(plan_of(self.dataset), [VerdictRow(id=left.id, name="table")], Settings())

    def generate(self, output, perception, **fields):
        fields = {"objects": list(NAMES), "families": ["presence"], "stride": 2, **fields}
        return generate_scripted(self.recording, output, perception, **fields).summary

    def again(self, output, scores=lambda _: {}, **fields):
        shutil.copytree(self.dataset / "reviews", output / "reviews")
        return self.generate(output, WalkPerception(self.recording, walk(scores=scores)), **fields)


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    return Reviewed(tmp_path_factory.mktemp("reviewed"))


def names_from_the_left(root):
    objects = sorted(read_map(root).objects, key=lambda one: one.views[-1].box_xyxy.x_min)
    return [one.name for one in objects]


@pytest.mark.parametrize(
    "change",
    [
        {"scores": lambda _: {"chair left": 0.8}},
        {"scores": lambda index: {"chair left": 0} if index == 4 else {}},
        {"stop_index": 3},
        {"start_index": 1},
        {"objects": ["bed", "chair", "sofa", "table"]},
    ],
    ids=["boxes in another order", "best view lost", "fewer frames", "other frames", "other names"],
)
def test_a_verdict_finds_its_object_in_a_new_map(reviewed, tmp_path, change):
    summary = reviewed.again(tmp_path, **change)
    assert names_from_the_left(tmp_path) == ["table", "chair", "sofa"]
    assert summary.lapsed_verdicts == 0


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"scores": lambda _: {"chair left": 0}}, ["chair", "sofa"]),
        ({"scores": lambda _: {"chair left": 0}, "start_index": 1}, ["chair", "sofa"]),
        ({"objects": ["chair", "sofa"]}, ["chair", "chair", "sofa"]),
        ({"map": False}, []),
    ],
    ids=["object gone", "gone from other frames", "name not looked for", "no map"],
)
def test_a_verdict_that_cannot_apply_is_kept_and_counted(reviewed, tmp_path, change, names):
    summary = reviewed.again(tmp_path, **change)
    assert names_from_the_left(tmp_path) == names
    assert summary.lapsed_verdicts == 1
    stored = "reviews/objects.jsonl"
    assert (tmp_path / stored).read_bytes() == (reviewed.dataset / stored).read_bytes()


def test_a_verdict_from_an_earlier_map_can_be_withdrawn(reviewed, tmp_path):
    reviewed.again(tmp_path, start_index=1)
    [table] = [one.id for one in read_map(tmp_path).objects if one.name == "table"]
    summary = relabel(plan_of(tmp_path), [VerdictRow(id=table, withdraw=True)], Settings()).summary
    assert names_from_the_left(tmp_path) == ["chair", "chair", "sofa"]
    assert summary.lapsed_verdicts == 0


@pytest.mark.slow
def test_the_command_says_why_a_verdict_has_lapsed_and_how_to_withdraw_it(reviewed, tmp_path):
    reviewed.again(tmp_path, lambda _: {"chair left": 0})
    warning = groundqa("objects", tmp_path).stderr
    assert "was judged to be table, but the map has no such" in warning
    (rows := tmp_path / "rows.jsonl").write_text(re.search(r"\{.*\}", warning)[0])
    withdrawn = groundqa("objects", tmp_path, "--apply", rows)
    assert (withdrawn.returncode, lapsed_verdicts(tmp_path)) == (0, [])


def test_withdrawing_a_lapsed_verdict_spares_the_object_that_has_its_id_now(reviewed, tmp_path):
    def judge(**row):
        relabel(plan_of(tmp_path), [VerdictRow(**row)], Settings())

    reviewed.again(tmp_path, lambda _: {"chair left": 0})
    [(lapsed, _)] = lapsed_verdicts(tmp_path)
    judge(id=lapsed.id, name="person")
    for _ in range(2):
        judge(id=lapsed.id, withdraw="lapsed")
        assert (lapsed_verdicts(tmp_path), "person" in names_from_the_left(tmp_path)) == ([], True)
    with pytest.raises(InputError, match="no lapsed verdict has the id 99"):
        judge(id=99, withdraw="lapsed")


def test_verdicts_that_are_copied_into_a_finished_dataset_apply_on_relabelling(reviewed, tmp_path):
    reviewed.generate(tmp_path, WalkPerception(reviewed.recording, walk()), stop_index=3)
    shutil.copytree(reviewed.dataset / "reviews", tmp_path / "reviews")
    assert relabel(plan_of(tmp_path), [], Settings()).frames == 2
    assert names_from_the_left(tmp_path) == ["table", "chair", "sofa"]
