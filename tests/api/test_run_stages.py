"""A run on a server goes in stages, and a cancel in any of them loses no observation."""

import json
from pathlib import Path

import pytest

from groundqa.dataset.cases import load_cases
from groundqa.questions.registry import families, over_views
from groundqa_worker import frames
from tests.support.api import LocalApi
from tests.support.chat_server import ChatServer
from tests.support.cluster import public_files, scene_spec
from tests.support.datasets import generate_scripted
from tests.support.scenes import write_scene_recording
from tests.support.scripted_perception import ScriptedPerception


class Run:
    def __init__(self, api, user, output="scene", **fields):
        self.api, self.user = api, user
        created = user.post("/runs", json=scene_spec(output, 6, **fields)).raise_for_status().json()
        self.path, self.output = f"/runs/{created['id']}", Path(created["output"])

    def state(self):
        run = self.user.get(self.path).json()
        return run["status"], run["stage"], run["frames"]["observed"], run["frames"]["done"]

    def statuses(self, **wanted):
        listed = self.user.get(f"{self.path}/frames", params=wanted).json()
        return [frame["status"] for frame in listed["items"]]

    def work_until(self, stage):
        while self.state()[1] != stage:
            self.api.work(rounds=1)

    def post(self, verb):
        self.user.post(f"{self.path}/{verb}").raise_for_status()

    def published(self):
        return len({case.frame_index for case in load_cases(self.output)})


@pytest.fixture
def perception(api, monkeypatch):
    models = ScriptedPerception()
    monkeypatch.setattr(frames, "_perception", lambda _: models)
    return models


def test_a_run_shows_its_stage_and_loads_no_model_to_ask(api, ada, monkeypatch):
    run = Run(api, ada)
    api.work(rounds=1)
    assert run.state() == ("running", "observe", 2, 0)
    assert run.statuses() == ["observed"] * 2 + ["queued"] * 4
    run.work_until("map")
    assert run.state() == ("running", "map", 6, 0)
    monkeypatch.setattr(frames, "_perception", lambda _: pytest.fail("a model was loaded"))
    run.work_until("ask")
    api.work(rounds=1)
    assert run.state() == ("running", "ask", 6, 2)
    assert run.statuses() == ["done"] * 2 + ["observed"] * 4
    assert (len(run.statuses(status="observed")), run.statuses(status="queued")) == (4, [])
    api.work()
    assert run.state() == ("succeeded", None, 6, 6)


@pytest.mark.parametrize("has_worker", [True, False])
@pytest.mark.parametrize(("stage", "kept"), [("observe", 2), ("map", 6), ("ask", 6)])
def test_a_cancel_stops_the_models_and_publishes_what_they_observed(
    api, ada, perception, stage, kept, has_worker
):
    run = Run(api, ada)
    api.work(rounds=1)
    run.work_until(stage)
    calls = len(perception.calls)
    run.post("cancel")
    api.work() if has_worker else api.keep_house()
    assert run.state() == ("cancelled", None, kept, kept)
    assert (run.published(), len(perception.calls)) == (kept, calls)

    run.post("retry")
    assert run.state() == ("queued", run.state()[1], kept, kept)
    undisturbed = Run(api, ada, "undisturbed")
    api.work()
    assert run.state() == ("succeeded", None, 6, 6)
    assert public_files(run.output) == public_files(undisturbed.output)


def test_a_cancel_ends_even_if_what_was_observed_can_no_longer_be_asked_about(api, ada):
    run = Run(api, ada)
    api.work(rounds=1)
    write_scene_recording(api.recording, frames=5)
    run.post("cancel")
    api.keep_house()
    assert run.state() == ("cancelled", None, 2, 0)
    assert "scene.db has changed" in ada.get(run.path).json()["error"]


@pytest.mark.parametrize("stage", ["observe", "ask"])
def test_a_cancel_is_no_way_past_the_quota(monkeypatch, home, stage):
    api = LocalApi(monkeypatch, user_quota_mb=1)
    run = Run(api, api.sign_in("ada"))
    api.work(rounds=1)
    run.work_until(stage)
    observed = run.state()[2]
    (large := home / "users/ada/large").write_bytes(bytes(2 << 20))
    run.post("cancel")
    run.work_until("ask")
    api.keep_house()
    assert run.state() == ("cancelled", None, observed, 0)
    assert "over ada's disk quota" in run.user.get(run.path).json()["error"]
    large.unlink()
    run.post("retry")
    api.work()
    assert run.state() == ("succeeded", None, 6, 6)


def test_a_cancel_stops_the_oracle_too_and_a_retry_observes_nothing_again(
    api, ada, home, perception
):
    proposal = {"question": "Is a red box in view?", "answer_contract": {"kind": "boolean"}}
    with ChatServer([json.dumps([proposal])] * 6 + ["I give up"] * 60) as server:
        (home / "models.toml").write_text(f'[models.lab]\nendpoint = "{server.url}"\n')
        run = Run(api, ada, objects=None, question_mode="agentic", author_model="lab")
        run.work_until("ask")
        run.post("cancel")
        api.work()
        assert (run.state(), len(server.requests)) == (("cancelled", None, 6, 0), 6)
        run.post("retry")
        api.work()
    assert run.state() == ("succeeded", None, 6, 6)
    assert sum("image_url" in json.dumps(request) for request in server.requests) == 6


def test_frames_that_the_dataset_holds_are_not_asked_about_again(api, ada):
    Run(api, ada, stride=2)
    api.work()
    run = Run(api, ada)
    run.work_until("ask")
    assert run.statuses() == ["done", "observed"] * 3


def test_a_familys_labels_are_the_same_alone_on_a_server_as_among_all_locally(api, ada, tmp_path):
    generate_scripted(api.recording, tmp_path / "all", families="all", stop_index=2)
    among_all = load_cases(tmp_path / "all")
    asked = sorted({case.family for case in among_all})
    assert len(asked) > sum(not over_views(name) for name in families()) / 2
    for family in asked:
        run = Run(api, ada, family, families=[family], stop_index=2)
        api.work()
        assert load_cases(run.output) == [case for case in among_all if case.family == family]
