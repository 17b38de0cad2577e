import json
import shutil
from dataclasses import replace

import pytest

import groundqa
from groundqa.dataset.cases import load_cases
from groundqa.dataset.layout import FRAME_CONTENT, FRAME_MARKER
from groundqa.dataset.records import read_ground_truth
from groundqa.dataset.store import DatasetStore
from groundqa.dataset.validation import validate
from groundqa.errors import InputError, ModelMismatch, Outage
from groundqa.generation.local import plan_locally
from groundqa.settings import Settings
from groundqa.spec import RunSpec
from groundqa_perception import connect
from tests.support.chat_server import Calls, ChatServer, Status
from tests.support.datasets import generate_scripted, public_files
from tests.support.scenes import damage_image, run_sql, write_scene_recording
from tests.support.scripted_perception import SCRIPTED_MODELS, ScriptedPerception

OTHER_MODELS = SCRIPTED_MODELS.model_copy(update={"detector": "other@2"})


def test_a_run_writes_measured_labels_and_their_evidence(recording, output):
    before = recording.read_bytes()
    generate_scripted(recording, output, objects=["red box", "blue box", "dog"])
    answers = {case.id: case.answer.value for case in load_cases(output)}
    assert answers["frame-000002-red-box-range"] == "1 to under 2 m"
    assert answers["frame-000002-blue-box-direction"] == "right"
    assert answers["frame-000002-dog-presence"] == "no"
    first_row = json.loads((output / "cases.jsonl").read_text().splitlines()[0])
    assert first_row.keys() == {"id", "image", "question", "choices"}
    [red] = [one for one in read_ground_truth(output, 2).instances if one.name == "red box"]
    assert (red.range_m, red.box_xyxy) == (1.5, (16, 48, 48, 96))
    assert red.mask_path.startswith("M16 48")
    assert {range_m for _, _, range_m in red.support_uvr} == {1.5}
    assert validate(output).problems == []
    assert recording.read_bytes() == before


def test_a_frames_queries_go_together_and_so_do_its_boxes(recording, output):
    perception = ScriptedPerception()
    generate_scripted(recording, output, perception, stop_index=1)
    # The second detection is of the names that these small boxes have to beat.
    assert perception.calls == ["detect", "detect", "segment_boxes"]


def test_runs_over_other_frames_add_up_to_one_run(recording, output, tmp_path):
    generate_scripted(recording, tmp_path / "whole")
    generate_scripted(recording, output, start_index=1, stride=2)
    moved = shutil.copy(recording, tmp_path / "renamed.db")
    outcome = generate_scripted(moved, output, stop_index=3)
    assert (outcome.made, outcome.resumed, outcome.summary.frame_count) == (2, 1, 4)
    whole = public_files(tmp_path / "whole")
    whole["details.jsonl"] = whole["details.jsonl"].replace(b"scene.db", b"renamed.db")
    assert public_files(output) == whole


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"gates": "literal"}, "gates was 'careful'"),
        ({"grounding": {"min_mask_area_px": 9}}, "grounding.min_mask_area_px was 128 and is now 9"),
        ({"range_edges_m": [1, 3]}, "range_edges_m"),
        ({"objects": ["dog"]}, "objects"),
        ({"sync_tolerance_s": 1}, "sync_tolerance_s"),
    ],
)
def test_other_settings_are_refused_by_name(recording, output, change, key):
    generate_scripted(recording, output, stop_index=1)
    before = public_files(output)
    with pytest.raises(InputError, match=key):
        generate_scripted(recording, output, start_index=2, **change)
    assert public_files(output) == before


def test_other_models_content_and_formats_are_refused(recording, output):
    generate_scripted(recording, output, stop_index=1)
    perception = ScriptedPerception()
    perception.models = lambda: OTHER_MODELS
    with pytest.raises(InputError, match=r"models\.detector"):
        generate_scripted(recording, output, perception)
    with pytest.raises(InputError, match="the recording or its calibration differs"):
        generate_scripted(write_scene_recording(recording, frames=5), output)
    for marker, message in (({"format_version": 99}, "upgrade"), ({}, "another program")):
        (output / "audit/frame-000000/frame.json").write_text(json.dumps(marker))
        with pytest.raises(InputError, match=message):
            generate_scripted(recording, output)


def test_models_that_change_during_a_run_stop_it(recording, output):
    perception = ScriptedPerception()
    perception.models = lambda: OTHER_MODELS if perception.calls else SCRIPTED_MODELS
    with pytest.raises(ModelMismatch, match=r"models\.detector"):
        generate_scripted(recording, output, perception)
    assert {case.frame_image for case in load_cases(output)} == {"assets/frame-000000.jpg"}


def test_partial_frames_are_rewritten(recording, output):
    generate_scripted(recording, output)
    before = public_files(output)
    (output / "audit/frame-000000/frame.json").unlink()
    (output / "audit/frame-000001/frame.json").write_text('{"format_ver')
    (output / "assets/frame-000002.jpg").unlink()
    assert generate_scripted(recording, output).made == 3
    assert public_files(output) == before


@pytest.mark.parametrize("moved", range(4))
def test_a_frame_that_was_moved_in_part_is_moved_in_whole(recording, output, moved):
    generate_scripted(recording, output, stop_index=1)
    folder, staged = output / "audit/frame-000000", output / "audit/.staging/frame-000000.a"
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    staged.mkdir(parents=True)
    for name in (*FRAME_CONTENT[moved:], FRAME_MARKER):
        (folder / name).rename(staged / name)
    assert DatasetStore(output).publish(0, "a")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    assert not staged.exists()


def test_a_bad_frame_is_recorded_and_the_rest_go_on(recording, output):
    damage_image(recording, 1)
    assert generate_scripted(recording, output).made == 3
    summary = json.loads((output / "audit/run.json").read_text())["summary"]
    assert (summary["frame_count"], list(summary["failed_frames"])) == (3, ["1"])


def test_two_writers_cannot_share_an_output(recording, output):
    spec = RunSpec(recording=str(recording))
    identity = plan_locally(spec, Settings(), lambda: SCRIPTED_MODELS, None).identity
    store = DatasetStore(output)
    with store.exclusive(identity), pytest.raises(InputError, match="another run is writing"):
        generate_scripted(recording, output)
    store.claim(identity, "run 7")
    with pytest.raises(InputError, match="run 7"):
        generate_scripted(recording, output)
    store.release("run 7")
    assert generate_scripted(recording, output).made == 4


class DoubtfulOfRed(ScriptedPerception):
    def detect(self, jpeg, queries, region=None):
        found = zip(queries, super().detect(jpeg, queries, region), strict=True)
        return [
            [replace(box, confidence=0.15) if query == "red box" else box for box in boxes]
            for query, boxes in found
        ]


def test_the_summary_says_what_became_of_each_names_boxes(recording, output, tmp_path):
    objects = ["red box", "blue box", "dog"]
    summary = generate_scripted(recording, output, DoubtfulOfRed(), objects=objects).summary
    assert summary.model_dump()["boxes"] == {
        "blue box": {"kept": 4, "not_kept": {}},
        "dog": {"kept": 0, "not_kept": {}},
        "red box": {"kept": 0, "not_kept": {"low confidence": 4}},
    }
    empty = generate_scripted(recording, tmp_path / "red", DoubtfulOfRed(), objects=["red box"])
    assert "most often for red box: low confidence" in empty.summary.why_no_questions


def test_a_run_with_no_questions_says_why(recording, output):
    summary = generate_scripted(recording, output, objects=["dog"], gates="literal").summary
    assert "found none of: dog" in summary.why_no_questions


def test_an_endpoint_that_goes_down_costs_no_finished_frame(recording, output, monkeypatch):
    intent = json.dumps([{"kind": "within_distance", "object_query": "red box", "threshold_m": 3}])
    with ChatServer([intent, Status(503, headers={"Retry-After": "9999"}), intent]) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(Outage):
            generate_scripted(recording, output, author_model="author")
        assert len(load_cases(output)) == 1
        generate_scripted(recording, output, author_model="author")
    assert [case.answer.value for case in load_cases(output)] == ["yes"] * 4
    assert len(server.requests) == 5
    assert read_ground_truth(output, 0).author.replies == [intent]


def test_an_agentic_run(recording, output, monkeypatch):
    proposal = {"question": "Is a red box in view?", "answer_contract": {"kind": "boolean"}}
    claim = {"kind": "count", "query": "red box", "edges": [1], "outcomes": ["no", "yes"]}
    script = [
        json.dumps([proposal, "nonsense"]),
        Calls(("detect_objects", {"query": "red box"})),
        json.dumps({"answer": "yes", "evidence_ids": ["visual:instance-1"], "claim": claim}),
    ]
    with ChatServer(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        models = {"author_model": "author", "oracle_model": "oracle"}
        generate_scripted(recording, output, question_mode="agentic", stop_index=1, **models)
    assert [request["model"] for request in server.requests] == ["author", "oracle", "oracle"]
    truth = read_ground_truth(output, 0)
    assert [(q.answer, q.basis) for q in truth.questions] == [("yes", "verified")]
    assert truth.author.rejections == ["proposal-2:not_an_object"]


def test_a_resume_sees_through_a_listed_name(recording, output, home):
    with ChatServer(["[]"]) as server:
        entry = f'[models."lab"]\nendpoint = "{server.url}"\nmodel = '
        (home / "models.toml").write_text(f'{entry}"small"')
        generate_scripted(recording, output, author_model="lab", stop_index=1)
        (home / "models.toml").write_text(f'{entry}"big"')
        with pytest.raises(InputError, match=r"served_as\.lab was 'small' and is now 'big'"):
            generate_scripted(recording, output, author_model="lab")


def test_the_recordings_warnings_are_kept(recording, output):
    run_sql(recording, "DELETE FROM lidar")
    generate_scripted(recording, output)
    [warning] = json.loads((output / "audit/run.json").read_text())["warnings"]
    assert "has no point cloud" in warning


def test_generating_from_python(recording, output, monkeypatch):
    monkeypatch.setattr(connect, "open_perception", lambda settings: ScriptedPerception())
    spec = {"recording": recording, "objects": ["red box"], "stop_index": 1, "output": output}
    dataset = groundqa.generate(spec)
    assert dataset.path == output
    assert (dataset[0].question, dataset[0].answer.value) == (
        "Is there a red box in the image?",
        "yes",
    )
    assert list(groundqa.generate(output / "audit" / "run.json")) == list(dataset)
