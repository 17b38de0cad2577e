"""Evaluating and comparing models, in Chromium on an API that runs in this process."""

from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from groundqa.files.images import data_url
from tests.scoring.running import perfect
from tests.support.browser import watched_page
from tests.support.chat_server import ChatServer, Status, images_of, text_of
from tests.support.eval_api import list_models
from tests.support.eval_datasets import write_dataset, write_split, write_targets

pytestmark = pytest.mark.browser
expect.set_options(timeout=120_000)

MODELS = {"looks": perfect, "guesses": lambda _: "A", "refuses": lambda _: Status(400, "no images")}


def test_the_leaderboard_leads_with_skill_and_compares_any_two(api, browser, user):
    root = write_dataset(api.settings.home / "users" / user.name / "datasets/street", frames=16)
    [dataset] = user.get("/datasets").json()["items"]
    write_split(root, "nothing", [])
    with (
        ChatServer(lambda body: MODELS[body["model"]](body)) as chat,
        watched_page(browser) as page,
    ):
        list_models(api.settings.home, chat.url, *MODELS)
        for model in MODELS:
            user.post("/evals", json={"dataset_id": dataset["id"], "model": model})
        page.goto(f"{api.url}/#token={user.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{api.url}/#/datasets/{dataset['id']}/evals")
        page.get_by_role("button", name="Evaluate a model").click()
        expect(page.get_by_label("Split").locator("option")).to_have_text(["All cases"])
        page.get_by_label("Model", exact=True).select_option("guesses")
        sent = f"Pictures are sent to {chat.endpoint().host}, for the model guesses."
        expect(page.locator("dialog")).to_contain_text(sent)
        page.get_by_label("Tokens for a reply").fill("2,000")
        page.get_by_text("More options").click()
        page.get_by_label("Prompt").fill("Be brief. {question}")
        page.get_by_role("button", name="Start the evaluation").click()
        expect(page.locator("dialog")).to_have_count(0)
        api.work()
        assert any(r["max_tokens"] == 2000 and "Be brief" in text_of(r) for r in chat.requests)

        page.reload()
        rows = page.locator(".board table").first.locator("tbody tr")
        expect(rows).to_contain_text(["looks", "Clearly behind", "Clearly behind"])
        expect(rows.first.locator("td.number strong")).to_have_text("1.00")
        expect(page.locator(".comparison")).to_contain_text("looks is better")
        page.get_by_label("First model").select_option("2")
        expect(page.locator(".comparison")).to_contain_text("cannot tell the two apart")
        refused = page.locator("li", has_text="refuses")
        expect(refused).to_contain_text("No reply, so no score")
        assert "0%" not in refused.inner_text()


def test_a_finished_evaluation_is_asked_again_unless_reuse_is_chosen(api, browser, user):
    write_dataset(api.settings.home / "users" / user.name / "datasets/street")
    [dataset] = user.get("/datasets").json()["items"]
    with ChatServer(perfect) as chat, watched_page(browser) as page:
        list_models(api.settings.home, chat.url, "m")
        page.goto(f"{api.url}/#token={user.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{api.url}/#/datasets/{dataset['id']}/evals")
        for stored, requests in (("", 12), ("reuse", 12), ("", 24)):
            page.get_by_role("button", name="Evaluate a model").click()
            page.get_by_text("More options").click()
            page.get_by_label("If it was evaluated before").select_option(stored)
            page.get_by_role("button", name="Start the evaluation").click()
            expect(page.locator("dialog")).to_have_count(0)
            api.work()
            assert len(chat.requests) == requests
            page.reload()


def test_the_new_run_form_says_where_the_default_author_gets_the_frames(api, browser, user):
    catalog = 'default_author = "lab"\n[models.lab]\nendpoint = "http://localhost:8000/v1"'
    (api.settings.home / "models.toml").write_text(catalog)
    with watched_page(browser) as page:
        page.goto(f"{api.url}/#token={user.token}")
        page.get_by_role("link", name="New run").first.click()
        page.get_by_label("Recording", exact=True).select_option("scene.db")
        expect(page.locator(".forecast")).to_contain_text(
            "sent to localhost:8000, for the model lab"
        )
        page.get_by_label("Objects").fill("chair")
        expect(page.locator(".forecast")).not_to_contain_text("Pictures")


def test_misread_points_get_no_rank_and_an_export_takes_a_convention(api, browser, user):
    root = api.settings.home / "users" / user.name / "datasets/targets"
    centres = write_targets(root, 24, 0.05, (64, 48))
    [dataset] = user.get("/datasets").json()["items"]
    replies = {
        data_url((root / f"{n}.png").read_bytes()): str((centre * 1000).round().tolist())
        for n, centre in enumerate(centres)
    }
    with (
        ChatServer(lambda body: replies[images_of(body)[0]]) as chat,
        watched_page(browser) as page,
    ):
        list_models(api.settings.home, chat.url, "pixels", "thousand")
        for points in ("pixels", "thousand"):
            user.post(
                "/evals", json={"dataset_id": dataset["id"], "model": points, "points": points}
            )
        api.work()
        page.goto(f"{api.url}/#token={user.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{api.url}/#/datasets/{dataset['id']}/evals")
        rows = page.locator(".board table").first.locator("tbody tr")
        expect(rows).to_contain_text(["points as thousand", "Points look misread"])
        expect(rows.locator("td:first-child")).to_have_text(["1", ""])

        page.get_by_role("link", name="Download").click()
        page.get_by_label("Format").select_option("llava")
        page.get_by_label("Points").select_option("thousand-yx")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert download.value.suggested_filename == "targets-llava.zip"
        assert b"as [y, x]" in ZipFile(download.value.path()).read("conversations.json")
