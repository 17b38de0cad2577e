"""A replay as a job of the cluster."""

import json

import pytest

from groundqa.chat import client
from tests.support import tick_logs as logs
from tests.support.chat_server import ChatServer, Status, text_of
from tests.support.eval_api import LocalEvalApi, list_models

THREE = json.dumps(logs.count(3))


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", lambda _: 0)
    return LocalEvalApi(monkeypatch, max_active_runs=1)


@pytest.fixture
def chat(api):
    with ChatServer([THREE]) as chat:
        list_models(api.settings.home, chat.url, "large", "other")
        yield chat


@pytest.fixture
def ada(api):
    return api.sign_in("ada")


@pytest.fixture
def log(ada, tmp_path):
    """Two questions of 14 ticks, of which the last two say 4."""
    session = logs.write_counting_log(tmp_path / "logs", [3] * 12 + [4] * 2, ("Count a", "Count b"))
    return ada.post("/tick-logs", content=logs.zipped(session)).headers["Location"]


def start(user, log, model="large"):
    return user.post(f"{log}/replays", json={"model": model})


def test_a_cancelled_replay_keeps_its_replies_and_a_retry_asks_the_rest(api, chat, ada, log):
    path = start(ada, log).headers["Location"]
    api.work(rounds=1)
    assert 0 < ada.get(path).json()["done"] == len(chat.requests) < 28
    assert ada.delete(log).status_code == 409
    ada.post(f"{path}/cancel").raise_for_status()
    api.work()
    stopped = ada.get(path).json()
    assert (stopped["status"], stopped["summary"]["missing"]) == ("cancelled", 28 - stopped["done"])
    assert "Not replayed: " in ada.get(stopped["reports"][1]).text

    ada.post(f"{path}/retry").raise_for_status()
    api.work()
    ended = ada.get(path).json()
    assert (ended["status"], ended["summary"]["changed_by_question"]) == ("succeeded", [2, 2])
    assert len(chat.requests) == 28
    assert "Not replayed: " not in ada.get(ended["reports"][1]).text
    ada.delete(log).raise_for_status()
    assert ada.get(path).status_code == 404
    assert not list(api.settings.home.rglob("replay.json"))


def test_a_tick_that_always_fails_holds_up_no_other_and_can_be_retried(api, chat, ada, log):
    chat.script = lambda body: Status(500) if text_of(body).endswith("a Tick 2") else THREE
    path = start(ada, log).headers["Location"]
    api.work()
    assert ada.get(path).json()["summary"]["errored"] == 1
    chat.script, chat.requests = [THREE], []
    ada.post(f"{path}/retry").raise_for_status()
    api.work()
    assert (ada.get(path).json()["summary"]["errored"], len(chat.requests)) == (0, 1)


def test_it_has_the_limits_of_an_evaluation(api, chat, ada, log, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", chat.url)
    assert "is not listed" in start(ada, log, "gpt").json()["detail"]
    assert start(api.sign_in("bo"), log).status_code == 404
    path = start(ada, log).headers["Location"]
    assert start(ada, log).status_code == 409
    assert "limit of 1 active" in start(ada, log, "other").json()["detail"]
    list_models(api.settings.home, chat.url, "other")
    api.work(rounds=1)
    assert not chat.requests
    assert ada.get(path).json()["done"] == 0
