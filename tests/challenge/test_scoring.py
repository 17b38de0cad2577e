import json

import pytest

from groundqa.challenge.judging import judge_prediction
from groundqa.challenge.scoring import score_run
from groundqa.challenge.truth import load_truth
from groundqa.errors import InputError
from tests.support.challenge import (
    COUNT_MUGS,
    NEAR_CRATE,
    PATH_OUTPUT,
    box_output,
    count_output,
    truth_row,
)
from tests.support.eval_datasets import write_rows

TRUTH = [truth_row(COUNT_MUGS, 2), truth_row(NEAR_CRATE, {"object_id": 3, "label": "crate"})]
TWO_SCENES = [truth_row(COUNT_MUGS, 2), truth_row(COUNT_MUGS, 5, scene="attic")]


def said(question, output, **extra):
    return {"question": question, "prediction": output, **extra}


@pytest.fixture
def score(tmp_path):
    def run(*predictions, truth=TRUTH, name="predictions.jsonl"):
        path = write_rows(tmp_path / name, predictions)
        return score_run(write_rows(tmp_path / "gt.jsonl", truth), [path]).to_json()

    return run


def statuses(document):
    return [question["status"] for question in document["questions"]]


@pytest.mark.parametrize(
    ("length", "points", "status"),
    [
        (2, 2, "correct"),
        (1, 2, "correct"),
        (0.99, 1, "partial"),
        (0.5, 1, "partial"),
        (0.49, 0, "wrong"),
    ],
)
def test_points_step_at_a_quarter_and_a_half(tmp_path, length, points, status):
    truth = load_truth(write_rows(tmp_path / "gt.jsonl", TRUTH))
    judged = judge_prediction(truth, NEAR_CRATE, box_output((4, 0, 0.5), (length, 1, 1)))
    assert (judged.iou, judged.points, judged.status) == (length / 2, points, status)


def test_judging_one_output_never_raises(tmp_path):
    truth = load_truth(write_rows(tmp_path / "gt.jsonl", TWO_SCENES))
    assert judge_prediction(truth, COUNT_MUGS, count_output(5)) is None
    assert judge_prediction(truth, COUNT_MUGS, count_output(5), "attic").status == "correct"
    assert judge_prediction(truth, COUNT_MUGS, None, "attic").status == "unanswered"


def test_unanswered_and_wrong_kind_stay_in_the_denominator(score):
    document = score(said(NEAR_CRATE, count_output(3)))
    assert statuses(document) == ["unanswered", "wrong_kind"]
    assert (document["points"], document["max_points"], document["unanswered"]) == (0, 3, 1)
    assert document["numerical"] == {"n": 1, "accuracy": 0, "mean_error": None, "mae": None}
    assert document["object_reference"]["mean_iou"] == 0


def test_the_last_answer_counts_once_and_a_move_does_not_replace_it(score):
    outputs = count_output(1), count_output(2), PATH_OUTPUT
    document = score(*(said(COUNT_MUGS, output) for output in outputs), truth=TRUTH[:1])
    assert (document["points"], document["numerical"]["n"], document["repeats"]) == (1, 1, 2)
    assert "object_reference" not in document


def test_exact_text_comes_before_normalised_text(score):
    truth = [truth_row(COUNT_MUGS, 2), truth_row(COUNT_MUGS.lower(), 7), truth_row("Count TVs.", 1)]
    document = score(
        said(COUNT_MUGS.lower(), count_output(7)), said(" count  tvs", count_output(1)), truth=truth
    )
    assert statuses(document) == ["unanswered", "correct", "correct"]


def test_a_scene_comes_from_the_line_the_log_or_the_folder(score, tmp_path):
    answer, for_the_attic = said(COUNT_MUGS, count_output(5)), ["unanswered", "correct"]
    assert statuses(score(answer | {"scene": "Attic"}, truth=TWO_SCENES)) == for_the_attic
    assert statuses(score(answer, truth=TWO_SCENES, name="attic/run/p.jsonl")) == for_the_attic
    assert 'add "scene"' in score(answer, truth=TWO_SCENES)["why_nothing_matched"]
    (tmp_path / "session.json").write_text(json.dumps({"config": {"scene": "attic"}}))
    assert statuses(score(answer, truth=TWO_SCENES)) == for_the_attic
    assert "is for attic and the truth for den" in score(answer)["why_nothing_matched"]


@pytest.mark.parametrize(
    "line",
    [
        '{"question": "cut off',
        "[1]",
        json.dumps(said(COUNT_MUGS, None)),
        json.dumps(said(COUNT_MUGS, count_output(2.5))),
        json.dumps(said(COUNT_MUGS, count_output(True))),
        json.dumps(said(COUNT_MUGS, count_output(10**400))),
        json.dumps(said(COUNT_MUGS, {"kind": "guess"})),
        json.dumps(said(NEAR_CRATE, box_output((float("nan"), 0, 0), (1, 1, 1)))),
    ],
)
def test_a_bad_prediction_is_named_and_costs_only_itself(tmp_path, line):
    truth, path = write_rows(tmp_path / "gt.jsonl", TRUTH), tmp_path / "p.jsonl"
    path.write_text(f"{json.dumps(said(COUNT_MUGS, count_output(2)))}\n\n{line}")
    result = score_run(truth, [path])
    assert result.to_json()["points"] == 1
    assert result.warnings[0].startswith(f"{path}:3: ")
    path.write_text(line)
    with pytest.raises(InputError, match=r"p\.jsonl:1: "):
        score_run(truth, [path])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(tmp_path, encoding):
    question = "How many caf\u00e9 chairs?"
    prediction = {"Question": question.upper(), "Prediction": {"Kind": "Numerical", "Value": "2"}}
    for name, row in (("gt", truth_row(question, 2) | {"type": "NUMERICAL"}), ("p", prediction)):
        text = f"\r\n{json.dumps(row, ensure_ascii=False)}\r\n\r\n"
        (tmp_path / name).write_bytes(text.encode(encoding))
    assert statuses(score_run(tmp_path / "gt", [tmp_path / "p"]).to_json()) == ["correct"]


def test_truth_that_cannot_be_scored_is_skipped_by_line(score):
    truth = [
        truth_row(NEAR_CRATE, {"object_id": "3"}),
        truth_row(NEAR_CRATE, {"object_id": 4}),
        truth_row("Find the yeti.", {"object_id": 77}),
        truth_row(COUNT_MUGS, "many"),
        truth_row("Go.", 0) | {"type": "instruction_following"},
    ]
    document = score(truth=truth)
    assert [row["expected"] for row in document["questions"]] == ["crate 3"]
    assert [warning.split(":")[1] for warning in document["warnings"]] == ["2", "3", "4", "5"]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([], "no question that can be scored"),
        ([TRUTH[0] | {"format_version": 2}], r"gt\.jsonl:1: .*upgrade groundqa"),
        ([TRUTH[0] | {"format_version": "new"}], r"gt\.jsonl:1: .*must be a whole number"),
        ([TRUTH], r"gt\.jsonl:1: expected one JSON object per line, with no"),
        ([said(COUNT_MUGS, count_output(2))], r"gt\.jsonl:1: type: this is needed"),
    ],
)
def test_unusable_truth_is_refused(score, truth, message):
    with pytest.raises(InputError, match=message):
        score(truth=truth)


@pytest.mark.parametrize("version", [1.0, "1"])
def test_a_version_reads_the_same_after_a_spreadsheet(tmp_path, version):
    plain = load_truth(write_rows(tmp_path / "plain.jsonl", TRUTH))
    rows = [row | {"format_version": version} for row in TRUTH]
    assert load_truth(write_rows(tmp_path / "gt.jsonl", rows)).entries == plain.entries


def test_a_folder_must_hold_a_log_but_the_log_may_have_answered_nothing(tmp_path):
    truth = write_rows(tmp_path / "gt.jsonl", TRUTH)
    with pytest.raises(InputError, match=r"holds no predictions\.jsonl"):
        score_run(truth, [tmp_path])
    (tmp_path / "session.json").write_text("{}")
    assert score_run(truth, [tmp_path]).to_json()["unanswered"] == 2


def test_a_line_cut_off_inside_a_character_costs_that_line_alone(tmp_path):
    path = write_rows(tmp_path / "predictions.jsonl", [said(COUNT_MUGS, count_output(2))])
    path.write_bytes(path.read_bytes() + '{"question": "\u3042'.encode()[:-1])
    result = score_run(write_rows(tmp_path / "gt.jsonl", TRUTH), [path])
    assert result.to_json()["points"] == 1
    assert result.warnings[0].startswith(f"{path}:2: ")


@pytest.mark.parametrize(("truth", "place"), [(TRUTH, "gt"), (TRUTH[:1], "predictions")])
def test_too_many_lines_are_refused(score, monkeypatch, truth, place):
    monkeypatch.setattr("groundqa.challenge.records.MAX_LINES", 1)
    with pytest.raises(InputError, match=f"{place}.jsonl:2: over the limit of 1 lines"):
        score(*[said(COUNT_MUGS, count_output(2))] * 2, truth=truth)
