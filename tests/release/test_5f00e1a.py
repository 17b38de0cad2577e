"""The first release's reviews and evaluations."""

import json

import pytest

from tests.release.stored import DATASET, pick, run
from tests.support.chat_server import ChatServer
from tests.support.eval_api import list_models

CASES = 63


@pytest.fixture
def release():
    return "5f00e1a"


def test_reviews_are_kept(root, bo, recorded):
    verdicts = bo.get(f"{recorded['made']['shared']}/reviews").json()["verdicts"]
    assert verdicts == {"right": 1, "wrong": 1, "unclear": 1}

    run(root, f"export {DATASET} --format llava --split reviewed --output reviewed.json")
    assert len(json.loads((root / "reviewed.json").read_text())) == 2


def test_the_servers_evaluation_keeps_its_score_and_can_be_joined(api, root, ada, recorded):
    made = recorded["made"]
    old = recorded["routes"][made["evaluation"]]
    scores = ("total", "correct", "accuracy")
    assert pick(ada.get(made["evaluation"]).json()["summary"], *scores) == pick(
        old["summary"], *scores
    )
    assert "always-a" in ada.get(old["report"]).raise_for_status().text

    with ChatServer(["B"]) as chat:
        list_models(root / "home", chat.url, "always-b")
        request = {"run_id": old["run_id"], "model": "always-b", "generated_labels": True}
        ada.post("/evals", json=request).raise_for_status()
        api.work()
    (board,) = ada.get(f"/evals/leaderboards/{old['run_id']}").json()["boards"]
    assert {row["model"] for row in board["standings"]} == {"always-a", "always-b"}
    assert [row["informative"] for row in board["standings"]] == [0, 0]  # both scored for skill


def test_a_local_evaluation_is_not_paid_for_again(root):
    # Nothing listens at the stored endpoint, so every reply must come from the folder.
    again = (
        f"eval --dataset {DATASET} --model always-a --output evals/asked --generated-labels --json"
    )
    scores = pick(json.loads(run(root, f"{again} --reuse")), "total", "correct", "errored")
    assert scores == {"total": CASES, "correct": 20, "errored": 0}
