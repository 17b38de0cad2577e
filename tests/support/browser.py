"""A Chromium page that fails the test on any console error or request to another host."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.requirements import require_program

PATIENCE_MS = 120_000  # for a busy machine
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    executable = require_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@contextmanager
def chromium_page(width=1280, height=900):
    with chromium() as browser, watched_page(browser, width, height) as page:
        yield page


@contextmanager
def watched_page(browser, width=1280, height=900):
    """A page with cookies of its own. A test that provokes errors may clear `page.problems`."""
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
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
        yield page
    assert problems == []
