"""A Chromium page that fails the test on any console error or request to another host."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.requirements import require_program


@contextmanager
def chromium_page(width=1280, height=900):
    """Yields the page. `page.problems` may be cleared by a test that provokes errors."""
    executable = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.problems = problems = []

        def note_console(message):
            if message.type == "error":
                problems.append(message.text)

        def note_request(request):
            if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
                problems.append(f"request to {request.url}")

        page.on("console", note_console)
        page.on("request", note_request)
        page.on("pageerror", lambda error: problems.append(str(error)))
        try:
            yield page
        finally:
            browser.close()
    assert problems == []
