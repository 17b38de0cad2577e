"""Points that look misread are named, and keep their evaluation from being ranked."""

import json

import numpy as np
import pytest

from groundqa.reports.leaderboard import write_leaderboard
from groundqa.scoring.advice import warnings_of
from groundqa.scoring.comparison import compare_evaluations
from groundqa.scoring.ranking import Entrant, rank
from groundqa.scoring.summary import read_summary
from tests.scoring.running import score_predictions
from tests.support.cli import groundqa
from tests.support.eval_datasets import write_rows, write_targets

SIZE_WH = np.array([120, 80])


@pytest.fixture
def score(tmp_path):
    def scored(name, points):
        rows = [{"id": str(n), "answer": list(map(float, xy))} for n, xy in enumerate(points)]
        path = write_rows(tmp_path / f"{name}.jsonl", rows)
        return score_predictions(tmp_path / "evals" / name, tmp_path / "targets", path)

    return scored


def targets(tmp_path, count, half_side):
    return write_targets(tmp_path / "targets", count, half_side, SIZE_WH)


def test_a_misread_model_has_no_rank_though_most_of_its_points_hit(tmp_path, score):
    centres = targets(tmp_path, 50, 0.2)
    misread, right = score("misread", centres * 100), score("right", centres * SIZE_WH)
    assert 0.5 < misread.accuracy < 0.9
    assert (misread.point_misfit.points, misread.point_misfit.hits) == ("percent", 50)
    assert [(one.kind, one.value) for one in misread.findings] == [("point_convention", "percent")]
    assert warnings_of(misread)[0].flags == "--points percent"
    assert "not ranked" in warnings_of(misread)[0].text

    blind = score("blind", [SIZE_WH * 0.3] * 50)
    [board] = rank(Entrant(summary, None) for summary in (misread, blind, right))
    ranks = [(row.model, row.rank, row.behind) for row in board.standings]
    assert ranks == [("right", 1, False), ("blind", 2, True), ("misread", None, False)]
    assert "points look misread" in write_leaderboard(tmp_path / "evals", "targets").read_text()
    comparison = compare_evaluations(tmp_path / "evals/right", tmp_path / "evals/misread")
    assert (comparison.better, comparison.undecided) == (None, "points_misread")


def test_the_pixels_of_a_shrunken_image_are_told_with_a_limit_that_scores_them(tmp_path, score):
    points = write_targets(tmp_path / "targets", 12, 0.03, (448, 280)) * (280, 168)
    misfit = score("shrunk", points).point_misfit
    assert misfit.scale == pytest.approx(0.61, abs=0.02)
    flags = ["--predictions", tmp_path / "shrunk.jsonl", "--max-pixels", misfit.max_pixels]
    again = json.loads(groundqa("eval", "--dataset", tmp_path / "targets", *flags, "--json").stdout)
    assert (again["correct"], again["point_misfit"]) == (12, None)


def test_a_handful_of_points_on_small_targets_is_enough(tmp_path, score):
    assert score("few", targets(tmp_path, 4, 0.03)).point_misfit.points == "unit"


@pytest.mark.parametrize("half_side", [0.04, 0.2])
def test_a_poor_model_that_is_read_rightly_raises_no_alarm(tmp_path, score, half_side):
    centres, random = targets(tmp_path, 40, half_side), np.random.default_rng(1)
    models = {
        "noisy": centres + random.normal(0, half_side, centres.shape),
        "leaning": centres + random.normal(-half_side / 3, half_side, centres.shape),
        "random": random.random(centres.shape),
        "constant": np.full(centres.shape, 0.1),
    }
    assert [name for name, at in models.items() if score(name, at * SIZE_WH).point_misfit] == []


def test_a_score_by_older_rules_is_worked_out_again_for_ranking(tmp_path, score):
    score("old", targets(tmp_path, 2, 0.1) * SIZE_WH)
    path = tmp_path / "evals/old/summary.json"
    stored = json.loads(path.read_text()) | {"correct": 0}
    path.write_text(json.dumps(stored))
    assert read_summary(path.parent).correct == 0
    del stored["reading_revision"]
    path.write_text(json.dumps(stored))
    assert read_summary(path.parent).correct == 2
