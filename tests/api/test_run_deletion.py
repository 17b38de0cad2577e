"""A run deletes only a dataset that it created and that holds nobody else's work."""

from pathlib import Path

import pytest

from groundqa.dataset.merge import merge_datasets
from tests.support.cluster import scene_spec
from tests.support.datasets import generate_scripted
from tests.support.eval_api import list_models
from tests.support.eval_datasets import write_split
from tests.support.scenes import BOXES


def is_kept_after_deleting(user, run):
    before = user.get(run).json()
    assert user.delete(run).status_code == 204
    assert user.get(run).status_code == 404
    is_listed = user.get(f"/datasets/{before['dataset_id']}").is_success
    assert Path(before["output"], "cases.jsonl").exists() == is_listed
    return is_listed


def test_a_dataset_goes_with_the_run_that_made_it(ada, run):
    assert ada.post("/runs", json=scene_spec("scene", 3, gates="literal")).status_code == 422
    assert not is_kept_after_deleting(ada, run)
    assert ada.get("/me/disk").json()["total_bytes"] == 0


@pytest.mark.parametrize("arrival", ["uploaded", "copied in"])
def test_a_dataset_that_was_there_before_the_run_stays(api, ada, run, arrival):
    if arrival == "uploaded":
        content = ada.get(f"{run}/dataset").content
        ada.post("/datasets/upload?name=theirs", content=content).raise_for_status()
    else:
        output = Path(ada.get(run).json()["output"]).with_name("theirs")
        generate_scripted(api.recording, output, objects=list(BOXES), stop_index=2)
    queued = ada.post("/runs", json=scene_spec("theirs", 6)).headers["Location"]
    ada.post(f"{queued}/cancel").raise_for_status()
    assert is_kept_after_deleting(ada, queued)


@pytest.mark.parametrize("work", ["review", "evaluation", "split", "command", "deleted run"])
def test_a_dataset_that_holds_other_work_stays(api, ada, bo, run, home, work):
    root = Path(ada.put(f"{run}/share").json()["output"])
    if work == "review":
        review = {"id": "frame-000001-red-box-range", "verdict": "right"}
        bo.post(f"{run}/reviews", json=review).raise_for_status()
    elif work == "evaluation":
        list_models(home, "http://127.0.0.1:9/v1", "vlm")
        bo.post(
            "/evals", json={"run_id": run.rpartition("/")[2], "model": "vlm"}
        ).raise_for_status()
    elif work == "split":
        write_split(root, "hard", ["frame-000001-red-box-range"])
    elif work == "command":
        generate_scripted(api.recording, root, objects=list(BOXES), stop_index=4)
    else:
        second = ada.post("/runs", json=scene_spec("scene", 4)).headers["Location"]
        api.work()
        assert is_kept_after_deleting(ada, second)
    assert is_kept_after_deleting(ada, run)


def test_a_run_that_was_never_planned_owns_nothing_that_appears_under_its_name(ada, run):
    made = Path(ada.get(run).json()["output"])
    spec = scene_spec("later", 3, start_index=900, stop_index=None)
    accepted = ada.post("/runs", json=spec, headers={"Prefer": "wait=0"}).headers["Location"]
    ada.post(f"{accepted}/cancel")  # unless its planning has failed already
    merge_datasets([made], made.with_name("later"))
    assert is_kept_after_deleting(ada, accepted)
