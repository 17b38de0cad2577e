"""Numbers, points and pairs of images, from the request to the report."""

import runpy
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

import groundqa
from groundqa.errors import InputError
from groundqa.files.images import data_url
from groundqa.reports.evaluation import write_report
from groundqa.scoring.comparison import compare_evaluations
from tests.scoring.running import evaluate, score_predictions
from tests.support.chat_server import images_of
from tests.support.eval_datasets import add_measured_cases, frame_jpeg, read_rows, write_rows


@pytest.fixture
def targets(tmp_path):
    """Pictures of two sizes, each with one white square to point to."""
    root, cases, labels = tmp_path / "targets", [], []
    root.mkdir()
    for n in range(24):
        picture = np.zeros((60 * (1 + n % 2), 80 * (1 + n % 2)), np.uint8)
        x, y = (
            int(side * share)
            for side, share in zip(picture.shape[::-1], (0.2 + n % 3 / 4, 0.7), strict=True)
        )
        picture[y - 4 : y + 4, x - 4 : x + 4] = 255
        cv2.imwrite(str(root / f"{n}.png"), picture)
        cases.append(
            {"id": str(n), "image": f"{n}.png", "question": "Point.", "answer_type": "point"}
        )
        labels.append({"id": str(n), "answer": [x, y], "mask": f"{n}.png"})
    write_rows(root / "cases.jsonl", cases)
    write_rows(root / "labels.jsonl", labels)
    return root


def square_in(prompt, images):
    return np.argwhere(images[0][..., 0]).mean(axis=0)[::-1]


@pytest.mark.parametrize(
    ("answer", "score", "outcome"),
    [(2.5, 1, "correct"), ("2.625 m", 1, "correct"), ("280 cm", 0.8, "correct"),
     (3.125, 0.6, "correct"), (3.13, 0.5, "wrong"), (1.25, 0.1, "wrong"), (0, 0, "wrong"),
     ("far", 0, "unparsed")],
)  # fmt: skip
def test_a_number_earns_its_mean_relative_accuracy(folder, dataset, answer, score, outcome):
    path = write_rows(dataset.parent / "p.jsonl", [{"id": "number", "answer": answer}])
    summary = score_predictions(folder, add_measured_cases(dataset), path)
    [result] = [row for row in read_rows(folder / "results.jsonl") if row["id"] == "number"]
    assert (result["score"], result["outcome"]) == (score, outcome)
    assert summary.score == pytest.approx(score / 15)


@pytest.mark.parametrize(
    ("answer", "points", "correct"),
    [([8, 4], None, 1), ([15.9, 11.9], None, 1), ([16, 8], None, 0), ([-20, 8], None, 0),
     ("[(0.25, 0.4), (1, 1)]", "unit", 1), ([[400, 250], [0, 0]], "thousand-yx", 1),
     ([1, 1], "unit", 0)],
)  # fmt: skip
def test_the_first_point_must_be_in_the_mask(folder, dataset, answer, points, correct):
    path = write_rows(dataset.parent / "p.jsonl", [{"id": "point", "answer": answer}])
    summary = score_predictions(folder, add_measured_cases(dataset), path, points=points)
    assert (summary.correct, summary.wrong) == (correct, 1 - correct)


def test_both_images_are_sent_in_order_and_a_new_first_one_is_asked_about(folder, dataset):
    _, requests = evaluate(folder, add_measured_cases(dataset), ["0.8"], circular=True)
    assert [data_url(frame_jpeg(frame)) for frame in (0, 1)] in map(images_of, requests)
    cases = read_rows(dataset / "cases.jsonl")
    cases[-1]["images"][0] = "assets/frame-000002.jpg"
    write_rows(dataset / "cases.jsonl", cases)
    assert len(evaluate(folder, dataset, ["0.8"], circular=True)[1]) == 1


def test_points_are_swapped_as_fractions_of_the_image(targets):
    looks = groundqa.evaluate(targets, square_in)
    guesses = groundqa.evaluate(targets, lambda *_: (45, 70), name="guess", points="percent")
    assert (looks.skill, looks.accuracy, guesses.skill, guesses.accuracy) == (1, 1, 0, 1 / 3)
    assert compare_evaluations(guesses.evaluation, looks.evaluation).better == "b"
    shutil.rmtree(targets)
    page = write_report(guesses.evaluation).read_text()
    assert page.count('<path class="target" d="M') == page.count('<circle class="pointed"') == 16


def test_another_convention_that_fits_far_better_is_named(targets):
    def gemini(prompt, images):
        x, y = 1000 * square_in(prompt, images) / images[0].shape[1::-1]
        return f'[{{"point": [{y:.0f}, {x:.0f}]}}]'

    wrongly = groundqa.evaluate(targets, gemini)
    assert "write points as thousand-yx" in wrongly.report.read_text()
    rightly = groundqa.evaluate(targets, gemini, points="thousand-yx")
    assert (wrongly.accuracy, rightly.accuracy, rightly.point_misfit) == (0, 1, None)


def test_a_function_is_asked_again_unless_told_to_resume(targets):
    calls = []

    def model(prompt, images):
        calls.append(prompt)
        if len(calls) == 10:
            raise RuntimeError("out of memory")
        return square_in(prompt, images)

    with pytest.raises(RuntimeError, match="out of memory"):
        groundqa.evaluate(targets, model)
    assert groundqa.evaluate(targets, model, fresh=False).reused == 9
    assert (groundqa.evaluate(targets, model).reused, len(calls)) == (0, 25 + 24)
    with pytest.raises(InputError, match="points"):
        groundqa.evaluate(targets, model, points="inches")


def test_the_example_scores_a_function(dataset, monkeypatch, capsys):
    example = Path(__file__).parents[2] / "examples/score_a_function.py"
    monkeypatch.setattr(sys, "argv", [str(example), str(add_measured_cases(dataset))])
    runpy.run_path(str(example), run_name="__main__")
    assert "first_choice: spatial skill 0.00" in capsys.readouterr().out
