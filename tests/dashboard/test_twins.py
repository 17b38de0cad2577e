"""Twins and worked answers, in Chromium on an API that runs in this process."""

from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.dashboard.test_datasets import generate, signed_in
from tests.dashboard.test_forms import start
from tests.support.dashboard import field, follow, paste_spec, press

pytestmark = pytest.mark.browser


def test_a_twin_shows_its_own_picture_and_an_export_works_its_answer(api, browser, user):
    path, _ = generate(api, user, "sides", 1, families=["horizontal_direction"])
    with signed_in(api, browser, user, path) as page:
        follow(page, "Questions")
        expect(page.get_by_text("Frame 0, mirrored")).to_have_count(2)
        expect(page.locator("svg.evidence image[href$='-mirrored.jpg']")).to_have_count(2)
        follow(page, "Download")
        field(page, "Format").select_option("llava")
        field(page, "Training replies").select_option("true")
        with page.expect_download() as download:
            press(page, "Export")
        assert b"There is a red box at [" in ZipFile(download.value.path()).read(
            "conversations.json"
        )

        follow(page, "Runs")
        page.get_by_role("link", name="New run").first.click()
        paste_spec(page, "recording: scene.db\nobjects: [red box]\ntwins: false")
        expect(field(page, "Mirrored twins")).to_have_value("false")
        assert start(page)["twins"] is False
