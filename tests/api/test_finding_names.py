"""Finding the names on a server, where only a worker may run the models."""

import pytest

from groundqa.errors import Outage
from groundqa_worker import frames
from tests.support.furnished import FurnishedPerception


@pytest.fixture
def furnished(api, monkeypatch):
    monkeypatch.setattr(frames, "_perception", lambda _: FurnishedPerception())


def submit(user):
    response = user.post("/runs", json={"recording": "scene", "stop_index": 1})
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def test_a_run_waits_for_a_worker_to_find_its_names(api, ada, furnished):
    run = submit(ada)
    assert api.start_tasks() == []
    assert "it is being planned: no scheduler is running" in ada.get(run).json()["waiting"]
    api.work()
    ended = ada.get(run).json()
    assert (ended["status"], ended["spec"]["objects"]) == ("succeeded", ["chair", "table"])
    assert ada.get(submit(ada)).json()["spec"]["objects"] == ["chair", "table"]


def test_an_outage_of_the_models_is_waited_out(api, ada, monkeypatch):
    class Down(FurnishedPerception):
        def detect(self, *_):
            raise Outage("the models are down")

    monkeypatch.setattr(frames, "_perception", lambda _: Down())
    run = submit(ada)
    api.work(rounds=1)
    waiting = ada.get(run).json()
    assert (waiting["status"], waiting["task"]["waiting"]) == ("queued", "the models are down")
    monkeypatch.setattr(frames, "_perception", lambda _: FurnishedPerception())
    api.let_time_pass()
    api.work()
    assert ada.get(run).json()["status"] == "succeeded"


def test_a_run_that_finds_nothing_says_so_and_frees_its_output(api, ada):
    run = submit(ada)
    api.work()
    ended = ada.get(run).json()
    assert (ended["status"], "no everyday object" in ended["error"]) == ("failed", True)
    submit(ada)


def test_cancelling_a_run_ends_its_search(ada):
    run = submit(ada)
    task = ada.get(run).json()["task"]["id"]
    ada.post(f"{run}/cancel").raise_for_status()
    assert ada.get(f"/tasks/{task}").json()["status"] == "cancelled"


def test_a_preview_is_its_users_own_and_replaces_the_one_before(api, ada, bo, furnished):
    earlier, latest, repeated = (
        ada.post(f"/previews/names?recording=scene{more}").headers["Location"]
        for more in ("&sync_tolerance_s=1", "", "")
    )
    assert (repeated, ada.get(latest).json()["names"]) == (latest, None)
    api.work()
    assert ada.get(earlier).json()["task"]["status"] == "cancelled"
    chair, table = ada.get(latest).json()["names"]
    assert (chair["name"], table["name"]) == ("chair", "table")
    assert chair["crop"].startswith("data:image/jpeg;base64,")
    assert bo.get(latest).status_code == 404
