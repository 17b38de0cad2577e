import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.scoring.running import perfect
from tests.support.chat_server import HANG_UP, ChatServer, Status, text_of
from tests.support.cli import GROUNDQA, groundqa
from tests.support.eval_datasets import read_rows, write_rows


def eval_arguments(dataset):
    return ["eval", "--dataset", str(dataset), "--model", "m", "--concurrency", "1", "--json"]


def test_faults_lose_no_case_and_no_key_is_stored(dataset, home):
    faults = {2: Status(429, headers={"Retry-After": "0"}), 5: Status(500), 9: HANG_UP}
    with ChatServer(lambda body: faults.get(len(server.requests)) or perfect(body)) as server:
        env = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-secret"}
        scores = json.loads(groundqa(*eval_arguments(dataset), env=env).stdout)
    expected = {"total": 12, "correct": 12, "accuracy": 1}
    expected |= dict.fromkeys(["wrong", "unparsed", "truncated", "errored", "missing"], 0)
    assert scores.items() >= expected.items()
    assert (len(scores["interval"]), scores["by_family"]["presence"]["total"]) == (2, 4)
    assert Path(scores["report"]).is_relative_to(home / "evals")
    assert not [p for p in home.rglob("*") if p.is_file() and b"sk-secret" in p.read_bytes()]


@pytest.mark.parametrize(("stop", "in_all"), [(signal.SIGKILL, 13), (signal.SIGTERM, 12)])
def test_a_stopped_evaluation_never_asks_for_a_reply_it_was_given(dataset, stop, in_all):
    halfway, go_on = threading.Event(), threading.Event()

    def pausing(body):
        if len(server.requests) == 7:
            halfway.set()
            go_on.wait(120)
        return perfect(body)

    with ChatServer(pausing) as server:
        env = {**os.environ, "OPENAI_BASE_URL": server.url}
        command = [*GROUNDQA, *eval_arguments(dataset)]
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
            assert halfway.wait(120)
            process.send_signal(stop)
            process.stderr.readline()
            go_on.set()
            assert b"Traceback" not in process.stderr.read()
        assert process.returncode in (130, -signal.SIGKILL)
        assert json.loads(groundqa(*eval_arguments(dataset), env=env).stdout)["correct"] == 12
    # Only SIGKILL repeats anything: the one request whose reply had not come.
    assert len(server.requests) == in_all


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("cases.jsonl", {"id": "go2-0-presence"}, "repeated"),
        ("labels.jsonl", {"answer": "up"}, "not among the choices"),
        ("cases.jsonl", {"image": "assets/none.jpg"}, "missing"),
        ("cases.jsonl", {"image": "../office.jpg"}, "outside"),
    ],
)
def test_a_broken_dataset_is_refused_before_any_request(dataset, home, name, change, cause):
    rows = read_rows(dataset / name)
    write_rows(dataset / name, [*rows[:-1], rows[-1] | change])
    with ChatServer(perfect) as server:
        result = groundqa(*eval_arguments(dataset), env={"OPENAI_BASE_URL": server.url})
    assert (result.returncode, server.requests, list(home.iterdir())) == (2, [], [])
    assert f"{name}:12" in result.stderr
    assert cause in result.stderr


def test_predictions_are_scored_and_compared(dataset, tmp_path):
    labels = read_rows(dataset / "labels.jsonl")
    for name, rows in (("a", labels), ("b", [*labels[:9], {"id": "stray", "answer": "no"}])):
        path = write_rows(tmp_path / f"{name}.jsonl", rows)
        result = groundqa(
            "eval", "--dataset", dataset, "--predictions", path, "--output", name, cwd=tmp_path
        )
    assert "9 correct, 0 wrong, 0 unparsed, 0 truncated, 0 errored, 3 missing" in result.stdout
    assert "not in the dataset: 1" in result.stderr
    compared = groundqa("compare", "a", "b", cwd=tmp_path).stdout
    assert "+25.0" in compared
    assert "No winner is named, because an evaluation is incomplete" in compared


@pytest.mark.parametrize("flags", [[], ["--predictions", "p", "--circular"]])
def test_flags_that_do_not_fit_are_refused(dataset, flags):
    result = groundqa("eval", "--dataset", dataset, *flags)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_reuse_is_announced_and_a_fresh_start_asks_again(dataset, home, tmp_path):
    (tmp_path / "prompt.txt").write_text("Look closely. {question}\r\n{choices}", "utf-8-sig")
    arguments = [*eval_arguments(dataset), "--prompt", tmp_path / "prompt.txt"]
    reply = {"choices": [{"message": {"content": "A"}}], "model": "m-0614"}
    with ChatServer([reply | {"usage": {"prompt_tokens": 500, "completion_tokens": 5}}]) as server:
        (home / "models.toml").write_text(
            f'[models.m]\nendpoint = "{server.url}"\ninput_price = 2\noutput_price = 10\n'
            'request = { reasoning_effort = "low" }'
        )
        first, again, fresh = (
            groundqa(*arguments, *more) for more in ([], ["--reuse"], ["--fresh"])
        )
    assert [json.loads(run.stdout)["reused"] for run in (first, again, fresh)] == [0, 12, 0]
    assert "stored replies reused: 12, up to" in again.stderr
    assert (len(server.requests), server.requests[0]["reasoning_effort"]) == (24, "low")
    start = "Look closely. Is there a chair in the image?\nA."
    assert any(text_of(body).startswith(start) for body in server.requests)
    scores = json.loads(fresh.stdout)
    assert (scores["model_versions"], scores["skill"]) == (["m-0614"], 0)
    assert scores["cost"] == pytest.approx(12 * (500 * 2 + 5 * 10) / 1e6)
    assert scores["setup"]["prompt"] == "Look closely. {question}\n{choices}"
