"""The lists are the truth, and the audit only explains them."""

import io
import shutil
import zipfile
from pathlib import Path

import pytest

from groundqa.dataset.cases import load_cases
from groundqa.dataset.merge import merge_datasets
from groundqa.dataset.validation import validate
from groundqa.reports.dataset import write_report
from tests.api.test_questions import all_questions
from tests.api.test_reviews import judge, sample
from tests.support.cluster import scene_spec
from tests.support.datasets import public_files
from tests.support.eval_datasets import frame_jpeg, read_rows, write_rows

RELABELLED = "frame-000000-red-box-presence"
REWORDED = "frame-000000-red-box-range"
REMOVED = "frame-000001-red-box-range"
KEPT = "frame-000001-red-box-presence"


def edit_lists(root):
    """Change a label and a question, remove a case and all of frame 2's, and add a case."""
    cases, labels = (
        {
            row["id"]: row
            for row in read_rows(root / name)
            if row["id"] != REMOVED and not row["id"].startswith("frame-000002")
        }
        for name in ("cases.jsonl", "labels.jsonl")
    )
    labels[RELABELLED]["answer"] = "no"
    cases[REWORDED]["question"] = "How far away is the crimson crate?"
    (root / "assets/mine.jpg").write_bytes(frame_jpeg(0))
    mine = {"image": "assets/mine.jpg", "question": "How heavy?", "answer_type": "number"}
    cases["mine"], labels["mine"] = (
        {"id": "mine", "unit": "kg", **mine},
        {"id": "mine", "answer": 3},
    )
    write_rows(root / "cases.jsonl", cases.values())
    write_rows(root / "labels.jsonl", labels.values())
    return root


@pytest.fixture(params=["uploaded", "in place"])
def edited(request, api, ada, run, tmp_path):
    """The path of an edited dataset in the API, and its folder."""
    root = Path(ada.get(run).json()["output"])
    if request.param == "in place":
        all_questions(ada, run)
        return f"/datasets/{ada.get(run).json()['dataset_id']}", edit_lists(root)
    copy = edit_lists(shutil.copytree(root, tmp_path / "copy"))
    body = Path(shutil.make_archive(str(copy), "zip", copy)).read_bytes()
    dataset = ada.post("/datasets/upload?name=edited", content=body).raise_for_status().json()
    api.work()
    return f"/datasets/{dataset['id']}", Path(dataset["output"])


def test_every_view_shows_the_cases_of_the_lists(ada, edited):
    dataset, root = edited
    cases = load_cases(root)
    shown = {one["id"]: one for one in all_questions(ada, dataset, status="answered")}
    assert [(id, one["question"], one["answer"]) for id, one in shown.items()] == [
        (case.id, case.question, case.answer.value) for case in cases
    ]
    originals = {case.id for case in cases if not case.twin_of}
    assert {case["id"] for case in sample(ada, dataset)} == originals
    assert ada.get(dataset).json()["case_count"] == len(cases)
    families = ada.get(f"{dataset}/reviews").json()["families"].values()
    assert sum(family["cases"] for family in families) == len(originals)
    assert ada.get(f"{dataset}/balance").json()["full"]["case_count"] == len(cases)
    assert ada.get(f"{dataset}/images/{shown['mine']['frame']}").content == frame_jpeg(0)

    explained = {id for id, one in shown.items() if one["basis"]}
    assert shown.keys() - explained == {RELABELLED, REWORDED, "mine"}
    assert shown[KEPT]["instances"]
    for one in (shown[RELABELLED], shown[REWORDED]):
        assert one["instances"] == one["marks"] == one["trace"] == []


def test_reviews_and_exports_are_of_the_same_cases(ada, edited):
    dataset, root = edited
    assert judge(ada, dataset, REMOVED, "right").status_code == 404
    judge(ada, dataset, RELABELLED, "right")
    judge(ada, dataset, "mine", "wrong", correction=5)
    reviewed = {case.id: case.answer.value for case in load_cases(root, "reviewed")}
    assert reviewed == {RELABELLED: "no", "mine": 5}
    export = ada.get(f"{dataset}/export", params={"format": "hf"})
    archive = zipfile.ZipFile(io.BytesIO(export.content))
    card = archive.read(next(name for name in archive.namelist() if name.endswith("README.md")))
    estimate = ada.get(f"{dataset}/reviews").json()["accuracy"]["estimate"]
    assert f"\n{estimate:.1%}, with" in card.decode()


def test_the_report_shows_the_cases_of_the_lists(ada, run):
    root = edit_lists(Path(ada.get(run).json()["output"]))
    [page] = (path.read_text() for path in write_report(root))
    assert f"<strong>{len(load_cases(root))}</strong>accepted" in page
    assert all(text in page for text in ("crimson crate", "3 kg", "Frame 2"))
    assert REMOVED not in page


def test_a_merge_keeps_the_edits_and_is_valid(ada, run, tmp_path):
    root = edit_lists(Path(ada.get(run).json()["output"]))
    assert any(RELABELLED in problem for problem in validate(root).problems)
    record = merge_datasets([root], merged := tmp_path / "merged")
    assert record.sources[0].edited
    merge_datasets([merged], again := tmp_path / "again")
    assert validate(merged).problems == validate(again).problems == []
    assert [c.subject[1:] for c in load_cases(again)] == [c.subject[1:] for c in load_cases(root)]


def drop_a_frame(root):
    for name in ("cases.jsonl", "labels.jsonl"):
        rows = read_rows(root / name)
        write_rows(root / name, [row for row in rows if "frame-000002" not in row["id"]])


@pytest.mark.parametrize("edit", [edit_lists, drop_a_frame])
def test_no_run_writes_over_edits_until_they_are_dropped(api, ada, run, edit):
    edit(root := Path(ada.get(run).json()["output"]))
    before = public_files(root)
    refusal = ada.post("/runs", json=scene_spec("scene", 4))
    api.work()
    assert "were edited" in refusal.json()["detail"]
    assert public_files(root) == before
    (root / "cases.jsonl").unlink()
    ada.post("/runs", json=scene_spec("scene", 4)).raise_for_status()
    api.work()
    assert REMOVED in {case.id for case in load_cases(root)}


def test_lists_that_were_only_saved_again_can_be_extended(api, ada, run):
    path = Path(ada.get(run).json()["output"], "labels.jsonl")
    path.write_text(path.read_text(), "utf-16", newline="\r\n")
    ada.post("/runs", json=scene_spec("scene", 4)).raise_for_status()
    api.work()
    assert load_cases(path.parent)[-1].frame_index == 3
