import pytest

from groundqa.reports import dataset as report
from tests.support.browser import chromium_page
from tests.support.cli import groundqa
from tests.support.datasets import generate_scripted
from tests.support.scenes import write_scene_recording

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.browser
def test_the_report_draws_evidence_filters_and_keeps_names_as_text(tmp_path):
    recording = write_scene_recording(tmp_path / "scene.db", frames=1)
    generate_scripted(
        recording,
        tmp_path / "out",
        objects=["red box", MARKUP],
        range_edges_m=[1.5],
        families="all",
    )
    written = groundqa("report", tmp_path / "out").stdout.strip()
    with chromium_page() as page:
        page.goto(f"file://{written}")
        page.select_option("#filter", "presence")
        assert page.get_by_text(f"Is there a {MARKUP} in the image?").is_visible()
        assert page.locator("g.sure text").all_text_contents() == ["1.50 m"] * 2  # and its twin's
        page.select_option("#filter", "object_distance")
        assert page.locator(".question:visible text.mark").text_content().endswith(" m")
        page.select_option("#filter", "point_to_object")
        assert page.locator(".question:visible .mark.mask").count() == 2
        page.select_option("#filter", "range_crosses_edge")
        assert page.locator(".question:visible h3").all_inner_texts() == [
            "How far is the nearest red box from the camera?",
        ]


def test_a_long_dataset_is_paged_and_a_query_filters(dataset, monkeypatch):
    monkeypatch.setattr(report, "FRAMES_PER_PAGE", 1)
    first, second = report.write_report(dataset, "how FAR")
    assert 'href="report-2.html"' in first.read_text()
    assert "Frame 1" in second.read_text()
    assert "Is there" not in second.read_text()
