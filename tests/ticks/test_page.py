import numpy as np
import pytest
from playwright.sync_api import expect

from groundqa.ticks.report.pages import write_reports
from tests.support.browser import chromium_page
from tests.support.tick_logs import (
    QUESTION,
    count,
    go_to,
    pose,
    record,
    snapshot,
    textured_panorama,
    write_lines,
    write_original_log,
)

pytestmark = pytest.mark.browser

MARKUP = "</script><img src=x onerror=alert(1)><!-- {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def page():
    with chromium_page() as page:
        page.context.set_offline(True)
        yield page


def user_text(index):
    return "\n".join([QUESTION, *(f"note {n}" for n in range(index))])


def test_a_ten_minute_question_is_small_and_every_panel_follows_the_controls(page, logger):
    panorama = textured_panorama(np.random.default_rng(0))[:320]
    outputs = {300: count(3), 700: count(4), 800: go_to(9, 9), 900: go_to(0, 5)}
    for index in range(1200):
        x = index / 10
        cloud = [[x, 1, 0, 0], [x + 2, -1, 0, 1]]
        image = np.roll(panorama, index, axis=1)[:, :960]
        taken = snapshot(index + 50, index / 2, image=image, pose=pose(x, 0), terrain_local=cloud)
        output = outputs.get(index, go_to(0, 5) if index < 700 else None)
        logger.log_tick(taken, "system", user_text(index), output, index, [f"seen {index}"])
    assert sum(path.stat().st_size for path in logger.session_dir.rglob("*.jpg")) > 50_000_000
    (report,) = write_reports(logger.session_dir)
    assert report.path.stat().st_size < 50_000_000

    def drawings():
        return [
            page.get_attribute("#camera", "src"),
            page.get_attribute("#trail .robot", "transform"),
            page.get_attribute("#terrain", "href") + page.inner_html("#overhead"),
            page.get_attribute("#latency-cursor", "d"),
        ]

    def expect_tick(index):
        expect(page.locator("#slider")).to_have_value(str(index))
        assert page.inner_text("#position").startswith(f"Tick {index + 50} · {index + 1} of 1200")
        assert page.inner_text("#latency-now") == f"{index} ms"
        assert page.inner_text("#pose").startswith(f"x {index / 10:.2f}")
        assert page.text_content("[data-text=user_text] pre") == user_text(index)
        assert page.inner_text("tr[aria-current] td") == str(index + 50)

    page.goto(report.path.as_uri(), timeout=120_000)
    expect_tick(0)
    at_start = drawings()
    page.locator("#slider").fill("777")
    expect_tick(777)
    assert all(now != before for now, before in zip(drawings(), at_start, strict=True))
    assert page.evaluate("camera.decode().then(() => camera.naturalWidth)") > 400
    assert page.locator("[data-text=user_text] mark").all_text_contents() == ["\nnote 776"]

    page.click("#next")
    expect_tick(778)
    page.click("#previous")
    page.keyboard.press("ArrowLeft")
    expect_tick(776)

    evidence = page.locator("[data-text=evidence] pre")
    expect(evidence).to_be_hidden()
    page.click("[data-text=evidence] summary")
    assert evidence.inner_text() == "seen 776"
    page.uncheck("#show-terrain")
    assert page.get_attribute("#terrain", "opacity") == "0"

    page.click("#jumps .answer")
    expect_tick(700)
    assert "answer changed from 3" in page.inner_text("#marks")
    page.click("#jumps .loop")
    expect_tick(900)
    assert "waypoint loop: back to the goal of tick 50" in page.inner_text("#marks")
    page.click("#table tbody tr:nth-child(904)")
    expect_tick(903)

    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 3600)
    page.click("#play")
    page.clock.run_for(1100)
    expect_tick(905)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(2000)
    expect_tick(905)
    page.locator("#slider").fill("1198")
    page.keyboard.press("Space")
    page.clock.run_for(5000)
    expect_tick(1199)
    assert page.inner_text("#play") == "Play"
    page.clock.resume()
    assert page.problems == []


def test_logged_text_stays_text_and_the_page_fits_a_phone(page, tmp_path):
    fields = dict.fromkeys(["question_text", "user_text", "error", "scene"], MARKUP)
    rows = [record(0, output=count(MARKUP, MARKUP + "w" * 200), **fields)]
    (report,) = write_reports(write_original_log(tmp_path, {"q_001_a": rows}))
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(report.path.as_uri())
    for selector in ("h1", "#summary", "#marks", "[data-text=scene] pre", "#final-answer strong"):
        assert page.text_content(selector) == MARKUP
    assert page.locator("img").count() == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.problems == []


@pytest.mark.parametrize("ticks", [0, 1, 2])
def test_a_flat_log_with_nearly_nothing_in_it_opens(page, tmp_path, ticks):
    nan = float("nan")
    rows = [record(0, tick_time=nan, inference_ms=nan, image_path="gone.jpg"), {"output": 3}]
    (report,) = write_reports(write_lines(tmp_path / "ticks.jsonl", rows[:ticks]))
    page.goto(report.path.as_uri())
    assert report.path == tmp_path / "report.html"
    assert "session.json is missing" in page.inner_text("#notes")
    if ticks:
        page.click("#next")
        page.click("#play")
        expect(page.locator("#no-camera")).to_be_visible()
    assert page.problems == []
