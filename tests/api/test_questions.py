"""Browsing a dataset through its index."""

import io
import zipfile
from pathlib import Path

import pytest

from groundqa.dataset.cases import load_cases
from groundqa_api.questions import indexing
from tests.support.cluster import scene_spec


def all_questions(user, run, **filters):
    found, start = [], "0"
    while start:
        page = user.get(f"{run}/questions", params={**filters, "start": start, "limit": 7}).json()
        found, start = found + page["items"], page["next"]
    assert len(found) == page["total"]
    return found


def folder_of(user, run):
    return Path(user.get(run).json()["output"])


def test_the_pages_hold_every_case_once_with_its_evidence(ada, run):
    shown = all_questions(ada, run, status="answered")
    cases = load_cases(folder_of(ada, run))
    assert [(one["id"], one["answer"]) for one in shown] == [(c.id, c.answer.value) for c in cases]
    ranged = next(one for one in shown if one["id"] == "frame-000001-red-box-range")
    [box] = ranged["instances"]
    assert box["range_m"] == pytest.approx(1.5, abs=0.01)
    assert box["mask_path"]
    image = ada.get(f"{run}/images/{ranged['frame']}")
    assert image.content == (folder_of(ada, run) / "assets/frame-000001.jpg").read_bytes()
    assert ada.get(f"{run}/images/5").status_code == 404


def test_each_filter_gives_what_the_overview_counted(api, ada):
    # The red box is exactly on an edge, so some questions are rejected.
    run = ada.post("/runs", json=scene_spec("edge", 2, range_edges_m=[1.5, 4])).headers["Location"]
    api.work()
    overview = ada.get(f"{run}/overview").json()
    assert list(overview["reasons"]) == ["range_crosses_edge"]
    for kind in overview["kinds"]:
        key = "answer" if kind["status"] == "answered" else "reason"
        found = all_questions(ada, run, family=kind["family"], **{key: kind["outcome"]})
        assert [one[key] for one in found] == [kind["outcome"]] * kind["count"]
    assert all_questions(ada, run, family="'; DROP TABLE kinds --") == []


def test_frames_appear_as_they_finish(api, ada):
    run = ada.post("/runs", json=scene_spec("scene", 6)).headers["Location"]
    while (status := ada.get(run).json())["finished_at"] is None:
        shown = ada.get(f"{run}/overview").json()["latest_frames"]
        assert sorted(shown) == list(range(status["frames"]["done"]))
        api.work(rounds=1)
    assert len(shown) == 6


def test_a_request_indexes_a_bounded_number_of_frames(ada, run, monkeypatch):
    monkeypatch.setattr(indexing, "FRAMES_PER_REQUEST", 1)
    assert [ada.get(f"{run}/overview").json()["frames_pending"] for _ in range(4)] == [2, 1, 0, 0]


def test_a_damaged_index_is_rebuilt_and_a_damaged_frame_is_named(ada, run):
    total, folder = len(all_questions(ada, run, status="answered")), folder_of(ada, run)
    (folder / "audit/frame-000001/ground_truth.json").write_text("{")
    next(folder.glob(".index/*.sqlite")).write_bytes(b"not a database" * 100)
    assert "frame-000001" in ada.get(f"{run}/overview").json()["problem"]
    shown = all_questions(ada, run, status="answered")
    assert len(shown) == total
    assert {one["frame"] for one in shown if not one["basis"]} == {1}


@pytest.mark.parametrize("target", ["hf", "inspect", "vlmevalkit", "llava"])
def test_an_export_is_a_zip_with_no_audit(ada, run, target):
    response = ada.get(f"{run}/export", params={"format": target})
    names = zipfile.ZipFile(io.BytesIO(response.content)).namelist()
    assert names
    assert not [name for name in names if "audit" in name or "ground_truth" in name]


def test_an_unknown_split_is_named(ada, run):
    response = ada.get(f"{run}/export", params={"split": "../labels"})
    assert (response.status_code, "it has: balanced" in response.json()["detail"]) == (422, True)
