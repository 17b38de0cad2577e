import csv
import json

import openpyxl
import pytest

from groundqa.errors import InputError
from groundqa.scoring.comparison import compare_evaluations
from tests.scoring.running import evaluate, perfect, score_predictions
from tests.support.eval_datasets import read_rows, write_dataset, write_rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("respell", [str, str.upper, str.title])
def test_files_as_people_save_them_score_the_same(folder, dataset, tmp_path, encoding, respell):
    lines = (dataset / "labels.jsonl").read_text().splitlines()[1:]
    (path := tmp_path / "p.jsonl").write_text(respell("\r\n\r\n".join(lines)), encoding)
    summary = score_predictions(folder, dataset, path)
    assert (summary.total, summary.correct, summary.missing) == (12, 11, 1)


@pytest.mark.parametrize(("name", "indent"), [("p.json", 2), ("p.json", None), ("p.jsonl", 1)])
def test_predictions_as_one_json_array(folder, dataset, tmp_path, name, indent):
    rows, path = read_rows(dataset / "labels.jsonl"), tmp_path / name
    path.write_text(json.dumps(rows, indent=indent), "utf-16")
    assert score_predictions(folder, dataset, path).correct == 12
    path.write_text(json.dumps([rows[0], "yes"]))
    with pytest.raises(InputError, match="item 2: expected"):
        score_predictions(tmp_path / "other", dataset, path)


def test_json_values_that_are_not_strings(folder, dataset, tmp_path):
    answers = {"0-presence": True, "0-count": 0, "1-count": None, "2-count": float("nan"), "x": "A"}
    rows = [{"id": f"go2-{name}", "answer": answer} for name, answer in answers.items()]
    summary = score_predictions(folder, dataset, write_rows(tmp_path / "p.jsonl", rows * 2))
    assert (summary.correct, summary.missing) == (2, 10)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"id": "go2-0-presence", "answer": "no"}, "two different answers"),
        ({"id": "go2-1-presence", "guess": "no"}, "expected a line such as"),
        ({"id": "go2-1-presence", "prediction": "no"}, "the same keys"),
        ({"answer": "no"}, "expected a line such as"),
        (["no"], "one JSON object"),
    ],
)
def test_a_bad_line_is_named(folder, dataset, tmp_path, second, cause):
    path = write_rows(tmp_path / "p.jsonl", [{"id": "go2-0-presence", "answer": "yes"}, second])
    with pytest.raises(InputError, match=rf"p\.jsonl:2: .*{cause}"):
        score_predictions(folder, dataset, path)
    assert not folder.exists()


def test_predictions_for_another_dataset_are_refused(folder, dataset, tmp_path):
    (path := tmp_path / "p.jsonl").write_text(json.dumps({"id": "other", "answer": "yes"}))
    with pytest.raises(InputError, match="no id is one of the dataset's"):
        score_predictions(folder, dataset, path)


def test_pairing_finds_a_small_difference_that_the_intervals_hide(tmp_path):
    dataset = write_dataset(tmp_path / "long", frames=36)
    labels = read_rows(dataset / "labels.jsonl")
    stronger = [row for n, row in enumerate(labels) if n // 18 % 2 or n % 18 < 3]
    weaker = [row for row in stronger if row not in [*labels[::18], labels[1]]]
    a, b = (
        score_predictions(tmp_path / name, dataset, write_rows(tmp_path / f"{name}.jsonl", rows))
        for name, rows in (("a", stronger), ("b", weaker))
    )
    comparison = compare_evaluations(tmp_path / "a", tmp_path / "b")
    assert a.interval[0] < b.accuracy < a.accuracy < b.interval[1]
    assert comparison.difference == pytest.approx(a.accuracy - b.accuracy)
    assert comparison.significant
    assert not compare_evaluations(tmp_path / "a", tmp_path / "a").significant


def test_only_the_same_cases_are_compared(tmp_path, dataset):
    evaluate(tmp_path / "a", dataset, perfect)
    evaluate(tmp_path / "b", write_dataset(dataset, frames=5), ["A"])
    comparison = compare_evaluations(tmp_path / "a", tmp_path / "b")
    assert (comparison.total, comparison.left_out, comparison.accuracy_b) == (12, 3, 5 / 12)
    other = write_dataset(dataset, questions={"count": ("Lit?", ["yes", "no"])})
    evaluate(tmp_path / "c", other, ["A"])
    with pytest.raises(InputError, match="share no case"):
        compare_evaluations(tmp_path / "a", tmp_path / "c")


TABLE = [
    ["index", "ID", "answer", "prediction"],
    [0, "go2-0-presence", "A", "B"],
    [1, "go2-0-count", "A", 0],
    [2, "go2-0-direction", "A", 'A door, "open";\n\nA'],
    [3, "go2-1-count", "B", None],
]


@pytest.mark.parametrize("form", [",", ";", "\t", "xlsx", "jsonl", "llava"])
def test_the_prediction_is_scored_and_never_the_label_beside_it(folder, dataset, tmp_path, form):
    path = tmp_path / {"xlsx": "p.xlsx", "jsonl": "p.jsonl", "llava": "p.jsonl"}.get(form, "p.csv")
    if form == "xlsx":
        workbook = openpyxl.Workbook()
        for row in [["Results"], [], *TABLE]:
            workbook.active.append(row)
        workbook.save(path)
    elif form == "jsonl":
        write_rows(path, [dict(zip(TABLE[0], row, strict=True)) for row in TABLE[1:]])
    elif form == "llava":
        write_rows(path, [{"question_id": row[1], "text": row[3]} for row in TABLE[1:]])
    else:
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=form).writerows(TABLE)
    summary = score_predictions(folder, dataset, path)
    assert (summary.correct, summary.wrong, summary.missing) == (2, 1, 9)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.csv", "case,guess\ngo2-0-count,A", "heading row"),
        ("p.csv", "id,answer\ngo2-0-count,0,8 m", "p.csv:2: more cells"),
        ("p.csv", 'id,answer\ngo2-0-count,"A', "check the quotes"),
        ("p.xlsx", "id,answer", "not a readable workbook"),
    ],
)
def test_a_bad_table_is_explained(folder, dataset, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        score_predictions(folder, dataset, tmp_path / name)
