"""What a run settles for itself: the names to ask about, and the range edges."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from groundqa.dataset.cases import load_cases
from groundqa.errors import InputError
from groundqa.generation.forecast import forecast
from groundqa.generation.local import plan_locally
from groundqa.generation.range_edges import edges_within_m
from groundqa.observation import finding, vocabulary
from groundqa.settings import Settings
from groundqa.sources.registry import RecordingOptions, open_source
from groundqa.spec import RunSpec
from groundqa_cli.commands.inspect import app
from groundqa_perception import connect
from tests.support import scenes
from tests.support.datasets import generate_scripted
from tests.support.furnished import BOX_OF, FurnishedPerception
from tests.support.scripted_perception import ScriptedPerception


def found(recording, perception):
    source = open_source(recording, RecordingOptions())
    return [one.name for one in finding.find_names(source, perception)]


def settled(output):
    spec = json.loads((output / "audit/run.json").read_text())["generation"]
    return spec["objects"], spec["range_edges_m"]


def test_only_plain_countable_things_are_tried():
    assert {"chair", "person", "laptop", "car"} <= set(vocabulary.findable())
    assert {"wall", "floor", "armchair", "woman", "stairs"}.isdisjoint(vocabulary.findable())


def test_a_name_needs_both_the_detector_and_the_namer(recording):
    perception = FurnishedPerception(
        detects=BOX_OF | {"television": "blue box", "sofa": "red box"},
        names=BOX_OF | {"microwave": "blue box"},
    )
    assert found(recording, perception) == ["chair", "table"]
    assert set(perception.calls) == {"detect", "score_names"}


@pytest.mark.parametrize(("views", "names"), [(1, []), (2, ["chair", "table"])])
def test_a_middling_box_must_be_seen_twice(recording, views, names):
    class Middling(FurnishedPerception):
        def detect(self, jpeg, queries, region=None):
            answers = super().detect(jpeg, queries, region)
            confidence = 0.25 if self.calls.count("score_names") < views else 0.15
            return [[replace(one, confidence=confidence) for one in boxes] for boxes in answers]

    assert found(recording, Middling()) == names


def test_the_namer_sees_few_crops_and_found_names_make_room(recording, monkeypatch):
    class Counting(FurnishedPerception):
        def score_names(self, jpeg, regions, names):
            crops.append(len(regions))
            return super().score_names(jpeg, regions, names)

    crops = []
    monkeypatch.setattr(finding, "CROPS_PER_VIEW", 1)
    scenes.damage_image(recording, 0)
    assert (found(recording, Counting()), crops) == (["chair", "table"], [1, 1])


def test_found_names_are_asked_about_and_kept_when_extending(recording, output):
    generate_scripted(recording, output, FurnishedPerception(), objects=None, stop_index=1)
    assert settled(output) == (["chair", "table"], [1, 2, 4])
    assert "Is there a chair in the image?" in {case.question for case in load_cases(output)}
    more = BOX_OF | {"sofa": "blue box"}
    generate_scripted(recording, output, FurnishedPerception(more, more), objects=None, stride=3)
    assert settled(output) == (["chair", "table"], [1, 2, 4])


def test_finding_nothing_is_said_plainly(recording, output):
    with pytest.raises(InputError, match=r"no everyday object in the 4 sampled views of scene\.db"):
        generate_scripted(recording, output, objects=None)
    assert not output.exists()
    generate_scripted(recording, output, objects=None, families=["presence", "camera_turn"])
    assert (
        "no everyday object" in json.loads((output / "audit/run.json").read_text())["warnings"][-1]
    )


@pytest.mark.parametrize("objects", [None, ["chair"]])
def test_families_that_name_no_object_look_for_none(recording, output, objects):
    perception = ScriptedPerception()
    made = generate_scripted(
        recording, output, perception, objects=objects, families=["camera_turn", "clear_path"]
    )
    assert (perception.calls, made.summary.boxes) == ([], {})
    assert "detector" not in str(made.summary.why_no_questions)


def test_a_forecast_counts_the_search_and_does_not_make_it(recording):
    perception = ScriptedPerception()
    spec = RunSpec(recording=str(recording), stop_index=1)
    plan = plan_locally(spec, Settings(), perception.models, None)
    expected = forecast(plan, perception.detector_traits())
    assert (expected.finds_names, expected.model_calls["detector"]) == (True, 1 + 4)
    assert perception.calls == []


def test_inspect_lists_the_names_and_draws_their_crops(recording, tmp_path, monkeypatch):
    monkeypatch.setattr(connect, "open_perception", lambda _: FurnishedPerception())
    arguments = [str(recording), "--crops", str(tmp_path / "names.png")]
    assert "--objects 'chair,table'" in CliRunner().invoke(app, arguments).stdout
    names = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)["names"]
    assert names == [{"name": "chair", "frame": 0}, {"name": "table", "frame": 0}]
    assert (tmp_path / "names.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("far_m", "edges_m"),
    [(0, [1, 2, 4]), (9, [1, 2, 4]), (12, [2, 5, 10]), (30, [5, 10, 20]), (200, [10, 20, 40])],
)
def test_the_last_bucket_is_within_reach(far_m, edges_m):
    assert edges_within_m(far_m) == edges_m


def test_a_far_cloud_widens_the_edges_unless_they_are_given(tmp_path, output, monkeypatch):
    monkeypatch.setattr(scenes, "WALL_RANGE_M", 50.0)
    street = scenes.write_scene_recording(tmp_path / "street.db")
    generate_scripted(street, output, start_index=2)
    assert "under 10 m" in {case.answer.value for case in load_cases(output)}
    generate_scripted(street, given := tmp_path / "given", stop_index=1, range_edges_m=[1, 2, 4])
    generate_scripted(street, given, stop_index=2)
    assert settled(given)[1] == [1, 2, 4]
