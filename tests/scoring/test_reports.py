import shutil

import pytest

from groundqa.reports import evaluation
from groundqa.reports.evaluation import write_report
from groundqa.reports.leaderboard import write_leaderboard
from groundqa.scoring.store import is_evaluation
from tests.scoring.running import evaluate, perfect
from tests.support.browser import chromium_page
from tests.support.eval_datasets import QUESTIONS, write_dataset

MARKUP = "<b id='injected'>bold</b></pre><script>document.title = 'ran'</script>"


@pytest.mark.browser
def test_the_pages_in_a_browser(tmp_path):
    questions = QUESTIONS | {"odd": (MARKUP, ["<i>", "plain"])}
    dataset = write_dataset(tmp_path / "office", frames=2, questions=questions)
    evals = tmp_path / "evals"
    evaluate(evals / "first #1", dataset, ["no", MARKUP])
    evaluate(evals / "second", dataset, ["A"], blind=True)
    for folder in evals.iterdir():
        write_report(folder)
    with chromium_page() as page:
        page.goto(write_leaderboard(evals, "office").as_uri())
        assert page.locator("td a").all_inner_texts() == ["scripted, blind", "scripted"]
        assert "Too few cases are informative" in page.inner_text(".decision")
        page.click("td a >> nth=1")
        assert page.inner_text("#accuracy") == "0.0%"
        assert page.locator(".reply").all_inner_texts() == ["no", *[MARKUP] * 7]
        assert page.locator("#injected").count() == 0
        assert page.title().startswith("scripted on office")
        page.locator("img").first.scroll_into_view_if_needed()
        assert (
            page.locator("img").first.evaluate("i => i.decode().then(() => i.naturalWidth)") == 32
        )
        page.select_option("#outcome", "wrong")
        assert (
            page.locator(".failure:visible").count() == page.locator(".frame:visible").count() == 1
        )
        page.click(".failure:visible summary")
        assert "A. yes" in page.inner_text(".failure:visible")


def test_many_long_failures_keep_the_page_small(folder, dataset, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_FAILURES", 5)
    evaluate(folder, dataset, ["la " * 100_000])
    page = write_report(folder).read_text()
    assert page.count('class="failure"') == 5
    assert "A random 5 of 12" in page
    assert len(page) < 60_000


def test_after_a_cancel_the_cases_never_asked_hide_no_reply(folder, dataset, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_FAILURES_IF_INCOMPLETE", 3)
    evaluate(folder, dataset, ["Who knows?"])
    for reply in sorted(folder.glob("replies/*/*"))[2:]:
        reply.unlink()
    page = write_report(folder).read_text()
    assert page.count('data-outcome="unparsed"') == 2
    assert page.count('data-outcome="missing"') == 1
    assert "A random 3 of 12 are shown, with missing cases chosen last" in page


def test_the_report_outlives_the_dataset(folder, dataset):
    evaluate(folder, dataset, ["A"])
    page = write_report(folder).read_text()
    assert (is_evaluation(folder), is_evaluation(dataset)) == (True, False)
    shutil.rmtree(dataset)
    assert write_report(folder).read_text() == page
    shutil.rmtree(folder / "thumbnails")
    assert "cannot be read" in write_report(folder).read_text()


def test_only_like_is_ranked_against_like(tmp_path, dataset):
    evaluate(tmp_path / "plain", dataset, perfect)
    evaluate(tmp_path / "circular", dataset, perfect, circular=True)
    evaluate(tmp_path / "grown", write_dataset(dataset, frames=5), perfect)
    assert write_leaderboard(tmp_path, "office").read_text().count('class="standings"') == 3
