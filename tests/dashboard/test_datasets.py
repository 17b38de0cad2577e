"""Merging, sharing and reviewing datasets, in Chromium on an API that runs in this process."""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from groundqa.dataset.cases import load_cases
from groundqa_common.db.tables import UserRole
from groundqa_common.web.tasks import asked_patience_s
from tests.support.browser import watched_page
from tests.support.chat_server import ChatServer
from tests.support.cluster import scene_spec
from tests.support.dashboard import expect_text, field, follow, press
from tests.support.eval_api import list_models
from tests.support.eval_datasets import add_measured_cases, write_dataset
from tests.support.held_reading import HeldReading
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser
expect.set_options(timeout=120_000)


@contextmanager
def signed_in(api, browser, user, path="datasets", *size):
    with watched_page(browser, *size) as page:
        page.goto(f"{api.url}/#token={user.token}")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        page.goto(f"{api.url}/#/{path}")
        yield page


def key(page, name):
    """Press a key of the review desk, and give the place and the question that it leads to."""
    expect(page.locator(".asked")).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.keyboard.press(name)
    expect(page.locator("[aria-busy]")).to_have_count(0)
    return re.sub(r"Case \d+ · ", "", page.locator(".asked").inner_text())


def generate(api, user, name, frames, **fields):
    run = user.post("/runs", json=scene_spec(name, frames) | fields).raise_for_status().json()
    api.work()
    return f"datasets/{run['dataset_id']}", run["id"]


def test_two_members_merge_share_review_and_rank(api, browser, user, new_user):
    second = new_user()
    generate(api, user, "indoors", 3, twins=False)
    _, run_id = generate(api, user, "outdoors", 2, recording="day2/run.db")
    with signed_in(api, browser, user) as page, signed_in(api, browser, second) as other:
        press(page, "Merge datasets")
        page.get_by_label("Name", exact=True).fill("benchmark")
        page.get_by_label("indoors").select_option("train")
        page.get_by_label("outdoors").select_option("test")
        press(page, "Merge")
        expect(page.get_by_text("3 pictures the same or nearly the same")).to_be_visible()
        merged = page.url.partition("#")[2]
        press(page, "Share")
        expect(page.get_by_text("Shared", exact=True)).to_be_visible()

        follow(page, "Review")
        key(page, "r")
        other.reload()
        follow(other, "benchmark")
        follow(other, "Review")
        expect(other.get_by_text(re.compile(r"^0 of \d+ reviewed by you"))).to_be_visible()
        expect(other.locator(".desk")).not_to_contain_text(user.name)
        key(other, "w")
        expect(other.get_by_label("Label accuracy")).to_contain_text("0%agreement, on 1 case")

        with ChatServer(["A"]) as chat:
            list_models(api.settings.home, chat.url, "first", "second")
            for member, model in ((page, "first"), (other, "second")):
                follow(member, "Evaluate")
                press(member, "Evaluate a model")
                member.get_by_role("combobox", name="Model").select_option(model)
                expect(member.get_by_label("Split")).not_to_contain_text("train")  # it is empty
                member.get_by_label("Split").select_option("test")
                press(member, "Start the evaluation")
                expect(member.get_by_role("dialog")).to_have_count(0)
            api.work()
        for member in (page, other):
            member.reload()
            expect(member.locator(".board")).to_have_count(1)
            expect(member.locator(".board")).to_contain_text(re.compile("(?=.*first)(?=.*second)"))

        page.get_by_role("button", name="Delete").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("2 finished evaluations stay")
        press(page, "Close")
        request = {"dataset_id": merged.rpartition("/")[2], "model": "first", "blind": True}
        own, others = (one.post("/evals", json=request).json()["id"] for one in (user, second))
        press(page, "Unshare")
        expect(page.get_by_role("dialog")).to_contain_text("merged or evaluated stays theirs")
        press(page, "Unshare the dataset")
        expect(page.get_by_role("button", name="Share", exact=True)).to_be_visible()
    assert user.post(f"/evals/{own}/cancel").json()["error"] is None
    stopped = second.get(f"/evals/{others}").json()
    assert (stopped["status"], stopped["error"]) == ("cancelled", "its dataset is no longer shared")
    for tail in ("", "/questions", "/reviews", "/export", "/dataset", "/images/0", "/leaderboard"):
        assert second.get(merged + tail).status_code == 404, tail
    assert second.get(f"/runs/{run_id}").status_code == 404


def test_back_retraces_verdicts_and_skips_while_the_dataset_grows(api, browser, user):
    dataset, _ = generate(api, user, "growing", 1)
    with signed_in(api, browser, user, f"{dataset}/review?seed=many") as page:
        expect(page.get_by_text("Seed must be a whole number")).to_be_visible()
        expect(page.get_by_label("Seed")).to_have_value("0")
        seen = [key(page, "Shift"), key(page, "r")]
        generate(api, user, "growing", 6)
        seen += [key(page, "ArrowRight"), key(page, "u")]
        assert [key(page, "ArrowLeft") for _ in range(3)] == seen[-2::-1]

        page.get_by_label("Family", exact=True).select_option("camera_range")
        expect(page.locator(".desk")).to_contain_text(re.compile(r"Label.*\d\.\d\d m"))
        misnamed = page.get_by_role("button", name="Wrongly named")
        expect(misnamed).to_be_visible()
        key(page, "e")
        expect(misnamed.or_(page.get_by_role("img", name="box"))).to_have_count(0)
        assert not re.search(r"\d\.\d\d m|Label|label$", page.locator(".desk .card").inner_text())
        expect(page.locator(".chosen, .captions:visible")).to_have_count(0)


def test_an_uploaded_dataset_is_corrected_by_typing_and_clicking(api, browser, user, tmp_path):
    archive = shutil.make_archive(
        tmp_path / "theirs", "zip", add_measured_cases(write_dataset(tmp_path / "d"))
    )
    with signed_in(api, browser, user) as page:
        press(page, "Upload a dataset")
        page.get_by_label("Zipped folder").set_input_files(archive)
        press(page, "Upload")
        page.get_by_role("button", name="How far is the chair?").click()
        follow(page, "Review from here")
        expect(page.get_by_label("True answer, in m")).to_be_visible()
        label = float(page.locator(".asked .answer").inner_text().split()[0])
        for share, verdict in ((0.905, "Right"), (1.105, "Wrong")):  # 10% of the label, not of them
            page.keyboard.type(f"{share * label:.4f}\n")
            expect(page.locator(".asked")).to_contain_text("Point to the chair.")
            key(page, "ArrowLeft")
            expect(page.locator(".verdict[aria-pressed=true]")).to_contain_text(verdict)
        page.keyboard.type("4,5")
        page.keyboard.press("Escape")
        page.keyboard.press("w")
        expect(page.locator(".asked")).to_contain_text("Point to the chair.")
        box = page.locator("svg.evidence > image").bounding_box()
        page.mouse.click(box["x"] + box["width"] * 25.5 / 32, box["y"] + box["height"] * 6.5 / 24)
        expect(page.locator(".draft .target")).to_be_visible()
        page.keyboard.press("Enter")
        expect(page.locator(".asked")).not_to_contain_text("Point to the chair.")

        follow(page, "Questions")
        page.get_by_role("combobox", name="Review").select_option("corrected")
        expect(page.locator(".tile .answer")).to_have_text(["4.5 m", "(25, 6)"])
    root = api.settings.home / "users" / user.name / "datasets/theirs"
    assert [case.answer.value for case in load_cases(root, "reviewed")] == [4.5, (25, 6)]


def test_the_filters_go_by_what_the_cards_show(api, browser, user):
    sources = [generate(api, user, name, 6, start_index=3)[1] for name in ("east", "west")]
    merged = user.post("/datasets", json={"name": "both", "datasets": sources}).json()
    path = f"/datasets/{merged['id']}"
    [case] = user.get(f"{path}/questions?family=camera_range&limit=1").json()["items"]
    nearest = case["choices"][0]
    review = {"id": case["id"], "verdict": "wrong", "correction": nearest}
    user.post(f"{path}/reviews", json=review).raise_for_status()
    with signed_in(api, browser, user, path[1:]) as page:
        first = page.locator(".tile").first
        for source in ("west", "east"):
            field(page, "From source").select_option(source)
            expect(first).to_contain_text(f"{source}, frame 3")
            field(page, "From frame").fill("4")
            page.keyboard.press("Enter")
            expect(first).to_contain_text(f"{source}, frame 4")

        field(page, "Family").select_option("presence")
        expect(field(page, "Review")).to_contain_text("Corrected (0)")
        field(page, "Family").select_option("camera_range")
        expect(field(page, "Review")).to_contain_text("Corrected (1)")
        field(page, "Answer").select_option(label=f"{nearest} (1)")
        expect(page.locator(".tile .answer")).to_have_text([nearest])
        field(page, "Answer").select_option(case["answer"])
        expect(field(page, "Review")).to_contain_text("Corrected (0)")
        expect(page.locator(".tile del")).to_have_count(0)


@pytest.mark.parametrize("damaged", ["reviews.jsonl", "objects.jsonl"])
def test_an_upload_with_malformed_reviews_is_refused_by_line(api, browser, user, tmp_path, damaged):
    (reviews := write_dataset(tmp_path / "d") / "reviews").mkdir()
    (reviews / damaged).write_text('{"verdict": "fine"}\n')
    archive = shutil.make_archive(tmp_path / "theirs", "zip", reviews.parent)
    with signed_in(api, browser, user) as page:
        press(page, "Upload a dataset")
        field(page, "Zipped folder").set_input_files(archive)
        press(page, "Upload")
        expect(page.get_by_role("dialog")).to_contain_text(f"reviews/{damaged}:1")
        page.problems[:] = [one for one in page.problems if "status of 422" not in one]
    assert user.get("/datasets").json()["total"] == 0


def test_an_admin_removes_a_user_and_the_lab_keeps_their_work(api, browser, user, new_user):
    dataset, _ = generate(api, user, "legacy", 1)
    user.put(f"/{dataset}/share").raise_for_status()
    verdict = {"id": "frame-000000-red-box-presence", "verdict": "right"}
    user.post(f"/{dataset}/reviews", json=verdict).raise_for_status()
    queued = user.post("/runs", json=scene_spec("legacy", 2)).json()["id"]
    admin, member = new_user(UserRole.admin), new_user()
    assert member.delete(f"/users/{user.name}").status_code == 403
    assert admin.delete(f"/users/{admin.name.upper()}").status_code == 409

    with signed_in(api, browser, admin) as page:
        follow(page, "People")
        row = page.locator(f"li[data-key={user.name}]")
        row.get_by_role("button", name="Remove").click()
        expect(page.get_by_role("dialog")).to_contain_text("Nothing is deleted")
        press(page, "Remove the user")
        expect_text(page, "kept 1 dataset and 2 runs")
        expect(row.locator(".pill")).to_have_text("Removed")
    assert user.get("/me").status_code == 401
    assert member.get(f"/runs/{queued}").json()["status"] == "cancelled"
    [case] = member.get(f"/{dataset}/questions?review=right").json()["items"]
    assert case["review"]["reviews"][0]["reviewer"] == user.name
    assert member.get(f"/{dataset}/dataset").status_code == 200


def test_a_phone_keeps_its_page_of_a_list_and_fits_a_case(api, browser, user):
    dataset, _ = generate(api, user, "pocket", 3)
    with signed_in(api, browser, user, dataset, 375, 667) as page:
        tile = page.locator(".tile").first
        pages = []
        for _ in range(2):
            pages.append(tile.get_attribute("data-key"))
            press(page, "Next")
            expect(tile).not_to_have_attribute("data-key", pages[-1])
        third = tile.get_attribute("data-key")
        follow(page, "Review")
        for part in ("svg.evidence", ".asked", ".verdicts"):
            expect(page.locator(f".desk {part}")).to_be_in_viewport(ratio=0.99)
        page.go_back()
        expect(tile).to_have_attribute("data-key", third)
        press(page, "Previous")
        expect(tile).to_have_attribute("data-key", pages[1])


@pytest.fixture
def reading(api, monkeypatch):
    """Holds tasks, and has their requests answered at once."""
    monkeypatch.setitem(api.app.dependency_overrides, asked_patience_s, lambda: 0)
    yield (held := HeldReading(monkeypatch))
    held.release()


def test_a_slow_merge_shows_its_step_and_can_be_stopped_or_left(api, browser, user, reading):
    for name in ("street", "park"):
        write_dataset(api.settings.home / "users" / user.name / "datasets" / name)

    def merge():
        press(page, "Merge datasets")
        field(page, "Name").fill("both")
        field(page, "street").select_option("train")
        press(page, "Merge")
        expect_text(page, "Being built")
        expect(page.locator("main")).to_contain_text("Reading the cases of street… 2 of 12")

    with signed_in(api, browser, user) as page:
        merge()
        press(page, "Delete")
        press(page, "Delete the dataset")
        expect(page.locator("li", has_text=user.name)).to_have_count(2)  # others' may be shared
        wait_for(lambda: not any(api.settings.home.glob(f"users/{user.name}/.incoming/*")))

        merge()
        follow(page, "Datasets")
        expect(page.locator("li").first).to_contain_text("2 of 12")
        follow(page, "both")
        expect_text(page, "Being built")
        reading.release()
        expect(page.locator(".tile")).to_have_count(12)
        # Its page may have asked for the dataset once more during the deletion.
        page.problems[:] = [one for one in page.problems if "status of 404" not in one]


def test_a_slow_upload_shows_its_step_and_then_its_fault(api, browser, user, reading, tmp_path):
    (write_dataset(tmp_path / "street") / "assets/frame-000003.jpg").unlink()
    archive = shutil.make_archive(tmp_path / "street", "zip", tmp_path / "street")
    with signed_in(api, browser, user) as page:
        press(page, "Upload a dataset")
        field(page, "Zipped folder").set_input_files(archive)
        press(page, "Upload")
        expect(page.locator("main")).to_contain_text("2 of 12")
        reading.release()
        expect(page.locator("main").get_by_role("alert")).to_contain_text("frame-000003.jpg")
        expect_text(page, "Failed")


def test_a_run_shows_that_it_is_being_planned(api, browser, user, reading, monkeypatch):
    monkeypatch.setattr(api, "leaves_tasks_queued", True)
    run_id = user.post("/runs", json=scene_spec("scene", 2)).json()["id"]
    with signed_in(api, browser, user) as page:
        page.goto(f"{api.url}/#/runs/{run_id}")
        expect_text(page, "It is being planned")
        api.work()
        expect_text(page, "2 of 2 frames")
        expect(page.locator(".tile").first).to_be_visible()


def test_damaged_reviews_close_only_the_tabs_that_show_verdicts(api, browser, user):
    dataset, _ = generate(api, user, "damaged", 1)
    verdict = {"id": "frame-000000-red-box-presence", "verdict": "wrong"}
    user.post(f"/{dataset}/reviews", json=verdict).raise_for_status()
    path = api.settings.home / f"users/{user.name}/datasets/damaged/reviews/reviews.jsonl"
    whole = path.read_bytes()
    path.write_bytes(damaged := b"<<<<<<< HEAD\n" + whole)
    said = re.compile(r"reviews/reviews\.jsonl:1: .*correct or remove the line.*download")
    with signed_in(api, browser, user, f"{dataset}/questions") as page:
        for tab, shown in [("Balance", "Presence"), ("Download", "Download the zip")]:
            follow(page, tab)
            expect_text(page, shown)
            expect(page.locator(".notice.bad")).to_contain_text(said)
        for tab in ("Review", "Questions"):
            follow(page, tab)
            expect(page.locator(".notice.bad")).to_contain_text(said)
            expect(page.locator(".tile, .asked")).to_have_count(0)
        page.problems[:] = [one for one in page.problems if "status of 422" not in one]
    assert user.get(f"/{dataset}/overview").json()["reviewed_kinds"] == []
    assert user.post(f"/{dataset}/reviews", json=verdict).status_code == 422
    asked = ("export", "export?generated_labels=true", "dataset")
    assert [user.get(f"/{dataset}/{one}").status_code for one in asked] == [422, 200, 200]
    assert path.read_bytes() == damaged
    path.write_bytes(whole)
    assert user.get(f"/{dataset}/reviews").json()["verdicts"] == {"wrong": 1}
