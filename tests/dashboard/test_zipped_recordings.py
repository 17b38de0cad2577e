import pytest
from playwright.sync_api import expect

from tests.support import zips
from tests.support.browser import watched_page
from tests.support.dashboard import field

pytestmark = pytest.mark.browser


def test_each_zip_is_chosen_and_previewed_once_it_is_uploaded(api, browser, user, tmp_path):
    with watched_page(browser) as page:
        page.goto(f"{api.url}/#token={user.token}")
        page.get_by_role("link", name="New run").click()
        for name in ("Küche.zip", "run.bag.zip", "split.zip", "session.zip", "kitti.ZIP"):
            path, _ = zips.zipped_recording(tmp_path, name)
            page.locator("[data-for=recording]").set_input_files(path)
            expect(field(page, "Recording")).to_have_value(path.stem)
            expect(page.get_by_role("button", name="Upload…")).to_be_enabled()
        expect(page.get_by_text("KITTI folder").first).to_be_visible()
