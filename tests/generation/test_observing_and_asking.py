"""What is observed does not depend on the families, and asking needs no vision model."""

import json

import pytest

from groundqa.dataset.records import read_ground_truth
from groundqa.generation.asking import FrameAsker
from groundqa.generation.local import plan_locally
from groundqa.generation.observing import FrameObserver, ObservedFrame
from groundqa.mapping.objects import RecordingMap
from groundqa.questions.registry import families
from groundqa.settings import Settings
from groundqa.spec import parse_spec
from tests.support.chat_server import Calls, ChatServer
from tests.support.datasets import generate_scripted
from tests.support.eval_api import list_models
from tests.support.scenes import BOXES
from tests.support.scripted_perception import NAMES, ScriptedPerception


class OutlinesPartOfGreen(ScriptedPerception):
    """So the green box is in doubt as soon as its mask is looked at."""

    def segment_boxes(self, jpeg, boxes):
        masks = super().segment_boxes(jpeg, boxes)
        for box, mask in zip(boxes, masks, strict=True):
            if box == BOXES["green box"]:
                mask[: int(box.y_max) - 12] = False
        return masks


def stages(recording, output, perception, **fields):
    spec = parse_spec({"recording": str(recording), "output": str(output), **fields})
    plan = plan_locally(spec, Settings(), perception.models, None)
    observer = FrameObserver(plan, perception, Settings())
    return observer, lambda connect: FrameAsker(plan, Settings(), connect)


def no_models():
    raise AssertionError("asking wanted the vision models")


def outcomes(result):
    return {one.question: one.answer or one.reason for one in result.truth.questions}


def test_a_family_gives_the_same_labels_in_any_company(recording, tmp_path):
    def questions(family):
        fields = {"families": [family], "objects": [*NAMES, "dog", "cat"], "stop_index": 1}
        generate_scripted(recording, tmp_path / family, OutlinesPartOfGreen(), **fields)
        return read_ground_truth(tmp_path / family, 0).questions

    together = questions("all")
    for family in (name for name, one in families().items() if one.needs not in ("poses", "map")):
        assert questions(family) == [one for one in together if one.family == family], family
    assert len({one.family for one in together if one.status == "answered"}) >= 10


def test_a_stored_frame_is_small_and_is_asked_with_no_model(recording, output):
    fields = {"objects": [*NAMES, "dog"], "families": "all"}
    observer, asker = stages(recording, output, ScriptedPerception(), **fields)
    observed = observer.observe(0)
    stored = observed.model_dump_json()
    assert len(stored) < 20_000
    assert observed.sure_names == set(NAMES)
    red = next(one for one in observed.observation.sightings if one.name == "red box")
    assert (red.box_xyxy, red.mask.sum()) == (BOXES["red box"], BOXES["red box"].area)
    assert all(BOXES["red box"].holds(u, v) for u, v, _ in red.measurement.points_uvr)

    restored = ObservedFrame.model_validate_json(stored)
    assert (restored, restored.model_dump_json()) == (observed, stored)
    result = asker(no_models).ask(restored, RecordingMap(recognised_names=observed.sure_names))
    assert result == asker(no_models).ask(
        observed, RecordingMap(recognised_names=observed.sure_names)
    )
    assert outcomes(result)["Is there a dog in the image?"] == "no"


def test_families_that_name_no_object_call_no_model(recording, output):
    perception = ScriptedPerception()
    generate_scripted(recording, output, perception, families=["clear_path", "camera_turn"])
    assert not perception.calls


@pytest.mark.parametrize(
    ("name", "recognised", "outcome"),
    [
        ("game controller", [], "unrecognised_name"),
        ("Game Controller", ["game controller"], "no"),
        ("yellow box", ["red box"], "unrecognised_name"),
        ("couch", [], "no"),
    ],
)
def test_a_no_needs_evidence_that_the_models_can_see_the_thing(
    recording, output, name, recognised, outcome
):
    observer, asker = stages(recording, output, ScriptedPerception(), objects=[name])
    result = asker(no_models).ask(observer.observe(0), RecordingMap(recognised_names=recognised))
    assert list(outcomes(result).values()) == [outcome, {"no": "0"}.get(outcome, outcome)]


def test_a_name_that_is_never_sure_gets_no_label(recording, output):
    summary = generate_scripted(recording, output, objects=["game controller"]).summary
    assert summary.accepted_question_count == 0
    assert {one.reason for one in read_ground_truth(output, 0).questions} == {"unrecognised_name"}


def test_an_image_authors_questions_survive_storing(recording, output, home):
    items = [
        {"kind": "largest_in_image", "object_queries": ["red box", "blue box"]},
        {"kind": "within_distance", "object_query": "red box", "threshold_m": 2},
    ]
    with ChatServer([json.dumps(items)]) as server:
        list_models(home, server.url, "author")
        fields = {"author_model": "author", "families": ["largest_in_image", "within_distance"]}
        observer, asker = stages(recording, output, ScriptedPerception(), **fields)
        stored = observer.observe(0).model_dump_json()
    result = asker(no_models).ask(ObservedFrame.model_validate_json(stored), RecordingMap())
    assert list(outcomes(result).values()) == ["areas_too_close", "yes"]
    assert result.truth.author.replies == [json.dumps(items)]


@pytest.mark.parametrize(
    ("name", "listed", "outcome"),
    [("dog", True, "no"), ("dog", False, "no"), ("game controller", True, "invalid_citation")],
)
def test_the_oracle_calls_a_model_only_for_a_noun_of_its_own(
    recording, output, home, name, listed, outcome
):
    question = {"question": f"Is there a {name}?", "answer_contract": {"kind": "boolean"}}
    script = [
        json.dumps([question | {"object_queries": [name] if listed else ["red box"]}]),
        Calls(("detect_objects", {"query": name})),
        json.dumps({"answer": "no", "evidence_ids": [f"absence:{name}"]}),
    ]
    perception = ScriptedPerception()
    with ChatServer(script) as server:
        list_models(home, server.url, "author")
        fields = {"author_model": "author", "question_mode": "agentic"}
        observer, asker = stages(recording, output, perception, **fields)
        observed = observer.observe(0)
        result = asker(no_models if listed else lambda: perception).ask(observed, RecordingMap())
    assert list(outcomes(result).values()) == [outcome]
