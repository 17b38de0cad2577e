"""The review desk, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.api.test_review_history import everything, verdicts
from tests.dashboard.test_datasets import generate, key, signed_in

pytestmark = pytest.mark.browser


def test_a_mistaken_n_is_undone_by_x_or_by_the_verdict_that_was_meant(api, browser, user):
    path, _ = generate(api, user, "scene", 1, objects=["red box"], twins=False)
    with signed_in(api, browser, user, f"{path}/review?order=cases") as page:
        key(page, "r")
        mistaken = key(page, "u")
        before = everything(user, f"/{path}")
        key(page, "n")
        assert list(verdicts(user, f"/{path}").values())[:3] == ["wrong"] * 3
        assert key(page, "ArrowLeft") == mistaken
        misnamed = page.get_by_role("button", name="Wrongly named: red box")
        expect(misnamed).to_have_attribute("aria-pressed", "true")
        key(page, "x")
        expect(misnamed).to_have_attribute("aria-pressed", "false")
        assert everything(user, f"/{path}") == before

        for name in ("n", "ArrowLeft", "r"):
            key(page, name)
        assert list(verdicts(user, f"/{path}").values()) == ["right", "unclear", "right"]
