"""The Tick logs and Challenge pages, in Chromium on an API that runs in this process."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import tick_logs as logs
from tests.support.browser import watched_page
from tests.support.challenge import COUNT_MUGS, NEAR_CRATE, box_output, truth_row
from tests.support.chat_server import ChatServer
from tests.support.cli import groundqa
from tests.support.dashboard import expect_text, field, follow, press
from tests.support.eval_api import list_models
from tests.support.walk_runs import WalkRun

pytestmark = pytest.mark.browser

TRUTH = json.dumps(truth_row(COUNT_MUGS, 3)) + "\n"


@pytest.fixture
def page(api, browser, user):
    with watched_page(browser) as page:
        page.goto(f"{api.url}/#token={user.token}")
        yield page
        page.problems[:] = [one for one in page.problems if "status of 4" not in one]


def file(name, content):
    content = content.encode() if isinstance(content, str) else content
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def prediction(value):
    return json.dumps({"question": COUNT_MUGS, "prediction": logs.count(value)}) + "\n"


def write_session(folder, submitted):
    """Every tick says 3."""
    ticks = [logs.record(n, question_text=COUNT_MUGS, output=logs.count(3)) for n in range(3)]
    return logs.write_original_log(
        folder, {"q_001_how_many_mugs": ticks}, [(COUNT_MUGS, logs.count(submitted))]
    )


def upload(page, folder):
    follow(page, "Tick logs")
    press(page, "Upload a log")
    field(page, "Zipped log").set_input_files(file("log.zip", logs.zipped(folder)))
    press(page, "Upload")


def score(page, truth, *predictions):
    follow(page, "Challenge")
    press(page, "Score a run")
    field(page, "Ground truth").set_input_files(truth)
    field(page, "Predictions").set_input_files(list(predictions))
    press(page, "Score")


def test_several_sessions_are_named_as_several_and_an_odd_submission_is_marked(page, tmp_path):
    write_session(tmp_path / "logs/monday", submitted=3)
    write_session(tmp_path / "logs/tuesday", submitted=4)
    upload(page, tmp_path / "logs")
    expect(page.get_by_role("heading", level=1)).to_have_text("monday and 1 more")
    odd = "4 was submitted, but the last tick to answer said 3."
    expect(page.get_by_text(odd)).to_have_count(1)
    with page.expect_popup() as opened:
        page.get_by_role("link", name=COUNT_MUGS).last.click()
    expect(opened.value.locator("#final-answer")).to_contain_text(odd)
    press(opened.value, "Another answer submitted · 1")
    expect(opened.value.locator("#position")).to_contain_text("3 of 3")

    press(page, "Score as a challenge run")
    field(page, "Ground truth").set_input_files(file("gt.jsonl", TRUTH))
    press(page, "Score")
    expect_text(
        page, "logs/monday/predictions.jsonl scores 1, logs/tuesday/predictions.jsonl scores 0"
    )


def test_two_files_of_predictions_are_named_as_two_and_each_is_scored_alone_too(page):
    score(
        page,
        file("gt.jsonl", TRUTH),
        file("a.jsonl", prediction(3)),
        file("b.jsonl", prediction(9)),
    )
    expect(page.get_by_role("link", name="a.jsonl and 1 more")).to_be_visible()
    expect_text(page, re.compile(r"a\.jsonl scores 1, .*b\.jsonl scores 0"))


def test_an_error_stands_under_the_file_that_has_it_whatever_the_names(page):
    score(page, file("gt.jsonl", TRUTH), file("pred_for_gt.jsonl", "{oops"))
    expect(field(page, "Predictions")).to_have_accessible_description(re.compile("not valid JSON"))
    expect(field(page, "Ground truth")).not_to_have_attribute("aria-invalid", "true")

    no_list = truth_row(NEAR_CRATE, {"object_id": 3}) | {"object_list": None}
    field(page, "Ground truth").set_input_files(file("same.jsonl", json.dumps(no_list)))
    field(page, "Predictions").set_input_files(file("same.jsonl", prediction(3)))
    press(page, "Score")
    expect(field(page, "Ground truth")).to_have_accessible_description(
        re.compile("has no object_list")
    )


def test_a_log_is_replayed_with_a_listed_model(page, api, tmp_path):
    with ChatServer(["There are 3."]) as chat:
        list_models(api.settings.home, chat.url, "large")
        upload(page, logs.write_counting_log(tmp_path / "logs"))
        press(page, "Replay with another model")
        expect_text(page, "path stays the logged one")
        press(page, "Start the replay")
        expect_text(page, "0 of 5 ticks")
        api.work()
    expect_text(page, "Differs on 3 of 5 ticks")
    with page.expect_popup() as opened:
        follow(page, f"Compare: {logs.QUESTION}")
    expect(opened.value.locator(".sides strong")).to_have_text(["3", "3"])


def test_answers_are_judged_by_a_datasets_map_here_and_by_the_command(
    page, api, user, tmp_path, monkeypatch
):
    run = WalkRun(api, user, monkeypatch)
    api.work()
    answers = [
        ("Find the sofa.", box_output((1.4, 4.6, 0.35), (1.2, 0.7, 0.7))),
        ("How many chairs are there?", logs.count(0)),
        ("How many sofas are there?", logs.count(1)),
    ]
    ticks = {
        f"q_00{n}": [logs.record(n, question_text=text, question_type=None)]
        for n, (text, _) in enumerate(answers)
    }
    session = logs.write_original_log(tmp_path / "session", ticks, answers)
    upload(page, session)
    press(page, "Judge by a map")
    press(page, "Judge")
    expect(page.locator(".rows .pill")).to_have_text(["Right", "Wrong", "Cannot be told"])
    expect(page.locator("img.judged-map").first).to_have_js_property("naturalWidth", 420)
    with page.expect_popup() as opened:
        follow(page, "Find the sofa.")
    expect(opened.value.locator("#judged-map [data-kind=answer]")).to_be_visible()

    said = groundqa("report", session, "--map", run.root).stderr
    assert re.findall(r"(?m)^  (Right|Wrong|Cannot be told)\.", said) == [
        "Right",
        "Wrong",
        "Cannot be told",
    ]
