"""Evaluating and comparing models, in Chromium on an API that runs in this process."""

from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from groundqa.files.images import data_url
from tests.scoring.running import perfect
from tests.support.browser import watched_page
from tests.support.chat_server import ChatServer, Status, images_of, text_of
from tests.support.dashboard import field, press
from tests.support.eval_api import list_models
from tests.support.eval_datasets import (
    read_rows,
    write_dataset,
    write_rows,
    write_split,
    write_targets,
)
from tests.support.simulated_answers import (
    FAMILIES,
    answering,
    perceiving,
    rooms,
    swapping,
    write_rooms,
)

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
        expect(rows).to_contain_text(["looks", "Clearly behind", "prompt “Be brief. {question}”"])
        expect(rows.first.locator("td.number strong")).to_have_text("1.00")
        expect(page.locator(".comparison")).to_contain_text("looks is better")
        page.get_by_label("First model").select_option(index=2)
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
        expect(rows).to_contain_text(["points as thousand", "Its points look misread"])
        expect(page.locator(".finding")).to_contain_text(
            "Evaluate again with that point convention"
        )
        assert "--" not in page.inner_text("main")
        expect(rows.locator("td:first-child")).to_have_text(["1", ""])

        page.get_by_role("link", name="Download").click()
        page.get_by_label("Format").select_option("llava")
        page.get_by_label("Points").select_option("thousand-yx")
        with page.expect_download() as download:
            page.get_by_role("button", name="Export").click()
        assert download.value.suggested_filename == "targets-llava.zip"
        assert b"as [y, x]" in ZipFile(download.value.path()).read("conversations.json")


def open_evaluations(page, api, user):
    [dataset] = user.get("/datasets").json()["items"]
    page.goto(f"{api.url}/#token={user.token}")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.goto(f"{api.url}/#/datasets/{dataset['id']}/evals")
    return lambda model: user.post("/evals", json={"dataset_id": dataset["id"], "model": model})


def test_limits_change_the_choice_and_a_new_row_leaves_the_compared_pair(api, browser, user):
    cases = rooms(np.random.default_rng(0), 30, objects=1, families=FAMILIES[1:3])
    root = write_rooms(api.settings.home / "users" / user.name / "datasets/rooms", cases)
    *originals, twin = read_rows(root / "details.jsonl")
    write_rows(root / "details.jsonl", [*originals, twin | {"twin_of": "c1"}])
    models = {"swaps": swapping, "guesses": perceiving(knows=0), "sees": perceiving()}
    scripts = {name: answering(cases, model) for name, model in models.items()}
    with ChatServer(lambda b: scripts[b["model"]](b)) as chat, watched_page(browser) as page:
        prices = {"swaps": 1, "guesses": 1, "sees": 1e4}
        (api.settings.home / "models.toml").write_text(
            "".join(
                f'[models.{name}]\nendpoint = "{chat.url}"\n'
                f"input_price = {price}\noutput_price = 0\n"
                for name, price in prices.items()
            )
        )
        evaluate = open_evaluations(page, api, user)
        evaluate("swaps"), evaluate("guesses"), api.work()
        page.reload()
        pair = page.locator(".comparison option:checked")
        expect(pair).to_have_count(2)
        before = pair.all_inner_texts()
        evaluate("sees"), api.work()
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator(".decision")).to_contain_text("Choose sees.")
        assert pair.all_inner_texts() == before
        expect(page.locator(".plots h3")).to_contain_text(["against latency", "against cost"])
        expect(page.locator(".board .pill.warn")).to_have_text("Left right swapped")
        expect(page.locator(".abilities td:first-child")).to_contain_text(
            ["Spatial skill", "Direction", "Distance", "on originals", "on twins"]
        )

        page.get_by_text("Limits: latency").click()
        field(page, "US dollars for 1,000 questions").fill("5")
        field(page, "Distance").fill("0,8")
        press(page, "Apply the limits")
        page.wait_for_url("**require=*")
        page.reload()
        expect(page.locator(".decision")).to_contain_text("Choose swaps.")
        expect(page.locator(".board tbody").first).to_contain_text("Too costly: its cost is $")
        page.goto(api.url + page.get_by_role("link", name="As one page").get_attribute("href"))
        expect(page.locator(".decision")).to_contain_text("distance skill of 0.8 or more")
        expect(page.locator(".abilities")).to_contain_text("spatial skill on twins")
        page.get_by_role("link", name="swaps").click()
        expect(page.locator("#abilities")).to_contain_text("spatial skill on twins")
        expect(page.locator("#findings")).to_contain_text("would turn the wrong way")


def test_an_endpoints_error_stays_and_a_link_to_no_report_shows_a_page(api, browser, new_user):
    user, other = new_user(), new_user()
    write_dataset(api.settings.home / "users" / user.name / "datasets/street")
    statuses = {"locked": Status(401), "busy": Status(429, "out of credit")}
    with ChatServer(lambda body: statuses[body["model"]]) as chat, watched_page(browser) as page:
        list_models(api.settings.home, chat.url, *statuses)
        evaluate = open_evaluations(page, api, user)
        paths = {name: evaluate(name).headers["Location"] for name in statuses}
        waiting = page.context.new_page()
        assert waiting.goto(f"{api.url}/reports{paths['busy']}").status == 409
        expect(waiting.locator("main")).to_contain_text("reload once it has ended")
        while user.get(paths["locked"]).json()["status"] != "failed":
            api.work(rounds=1)
            api.let_time_pass()
        user.post(f"{paths['busy']}/cancel")
        api.work()
        page.reload()
        for name, error in (("locked", "refused the key (401)"), ("busy", "out of credit")):
            expect(page.locator("li", has_text=name)).to_contain_text(error)
            waiting.goto(f"{api.url}/reports{paths[name]}")
            expect(waiting.locator("#error")).to_contain_text(error)
        user.delete(paths["busy"])
        assert waiting.goto(f"{api.url}/reports{paths['busy']}").status == 404
        expect(waiting.get_by_role("alert")).to_contain_text("was deleted, or is private")
        assert "private" in other.get(f"/reports{paths['locked']}").json()["detail"]
