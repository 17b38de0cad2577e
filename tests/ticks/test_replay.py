"""Replaying a log with another model, which is a scripted endpoint."""

import json

import pytest
from playwright.sync_api import expect

import groundqa
from groundqa.chat import client
from groundqa.errors import InputError, Outage
from groundqa.files.images import data_url
from tests.support import cli
from tests.support import tick_logs as logs
from tests.support.browser import chromium_page
from tests.support.chat_server import ChatServer, Status, Truncated, images_of, text_of
from tests.support.eval_api import list_models

THREE = json.dumps(logs.count(3, "<b>three</b> in view"))


@pytest.fixture
def chat(home, monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", lambda _: 0)
    with ChatServer([THREE]) as chat:
        list_models(home, chat.url, "large", "other")
        yield chat


@pytest.fixture
def session(tmp_path):
    return logs.write_counting_log(tmp_path / "logs")


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_each_tick_is_sent_as_logged_and_the_log_stays_as_it_is(chat, session, tmp_path):
    before = files_in(tmp_path / "logs")
    done = cli.groundqa("replay", session, "--model", "large", "--output", tmp_path / "r", "--json")
    found = json.loads(done.stdout)
    assert [found[key] for key in ("ticks", "changed", "errored")] == [5, 3, 0]
    assert found["report"] == str(tmp_path / "r/report.html")
    images = sorted(session.glob("q_*/images/*"))
    for index, (request, image) in enumerate(zip(chat.requests, images, strict=True)):
        assert request["messages"][0] == {"role": "system", "content": "Count."}
        assert text_of(request) == f"Count.\n{logs.QUESTION} Tick {index}"
        assert images_of(request) == [data_url(image.read_bytes())]
    assert files_in(tmp_path / "logs") == before


def test_it_resumes_after_an_outage_and_asks_only_what_is_new(chat, session):
    chat.script = [THREE, THREE, Status(503)]
    with pytest.raises(Outage, match="run the same command again"):
        groundqa.replay(session, "large")
    chat.script, chat.requests = [THREE], []
    found = groundqa.replay(session, "large")
    assert (len(chat.requests), found.reused, found.changed, found.errored) == (3, 2, 3, 0)

    [folder] = session.glob("q_*")
    records = logs.records_in(folder)
    records[0]["user_text"] = "Edited"
    logs.write_lines(folder / "ticks.jsonl", [*records, logs.record(5)])
    assert groundqa.replay(session, "large").reused == 4
    assert groundqa.replay(session, "large", fresh=True).reused == 0


def test_a_tick_that_fails_costs_that_tick_and_is_never_sent_blind(chat, session):
    failures = {"Tick 1": Status(400), "Tick 2": Status(500), "Tick 3": Truncated('{"kind": "num')}
    chat.script = lambda body: failures.get(text_of(body)[-6:], THREE)
    min(session.glob("q_*/images/*")).unlink()
    found = groundqa.replay(session, "large")
    assert (found.ticks, found.changed, found.errored) == (5, 1, 4)
    assert found.first_error == "the image is missing from the log"
    assert all(map(images_of, chat.requests))


CHAIR = logs.reference("chair", 1, 2)


@pytest.mark.parametrize(
    ("logged", "reply", "differs"),
    [
        (logs.count(3), f"<think>{json.dumps(logs.count(9))}</think>```json\n{THREE}\n```", False),
        (logs.count(3), '{"value": 3.0}', False),
        (logs.count(3), "I can see three pillows.", False),
        (logs.count(3), "There are 4.", True),
        (logs.count(3), "I cannot tell.", True),
        (logs.count(3), "", True),
        (logs.count(3), json.dumps(logs.go_to(3, 3)), True),
        (logs.go_to(1, 1), json.dumps(logs.go_to(1.2, 1)), False),
        (logs.go_to(1, 1), json.dumps(logs.go_to(2, 1)), True),
        (CHAIR, json.dumps(logs.reference("Chair", 1.1, 2)), False),
        (CHAIR, json.dumps(logs.reference("chair", 3, 2)), True),
        ("turn left", "turn left\n", False),
        ({"action": "left", "speed": 1}, '{"speed": 1, "action": "left"}', False),
        (None, THREE, True),
    ],
)
def test_outputs_are_compared_by_what_they_answer(chat, tmp_path, logged, reply, differs):
    chat.script = [reply]
    log = logs.write_lines(tmp_path / "q_001/ticks.jsonl", [logs.record(0, output=logged)])
    found = groundqa.replay(log, "large")
    assert (found.changed, found.errored) == (differs, 0)


def test_an_output_that_would_mix_models_or_change_the_log_is_refused(chat, session, tmp_path):
    folder = groundqa.replay(session, "large").output
    refusals = {
        folder: "holds a replay with large",
        session / "replay": "inside the log",
        tmp_path: "holds other files",
    }
    for output, cause in refusals.items():
        with pytest.raises(InputError, match=cause):
            groundqa.replay(session, "other", output=output)
    (folder / "replay.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer format"):
        groundqa.replay(session, "large")


@pytest.mark.browser
def test_the_player_shows_both_outputs_and_latencies_and_that_the_path_is_logged(chat, tmp_path):
    session = logs.write_counting_log(
        tmp_path / "logs", questions=(logs.QUESTION, "How many cups?")
    )
    with chromium_page() as page:
        page.goto(groundqa.replay(session, "large").report.as_uri())
        expect(page.locator("#open-loop")).to_contain_text("path stays the logged one")
        page.get_by_role("link", name="How many cups?").click()
        expect(page.locator("#open-loop")).to_be_visible()
        page.get_by_role("button", name="Replay differs · 3").click()
        expect(page.locator("#position")).to_contain_text("3 of 5")
        expect(page.locator(".sides strong")).to_have_text(["4", "3"])
        expect(page.locator("#replay-rationale")).to_have_text("<b>three</b> in view")
        expect(page.locator("#kind")).to_have_text("numerical · 200 ms")
        expect(page.locator("#replay-kind")).to_contain_text(" ms")
        expect(page.locator("#table .tag.differs")).to_have_count(3)
