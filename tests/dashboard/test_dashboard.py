"""The dashboard in Chromium, on a real cluster with scripted models."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support import tick_logs as logs
from tests.support.browser import chromium_page
from tests.support.challenge import COUNT_MUGS, truth_row
from tests.support.chat_server import ChatServer
from tests.support.cluster import Cluster, scene_spec
from tests.support.dashboard import expect_text, follow, paste_spec, press
from tests.support.eval_api import list_models
from tests.support.eval_datasets import write_rows
from tests.support.scenes import write_scene_recording

pytestmark = [pytest.mark.services, pytest.mark.browser]

LONG_RUN_FRAMES = 50_000
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with (
        Cluster(folder, frames=LONG_RUN_FRAMES, delay_s=0.1, fsync=False) as cluster,
        ChatServer([f"A\n{MARKUP}"]) as chat,
    ):
        list_models(cluster.home, chat.url, "always-a")
        cluster.add_worker(slots=2)
        yield cluster


@pytest.fixture
def page():
    with chromium_page() as page:
        yield page


def arrive(page, cluster, name):
    """By the link that `groundqa up` prints."""
    client = cluster.add_user(name)
    page.goto(f"{cluster.url}/#token={client.token}")
    expect(page.get_by_role("heading", name="No runs yet")).to_be_visible()
    assert client.token not in page.url
    return client


def test_from_sign_in_through_a_run_and_a_review_to_a_report(page, cluster, tmp_path):
    page.goto(cluster.url)
    page.get_by_label("Token").fill(cluster.add_user("ada").token)
    press(page, "Sign in")
    expect_text(page, "Healthy")

    follow(page, "New run")
    page.locator("[data-for=recording]").set_input_files(
        write_scene_recording(tmp_path / "mine.db", 12)
    )
    expect_text(page, "12 frames will be made")
    expect(page.get_by_alt_text("Frame 0 with its point cloud")).to_be_visible()
    paste_spec(page, "twins: false")  # a twin shares its verdict, which would change the counts
    page.get_by_label("Objects", exact=True).fill("red box, blue box")
    press(page, "Start the run")
    expect_text(page, "12 of 12 frames")
    expect(page.locator(".run-head")).to_contain_text("Succeeded")

    page.get_by_label("Family").select_option("camera_range")
    page.get_by_label("Answer").select_option("1 to under 2 m")
    expect_text(page, "12 questions")
    page.get_by_role("button", name="How far is the nearest red box").first.click()
    expect(page.get_by_role("dialog").get_by_role("img")).to_have_accessible_name(
        "Frame 0. red box 1.50 m"
    )
    press(page, "Close")

    follow(page, "Review")
    for number, key in enumerate("rrrw", 1):
        expect_text(page, f"Case {number}")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        page.keyboard.press(key)
    expect_text(page, re.compile(r"^4 of \d+ reviewed"))
    expect(page.get_by_label("Label accuracy")).to_contain_text("3in the reviewed split")

    follow(page, "Download")
    page.get_by_label("Split").select_option("reviewed")
    with page.expect_download() as download:
        press(page, "Export")
    metadata = zipfile.ZipFile(download.value.path()).read("reviewed/metadata.jsonl")
    assert len(metadata.splitlines()) == 3

    follow(page, "Evaluate")
    press(page, "Evaluate a model")
    press(page, "Start the evaluation")
    expect(page.get_by_role("heading", name="Leaderboard")).to_be_visible()
    page.goto(cluster.url + page.get_by_role("link", name="always-a").get_attribute("href"))
    expect_text(page, MARKUP)


def test_errors_stand_beside_their_fields(page, cluster):
    arrive(page, cluster, "bo")
    follow(page, "New run")
    paste_spec(page, json.dumps(scene_spec("pasted", 2)))
    expect(page.get_by_label("Dataset name")).to_have_value("pasted")
    page.get_by_label("Stride").fill("0")
    press(page, "Start the run")
    expect(page.get_by_label("Stride")).to_have_accessible_description(re.compile("Give 1 or more"))
    expect(page.get_by_label("Stride")).to_be_focused()
    assert ["422" in problem for problem in page.problems] == [True]
    page.problems.clear()


def test_a_long_run_is_paged_and_the_page_outlasts_the_api(page, cluster):
    client = arrive(page, cluster, "cy")
    sizes = []
    page.on("response", lambda reply: sizes.append(int(reply.headers.get("content-length", 0))))
    run_id = client.submit(scene_spec("long", LONG_RUN_FRAMES))["id"]
    page.goto(f"{cluster.url}/#/runs/{run_id}/frames")
    expect_text(page, re.compile(r"frames/(s|min).* left"))
    page.get_by_label("From frame").fill("49990")
    page.keyboard.press("Enter")
    expect_text(page, "Frame 49999")
    expect(page.locator(".tile")).to_have_count(10)
    assert max(sizes) < 20_000
    assert page.problems == []

    cluster.api.kill()
    expect_text(page, "The server is not answering")
    cluster.api.start()
    expect(page.get_by_text("The server is not answering")).to_be_hidden()
    press(page, "Cancel")
    press(page, "Cancel the run")
    expect(page.get_by_role("button", name="Retry")).to_be_visible()
    assert all("net::ERR_" in problem for problem in page.problems)
    page.problems.clear()


def test_a_tick_log_is_uploaded_replayed_and_scored(page, cluster, tmp_path):
    arrive(page, cluster, "di")
    ticks = {"q_001": [logs.record(0, question_text=COUNT_MUGS + MARKUP)]}
    folder = logs.write_original_log(tmp_path / "trial", ticks, [(COUNT_MUGS, logs.count(2))])
    (tmp_path / "trial.zip").write_bytes(logs.zipped(folder))
    follow(page, "Tick logs")
    press(page, "Upload a log")
    page.get_by_label("Zipped log").set_input_files(tmp_path / "trial.zip")
    press(page, "Upload")
    reports = [page.get_by_role("link", name=MARKUP).get_attribute("href")]
    press(page, "Score as a challenge run")
    truth = write_rows(tmp_path / "gt.jsonl", [truth_row(COUNT_MUGS, 2)])
    page.get_by_label("Ground truth").set_input_files(truth)
    press(page, "Score")
    expect_text(page, "1 of 1 point")
    reports.append(page.get_by_role("link", name="trial").get_attribute("href"))
    for path in reports:
        page.goto(cluster.url + path)
        expect_text(page, COUNT_MUGS)
