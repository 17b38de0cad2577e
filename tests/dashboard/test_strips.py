"""A case with eight images and a view from above, in Chromium."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_datasets import key, signed_in
from tests.generation.test_views import Turn
from tests.support.dashboard import press
from tests.support.strips import generate_strips

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def upload(api, user, root):
    content = Path(shutil.make_archive(root, "zip", root)).read_bytes()
    path = user.post(f"/datasets/upload?name={root.name}", content=content).headers["Location"]
    api.work()
    return path


def test_a_reviewer_sees_every_view_and_no_answer_until_they_ask(api, browser, user, tmp_path):
    root = generate_strips(tmp_path / "walk", tmp_path / "strips", start_index=8)
    path = upload(api, user, root)
    with signed_in(api, browser, user, f"{path[1:]}/review") as page:
        views, from_above = page.locator(".views svg.evidence"), page.locator(".from-above")
        expect(views).to_have_count(8)
        if from_above.is_visible():
            key(page, "e")
        expect(from_above).to_be_hidden()
        key(page, "e")
        expect(from_above).to_be_visible()
        from_above.locator("img").evaluate("picture => picture.decode()")
        expect(views.locator(".captions text")).to_have_text([f"seen in {n}" for n in range(1, 9)])
        expect(page.locator(".asked .answer")).to_have_text("8")
        small = views.nth(2).bounding_box()["width"]
        press(page, "Enlarge image 3")
        assert views.nth(2).bounding_box()["width"] > 2 * small
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    [case] = user.get(f"{path}/questions").json()["items"]
    verdict = {"id": case["id"], "verdict": "wrong", "correction": 2.5}
    assert "whole number" in user.post(f"{path}/reviews", json=verdict).text
    user.post(f"{path}/reviews", json=verdict | {"correction": 3}).raise_for_status()


def test_the_last_image_names_its_objects_once_and_only_those_can_be_misnamed(
    api, browser, user, tmp_path
):
    path = upload(api, user, Turn(tmp_path).root)
    case = user.get(f"{path}/questions?family=relative_direction&status=answered").json()["items"][
        0
    ]
    shown = [mark["caption"] for mark in case["image_marks"][-1]]
    assert 0 < len(shown) < len(case["objects"])
    with signed_in(api, browser, user, f"{path[1:]}/review?start={case['start']}") as page:
        expect(page.locator(".asked h2")).to_have_text(case["question"])
        if not page.locator(".from-above").is_visible():
            key(page, "e")
        expect(page.locator("svg.evidence").last.locator(".captions text")).to_have_text(shown)
        expect(page.get_by_role("button", name="Wrongly named")).to_contain_text(shown)
        expect(page.get_by_role("button", name="Wrongly named")).to_have_count(len(shown))
