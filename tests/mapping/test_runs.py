"""The map in a run: its files, extending it, and reviewers' verdicts."""

import json
import shutil

import pytest

from groundqa.challenge.scene import parse_object_list
from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_map import read_map
from groundqa.dataset.object_verdicts import VerdictRow
from groundqa.dataset.validation import validate
from groundqa.errors import InputError
from groundqa.generation.relabelling import plan_of, relabel
from groundqa.reports.dataset import write_report
from groundqa.settings import Settings
from tests.support.cli import groundqa
from tests.support.datasets import generate_scripted, public_files
from tests.support.walks import NAMES, WEAK, furniture, record_walk, walk

FAMILIES = ["presence", "visible_count", "horizontal_direction", "camera_range", "point_to_object"]


class Walked:
    """Five frames. The sofa's box is weak in the first two, and one chair is never sure."""

    def __init__(self, folder):
        rooms = walk(5, scores=lambda at: {"chair left": WEAK} | ({"sofa": WEAK} if at < 2 else {}))
        self.recording, self.dataset = folder / "walk", folder / "dataset"
        self.perception = record_walk(self.recording, rooms)
        self.generate(self.dataset)

    def generate(self, output, **fields):
        fields = {"objects": list(NAMES), "families": FAMILIES, **fields}
        return generate_scripted(self.recording, output, self.perception, **fields)


@pytest.fixture(scope="module")
def walked(tmp_path_factory):
    return Walked(tmp_path_factory.mktemp("walked"))


@pytest.fixture
def dataset(walked, tmp_path):
    return shutil.copytree(walked.dataset, tmp_path / "dataset")


def id_of(root, name, state="sure"):
    [own_id] = [one.id for one in read_map(root).objects if (one.name, one.state) == (name, state)]
    return own_id


def judge(root, *rows):
    return relabel(plan_of(root), [VerdictRow(**row) for row in rows], Settings())


def frames_with(root, family, name):
    cases = (case for case in load_cases(root) if (case.family, case.objects) == (family, (name,)))
    return [case.frame_index for case in cases if case.answer.value not in ("no", "0")]


def test_labels_name_their_objects_and_no_map_gives_the_frames_own(walked, tmp_path):
    stored = json.loads((walked.dataset / "audit/map.json").read_text())["objects"][0]
    assert {"id", "name", "state", "moves", "frames", "centre_m", "size_m"} <= stored.keys()
    ranges = [case for case in load_cases(walked.dataset) if case.family == "camera_range"]
    sofa = id_of(walked.dataset, "sofa")
    assert [case.object_ids for case in ranges if case.objects == ("sofa",)] == [(sofa,)] * 5
    walked.generate(tmp_path / "alone", map=False)
    assert frames_with(tmp_path / "alone", "presence", "sofa") == [2, 3, 4]
    assert read_map(tmp_path / "alone").objects == ()


def test_a_name_is_counted_only_if_its_count_can_say_more_than_presence(walked, dataset):
    assert frames_with(dataset, "visible_count", "chair") == []
    rows = ({"id": one.id, "name": "chair"} for one in read_map(dataset).objects)
    judge(dataset, *rows)
    counts = [case.answer.value for case in load_cases(dataset) if case.family == "visible_count"]
    assert counts == ["3-4"] * 5


def test_an_extension_observes_nothing_twice_keeps_ids_and_ends_as_one_run_does(walked, tmp_path):
    output = tmp_path / "extended"
    walked.generate(output, stop_index=2)
    sofa, observed = id_of(output, "sofa", "doubtful"), output / "audit/observations"
    written = {path: path.stat().st_mtime_ns for path in observed.iterdir()}
    walked.generate(output, start_index=2)
    assert written == {path: path.stat().st_mtime_ns for path in written}
    assert id_of(output, "sofa") == sofa
    assert public_files(output) == public_files(walked.dataset)


def test_a_verdict_relabels_with_no_model_and_can_be_withdrawn(walked, dataset):
    before, calls = public_files(dataset), walked.perception.calls
    sofa, weak_chair = id_of(dataset, "sofa"), id_of(dataset, "chair", "doubtful")
    assert frames_with(dataset, "horizontal_direction", "chair") == []
    judge(dataset, {"id": sofa, "name": "Table"}, {"id": weak_chair, "name": None})
    assert frames_with(dataset, "presence", "table") == [0, 1, 2, 3, 4]
    assert frames_with(dataset, "presence", "sofa") == []
    assert frames_with(dataset, "horizontal_direction", "chair")
    assert not list(dataset.glob("masks/*sofa*"))
    assert validate(dataset).problems == []
    judge(dataset, {"id": sofa, "withdraw": True}, {"id": weak_chair, "withdraw": True})
    assert (public_files(dataset), walked.perception.calls) == (before, calls)


def test_a_verdict_asks_again_only_about_the_frames_that_show_its_object(tmp_path):
    rooms = walk(3, blocks=lambda index: furniture()[: 3 if index else 2])
    perception, output = record_walk(tmp_path / "walk", rooms), tmp_path / "dataset"
    fields = {"objects": list(NAMES), "families": ["presence", "visible_count"]}
    generate_scripted(tmp_path / "walk", output, perception, **fields)
    [sofa] = [one for one in read_map(output).objects if one.name == "sofa"]
    assert judge(output, {"id": sofa.id, "name": None}).frames == 2


def test_verdicts_outlast_an_extension(walked, tmp_path):
    walked.generate(output := tmp_path / "extended", stop_index=3)
    judge(output, {"id": id_of(output, "chair", "doubtful"), "name": "table"})
    walked.generate(output)
    assert frames_with(output, "presence", "table") == [0, 1, 2, 3, 4]


def test_the_report_draws_the_map(dataset):
    page = write_report(dataset)[0].read_text()
    assert f">sofa {id_of(dataset, 'sofa')}</text>" in page


def test_a_frame_that_cannot_follow_a_verdict_leaves_the_lists_and_is_reported(dataset):
    (dataset / "audit/observations/frame-000003.jsonl").write_text("damaged")
    summary = judge(dataset, {"id": id_of(dataset, "sofa"), "name": "table"}).summary
    assert (list(summary.failed_frames), frames_with(dataset, "presence", "sofa")) == ([3], [])


@pytest.mark.slow
def test_the_command_says_when_a_frame_has_left(dataset, tmp_path):
    (dataset / "audit/observations/frame-000003.jsonl").write_text("damaged")
    (verdicts := tmp_path / "v.jsonl").write_text(
        f'{{"id": {id_of(dataset, "sofa")}, "name": null}}'
    )
    assert "left out; frame 3:" in groundqa("objects", dataset, "--apply", verdicts).stderr


def test_a_verdict_loses_no_frame_of_a_run_that_uses_seen_space(walked, tmp_path):
    walked.generate(output := tmp_path / "paths", families=["presence", "clear_path"], stop_index=3)
    summary = judge(output, {"id": id_of(output, "sofa", "doubtful"), "name": "table"}).summary
    assert (summary.failed_frames, frames_with(output, "presence", "table")) == ({}, [0, 1, 2])


def test_joined_objects_are_one(dataset):
    sure, weak = id_of(dataset, "chair"), id_of(dataset, "chair", "doubtful")
    judge(dataset, {"id": weak, "same_as": sure}, {"id": sure, "same_as": weak})
    assert [one.id for one in read_map(dataset).objects if one.name == "chair"] == [sure]


@pytest.mark.parametrize(
    ("row", "said"),
    [({"id": 99, "name": None}, "no object 99"), ({"id": 1, "name": "cat"}, "chair")],
)
def test_one_bad_verdict_stores_none(dataset, row, said):
    with pytest.raises(InputError, match=said):
        judge(dataset, {"id": 1, "name": None}, row)
    assert not (dataset / "reviews/objects.jsonl").exists()


@pytest.mark.slow
def test_the_command_lists_judges_and_writes_a_scene(dataset, tmp_path):
    listed = json.loads(groundqa("objects", dataset, "--json").stdout)["objects"]
    assert (listed[0]["name"], listed[0]["labels"] > 0) == ("sofa", True)
    weak = id_of(dataset, "chair", "doubtful")
    (verdicts := tmp_path / "verdicts.jsonl").write_text(f'{{"id": "{weak}", "name": "chair"}}\r\n')
    done = groundqa("objects", dataset, "--apply", verdicts, "--object-list", tmp_path / "list.txt")
    assert "Applied 1 verdicts and asked 5 frames again" in done.stdout, done.stderr
    scene = parse_object_list((tmp_path / "list.txt").read_text(), "list.txt")
    assert sorted(one.label for one in scene.values()) == ["chair", "chair", "sofa"]


def test_a_run_that_cannot_be_split_by_place_says_so_and_keeps_its_cases(walked, dataset):
    before = public_files(dataset)
    summary = walked.generate(dataset, test_share=0.2).summary
    assert "Record more places" in summary.place_split.problem
    assert public_files(dataset) == before
