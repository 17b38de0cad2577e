import json
import math

import pytest

from groundqa.ticks import VLMLogger
from tests.support.browser import chromium_page
from tests.support.challenge import (
    COUNT_MUGS,
    FAR_CRATE,
    NEAR_CRATE,
    PATH_OUTPUT,
    TIED_MUG,
    box_output,
    count_output,
    truth_row,
    write_den,
)
from tests.support.cli import groundqa
from tests.support.eval_datasets import write_rows

GT = "challenge gt --questions questions.json --scenes scenes --out gt.jsonl"


def score(folder, *arguments):
    return groundqa("challenge", "score", "--gt", "gt.jsonl", "--pred", *arguments, cwd=folder)


def test_from_the_logger_to_the_metrics(tmp_path):
    write_den(tmp_path, scenes=("den", "attic"))
    logs = []
    for question, output in [
        (COUNT_MUGS, count_output(3)),
        # The true 2 x 1 x 1 box, given as 1 x 2 x 1 and turned. Unturned, they share 1 m3 of 3.
        (NEAR_CRATE, box_output((4, 0, 0.5), (1, 2, 1), math.pi / 2)),
        # The true unit cube, 0.25 m off: they share 0.75 m3 of 1.25.
        (FAR_CRATE, box_output((8.25, 0, 0.5), (1, 1, 1))),
        ("Go to the desk.", PATH_OUTPUT),
    ]:
        # The challenge restarts the system for each question, so each has its own log.
        logger = VLMLogger(tmp_path / "logs", config={}, responder_name="test", tick_hz=2)
        logger.new_question(question)
        logger.write_prediction(question, output)
        logger.close()
        logs.append(logger.session_dir)
    write_rows(tmp_path / "mine.jsonl", [{"scene": "den", "question": TIED_MUG, "answer": 1}])

    made = groundqa(*GT.split(), "--overrides", "mine.jsonl", cwd=tmp_path)
    assert made.returncode == 0
    assert "Scenes missing from scenes: attic" in made.stderr
    document = json.loads(score(tmp_path, *logs, "--json").stdout)

    assert document["numerical"] == {"n": 1, "accuracy": 0, "mean_error": 1, "mae": 1}
    assert document["object_reference"] == pytest.approx(
        {
            "n": 3,
            "mean_iou": (1 / 3 + 0.6 + 0) / 3,
            "mean_oriented_iou": (1 + 0.6 + 0) / 3,
            "sr_at_iou_50": 1 / 3,
            "sr_at_iou_25": 2 / 3,
            "mean_center_distance": (0 + 0.25) / 2,
            "mean_challenge_score": (1 + 2 + 0) / 3,
            "mean_challenge_score_norm": 0.5,
        }
    )
    assert (document["points"], document["max_points"], document["unanswered"]) == (3, 7, 1)
    assert document["by_scene"]["den"]["points"] == 3
    assert (document["unmatched"], document["paths_ignored"]) == ([], 1)

    printed = score(tmp_path, "logs", logs[0])
    assert (printed.returncode, printed.stderr) == (0, "")
    for expected in ("3/7", "covers 4 of 8 scoreable questions", "unpublished"):
        assert expected in printed.stdout


def test_a_damaged_scene_fails_the_command_after_the_others_are_written(tmp_path):
    write_den(tmp_path, scenes=("attic", "den"))
    (tmp_path / "scenes/attic.zip").write_text("half a download")
    result = groundqa(*GT.split(), cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.startswith("error: cannot read scenes/attic.zip")
    assert "Wrote 3 of 8" in result.stdout


def test_no_match_shows_the_closest_text_and_the_cause(tmp_path):
    write_rows(tmp_path / "gt.jsonl", [truth_row("Count the owls.", 1), truth_row(COUNT_MUGS, 2)])
    row = {"question": "How many jugs are under the desk?\x1b[2J", "prediction": count_output(2)}
    result = score(tmp_path, write_rows(tmp_path / "p.jsonl", [row]))
    assert (result.returncode, result.stdout) == (2, "")
    assert f'the closest is "{COUNT_MUGS}"' in result.stderr
    assert "made for other scenes or from other questions" in result.stderr
    assert "\x1b[2J" not in result.stderr


@pytest.mark.browser
def test_the_report_shows_text_as_text_and_fits_a_phone(tmp_path):
    markup = "How many <img src=x onerror=alert(1)> are there?"
    truth = [truth_row(markup, 2, scene="<b>den</b>"), truth_row(NEAR_CRATE, {"object_id": 3})]
    write_rows(tmp_path / "gt.jsonl", truth)
    rows = [{"question": text, "prediction": count_output(2)} for text in (markup, "<i>Owls?</i>")]
    score(tmp_path, write_rows(tmp_path / "p.jsonl", rows), "--report", "score.html")
    with chromium_page(width=390) as page:
        page.goto((tmp_path / "score.html").as_uri())
        assert markup in page.inner_text("#questions")
        assert "<b>den</b>\t1 / 1" in page.inner_text("#scenes")
        assert "Total\t1 / 3" in page.inner_text("#scenes")
        assert "<i>Owls?</i>" in page.inner_text("#unmatched")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
