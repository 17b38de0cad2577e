"""Datasets as records: who sees them, and merging, uploading, downloading and deleting them."""

import io
import zipfile
from pathlib import Path

import pytest

from groundqa.dataset.validation import validate
from groundqa_api.datasets import downloads
from groundqa_common.db.tables import Dataset
from tests.support.chat_server import ChatServer
from tests.support.cluster import scene_spec
from tests.support.eval_api import list_models
from tests.support.eval_datasets import add_measured_cases, write_dataset, write_split


def dataset_of(user, run):
    return f"/datasets/{user.get(run).json()['dataset_id']}"


def zipped(root, inside="theirs/", **more):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path in root.rglob("*"):
            archive.write(path, inside + path.relative_to(root).as_posix())
        for name, text in more.items():
            archive.writestr(name, text)
    return content.getvalue()


@pytest.fixture
def theirs(ada, tmp_path):
    """The path of a dataset that was made by other means, with a number, a point and a pair."""
    root = add_measured_cases(write_dataset(tmp_path / "theirs"))
    content = zipped(root, **{"__MACOSX/cases.jsonl": ""})
    return ada.post("/datasets/upload?name=theirs", content=content).headers["Location"]


def test_sharing_belongs_to_the_dataset_whichever_run_is_named(api, ada, bo, run):
    ada.put(f"{run}/share")
    [extended] = ada.get("/datasets", params={"output": "elsewhere/scene"}).json()["items"]
    assert (extended["shared"], extended["frame_count"]) == (True, 3)
    assert bo.get("/datasets", params={"output": "scene"}).json()["items"] == []
    second = ada.post("/runs", json=scene_spec("scene", 6)).headers["Location"]
    api.work()
    dataset = dataset_of(bo, second)
    assert (bo.get(dataset).json()["frame_count"], len(bo.get(dataset).json()["runs"])) == (6, 2)
    assert (
        bo.get(f"{run}/balance").json()["full"]["case_count"]
        == bo.get(dataset).json()["case_count"]
    )
    assert bo.delete(f"{dataset}/share").status_code == bo.delete(dataset).status_code == 403

    ada.delete(f"{second}/share")
    ada.delete(second)
    for path in (run, f"{run}/questions", f"{run}/dataset", dataset, f"{dataset}/images/5"):
        assert (ada.get(path).status_code, bo.get(path).status_code) == (200, 404), path


def test_a_deleted_dataset_keeps_its_finished_evaluations(api, ada, bo, run):
    dataset, folder = dataset_of(ada, run), Path(ada.get(run).json()["output"])
    ada.put(f"{dataset}/share")
    with ChatServer(["A"]) as chat:
        list_models(api.settings.home, chat.url, "first", "second")
        body = {"run_id": run.rpartition("/")[2], "model": "first"}
        finished = bo.post("/evals", json=body).headers["Location"]
        api.work()
    queued = bo.post(f"{dataset}/evals", json={"model": "second"}).headers["Location"]
    assert bo.get(f"{dataset}/evals").json()["total"] == 2
    assert ada.get(dataset).json()["evaluations"] == {"active": 1, "finished": 1}

    assert ada.delete(dataset).status_code == 204
    assert not folder.exists()
    assert ada.get(run).status_code == ada.get(dataset).status_code == 404
    assert bo.get(queued).json()["status"] == "cancelled"
    assert bo.get(bo.get(finished).json()["report"]).status_code == 200
    for path in (f"{dataset}/leaderboard", f"/evals/leaderboards/{body['run_id']}"):
        assert len(bo.get(path).json()["boards"]) == 1
    again = ada.post("/runs", json=scene_spec("scene", 1))
    assert not again.json()["shared"]
    assert ada.delete(dataset_of(ada, again.headers["Location"])).status_code == 409


def test_a_merge_can_be_browsed_with_its_evidence_and_reviews(ada, bo, run, theirs):
    review = {"id": "frame-000001-red-box-range", "verdict": "wrong", "correction": "under 1 m"}
    ada.post(f"{run}/reviews", json=review)
    ids = [ada.get(path).json()["id"] for path in (dataset_of(ada, run), theirs)]
    request = {"name": "both", "datasets": ids, "test": ids[1:]}
    assert bo.post("/datasets", json=request).status_code == 404
    merged = ada.post("/datasets", json=request).headers["Location"]
    assert ada.post("/datasets", json=request).status_code == 409
    assert ada.post("/runs", json=scene_spec("both", 1)).status_code == 422

    assert ada.get(f"{merged}/overview").json()["splits"] == [
        "balanced",
        "reviewed",
        "test",
        "train",
    ]
    [corrected] = ada.get(f"{merged}/questions?review=corrected").json()["items"]
    assert (corrected["id"], corrected["correction"]) == (f"scene-{review['id']}", "under 1 m")
    assert corrected["instances"][0]["range_m"] == pytest.approx(1.5, abs=0.01)
    assert ada.get(corrected["image_urls"][0]).content == ada.get(f"{run}/images/1").content
    number, pair = ada.get(f"{merged}/questions?answer=number").json()["items"]
    assert (number["answer"], len(pair["image_urls"])) == (2.5, 2)
    assert ada.get(f"{merged}/pictures/..%2Fscene%2Flabels.jsonl").status_code == 404


def test_a_folder_copied_into_ones_area_is_listed(ada, bo, home):
    write_dataset(home / "users/ada/datasets/by hand")
    [found] = ada.get("/datasets").json()["items"]
    assert (found["name"], found["origin"], found["case_count"]) == ("by hand", "other", 12)
    assert (ada.get("/datasets").json()["total"], bo.get("/datasets").json()["total"]) == (1, 0)


def test_a_faulty_upload_is_named_and_leaves_nothing(ada, tmp_path):
    (write_dataset(tmp_path / "x") / "assets/frame-000001.jpg").unlink()
    for content, cause in [
        (b"not a zip", "the zip is damaged"),
        (zipped(tmp_path / "x", "../"), "in the zip, '../"),
        (zipped(tmp_path / "x/assets"), "the zip holds 0 files named cases.jsonl"),
        (zipped(tmp_path / "x", ""), "cases.jsonl:4: the image"),
    ]:
        assert (
            ada.post("/datasets/upload?name=x", content=content).json()["detail"].startswith(cause)
        )
    assert ada.get("/datasets").json()["total"] == 0


def test_a_download_is_named_after_its_dataset_and_split(ada, tmp_path):
    write_split(root := write_dataset(tmp_path / "lab"), "test", ["go2-0-count"])
    lab = ada.post("/datasets/upload?name=lab", content=zipped(root)).headers["Location"]
    tails = ["dataset", "export", "export?format=llava&split=test"]
    assert [ada.get(f"{lab}/{tail}").headers["Content-Disposition"] for tail in tails] == [
        f'attachment; filename="{name}.zip"' for name in ("lab", "lab-hf", "lab-test-llava")
    ]


def test_an_export_says_what_it_left_out(ada, theirs):
    archive = zipfile.ZipFile(io.BytesIO(ada.get(f"{theirs}/export?format=vlmevalkit").content))
    assert "cannot hold a point" in archive.read("left-out.txt").decode()


def test_a_download_is_of_one_state_though_the_dataset_grows(api, ada, run, tmp_path):
    dataset_id = ada.get(run).json()["dataset_id"]
    dataset = api.do(lambda session: session.get_one(Dataset, dataset_id))
    files = downloads.folder_files(api.app.state.resources, dataset)
    for position, (name, content) in enumerate(files):
        if position == 0:
            ada.post("/runs", json=scene_spec("scene", 6)).raise_for_status()
            api.work()
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(b"".join(content))
    checked = validate(tmp_path / "copy")
    assert (checked.problems, checked.image_count, checked.audited_frame_count) == ([], 6, 3)
