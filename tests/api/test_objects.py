"""A dataset's objects over HTTP: listing them, judging them, and what follows from a verdict."""

import io
import json
import random
import shutil
from xml.etree import ElementTree
from zipfile import ZipFile

import pytest

from groundqa import Client
from groundqa.dataset.cases import load_cases
from groundqa.dataset.object_map import read_verdicts
from groundqa.dataset.store import DatasetStore
from groundqa.dataset.validation import validate
from groundqa.dataset.writers import BeingWritten
from groundqa.errors import InputError
from groundqa.files.images import decode_image
from groundqa_api.datasets.downloads import folder_files
from groundqa_common import datasets
from groundqa_worker.slot import Slot
from tests.support.datasets import generate_scripted, public_files
from tests.support.walk_runs import WalkRun, record_in, walk_spec

AT_ONCE = {"Prefer": "wait=0"}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A folder with a walk, and the dataset that the command makes of it."""
    folder = tmp_path_factory.mktemp("local")
    generate(folder, folder / "dataset")
    return folder


def generate(folder, output):
    spec = {key: walk_spec("")[key] for key in ("objects", "families")}
    generate_scripted(folder / "walk", output, record_in(folder), **spec)


class Shared:
    """A dataset from another machine, whose recording its owner has on the server too."""

    def __init__(self, api, owner, local):
        self.area = api.settings.home / "users/ada"
        self.root = shutil.copytree(local / "dataset", self.area / "datasets/walk")
        shutil.copytree(local / "walk", self.area / "recordings/walk")
        self.id = owner.get("/datasets").json()["items"][0]["id"]
        self.path = f"/datasets/{self.id}"
        owner.put(f"{self.path}/share")
        found = {(one["name"], one["state"]): one["id"] for one in self.listed(owner)["objects"]}
        self.sofa, self.chair = found["sofa", "sure"], found["chair", "sure"]
        self.weak_chair = found["chair", "doubtful"]

    def listed(self, user):
        return user.get(f"{self.path}/objects").raise_for_status().json()

    def judge(self, user, *rows, **options):
        return user.post(f"{self.path}/objects", json={"verdicts": rows}, **options)

    def present(self):
        cases = (case for case in load_cases(self.root) if case.family == "presence")
        return {case.objects[0] for case in cases if case.answer.value == "yes"}


@pytest.fixture
def walk(api, ada, local):
    return Shared(api, ada, local)


@pytest.mark.slow
def test_jobs_in_any_order_give_the_local_map_and_labels(api, ada, bo, local, monkeypatch):
    run, order = WalkRun(api, ada, monkeypatch), []
    api.add_slots(4)
    slot = Slot(api.settings, api.kinds, "w")
    while keys := api.dispatch():
        for key in random.Random(len(order)).sample(keys, len(keys)):
            order.append(key.position)
            slot.run(key)
    slot.close()
    assert sorted(order[:4]) == [0, 1, 2, 3] != order[:4]
    maps = [(root / "audit/map.json").read_bytes() for root in (run.root, local / "dataset")]
    assert maps[0] == maps[1]
    assert public_files(run.root) == public_files(local / "dataset")

    # A verdict is its giver's work, even while it waits, so the dataset outlasts its run.
    ada.put(f"{run.path}/share")
    api.leaves_tasks_queued = True
    verdicts = {"verdicts": [{"id": 1, "name": None}]}
    assert bo.post(f"{run.path}/objects", json=verdicts, headers=AT_ONCE).status_code == 202
    assert ada.delete(f"/runs/{run.id}", headers=AT_ONCE).status_code == 204
    api.work()
    assert [one["reviewer"] for one in ada.get(f"{run.path}/objects").json()["verdicts"]] == ["bo"]


def test_objects_come_with_crops_and_a_drawing(api, ada, walk):
    listed = walk.listed(ada)
    assert listed["names"] == ["chair", "person", "sofa", "table"]
    stakes = [one["labels"] + one["blocked"] for one in listed["objects"]]
    assert stakes == sorted(stakes, reverse=True)
    page = ada.get(f"{walk.path}/objects?offset=1&limit=1").json()
    assert (page["objects"], page["total"]) == (listed["objects"][1:2], len(stakes))
    crop = ada.get(listed["objects"][0]["crops"][0]["url"])
    assert max(decode_image(crop.content).shape) == 480
    drawing = ElementTree.fromstring(ada.get(f"{walk.path}/objects/map.svg").text)
    drawn = {int(shape.get("data-id")) for shape in drawing.findall("{*}polygon")}
    assert drawn == {one["id"] for one in listed["objects"]}
    for box, status in (("0,0,0,0", 200), ("9000,0,9100,9", 422), ("1,2,nan,4", 422)):
        assert ada.get(f"{walk.path}/objects/crops/0?box={box}").status_code == status
    ada.delete(f"{walk.path}/share")
    stranger = api.sign_in("cy")
    assert stranger.get(f"{walk.path}/objects").status_code == 404
    assert walk.judge(stranger, {"id": walk.sofa, "name": None}).status_code == 404


def test_a_dataset_with_no_map_says_why(api, ada):
    api.add_finished_run("ada")
    path = f"/datasets/{ada.get('/datasets').json()['items'][0]['id']}/objects"
    assert "not made by a run" in ada.get(path).json()["why_no_map"]
    assert "has no map" in ada.post(path, json={"verdicts": []}).json()["detail"]


def test_verdicts_from_two_people_land_in_their_order_whichever_task_runs(api, ada, bo, walk):
    api.leaves_tasks_queued = True
    for user, row in (
        (ada, {"id": walk.sofa, "name": "person"}),
        (bo, {"id": walk.weak_chair, "name": None}),
        (bo, {"id": walk.sofa, "name": "Table"}),
    ):
        answer = walk.judge(user, row, headers=AT_ONCE)
    assert answer.status_code == 202
    assert {one["name"] for one in answer.json()["objects"]} == {"table", "chair"}
    assert ada.get(f"{walk.path}/export").json()["code"] == "being_written"
    assert ada.post("/runs", json=walk_spec("walk")).status_code == 409
    api.leaves_tasks_queued = False
    for thread in api.start_tasks():
        thread.join()
    assert bo.get(f"/tasks/{answer.json()['task']['id']}").json()["status"] == "succeeded"
    stored = [(one.reviewer, one.name) for one in read_verdicts(walk.root)]
    assert stored == [("ada", "person"), ("bo", None), ("bo", "table")]
    assert walk.present() == {"table", "chair"}


def test_the_client_joins_and_withdraws(ada, walk):
    before, client = public_files(walk.root), Client("127.0.0.1", "unused")
    client._http = ada
    joined = client.judge_objects(walk.id, [{"id": walk.weak_chair, "same_as": walk.chair}])
    assert {one["id"] for one in joined["objects"]} == {walk.sofa, walk.chair}
    with pytest.raises(Client.Refused, match="did not look for 'cat'"):
        client.judge_objects(walk.id, [{"id": walk.sofa, "name": "cat"}])
    client.judge_objects(walk.id, [{"id": walk.weak_chair, "withdraw": True}])
    assert (client.objects(walk.id)["verdicts"], public_files(walk.root)) == ([], before)


def test_no_verdict_is_taken_while_a_run_writes(api, ada, walk):
    api.leaves_tasks_queued = True
    ada.post("/runs", json=walk_spec("walk"), headers=AT_ONCE).raise_for_status()
    assert walk.judge(ada, {"id": walk.sofa, "name": None}).json()["code"] == "being_written"
    assert "a run is writing" in walk.listed(ada)["why_no_verdicts"]


@pytest.mark.parametrize("key", ["recording", "calibration", "ignore_mask"])
def test_a_run_record_leads_to_no_file_that_its_owner_may_not_read(api, ada, bo, walk, key):
    private = api.settings.home / "users/bo/recordings/private"
    shutil.copytree(walk.area / "recordings/walk", private)
    record = json.loads((path := walk.root / "audit/run.json").read_text())
    record["generation"][key] = str(private if key == "recording" else private / "rgb.txt")
    path.write_text(json.dumps(record))
    for user in (ada, bo):
        refusal = walk.judge(user, {"id": walk.sofa, "name": None})
        assert "not among the recordings" in refusal.json()["detail"]
    assert read_verdicts(walk.root) == []


def test_a_dataset_of_other_rules_says_so_before_any_verdict(ada, walk):
    record = json.loads((path := walk.root / "audit/run.json").read_text())
    record["identity"]["rules_version"] -= 1
    path.write_text(json.dumps(record))
    assert "another release's rules" in walk.listed(ada)["why_no_verdicts"]


def test_a_changed_recording_stores_no_verdict_and_the_list_says_so(ada, walk):
    listing = walk.area / "recordings/walk/rgb.txt"
    listing.write_text("\n".join(listing.read_text().splitlines()[:-1]))
    assert "has changed" in walk.judge(ada, {"id": walk.sofa, "name": None}).json()["detail"]
    listed = walk.listed(ada)
    assert (listed["verdicts"], listed["task"]["status"]) == ([], "failed")
    assert "sofa" in walk.present()


def test_a_relabelling_that_is_cut_short_gives_out_no_labels_until_it_is_finished(
    ada, walk, monkeypatch
):
    publish = DatasetStore.publish

    def die_in_frame_2(store, index, attempt):
        if index == 2:  # its marker is gone, and its new self has not arrived
            raise RuntimeError("killed")
        return publish(store, index, attempt)

    with monkeypatch.context() as patch:
        patch.setattr(DatasetStore, "publish", die_in_frame_2)
        assert walk.judge(ada, {"id": walk.sofa, "name": "table"}).status_code == 500
    assert walk.listed(ada)["is_half_relabelled"]
    for route in ("export", "dataset"):
        assert "has not finished" in ada.get(f"{walk.path}/{route}").json()["detail"]
    with pytest.raises(InputError, match="has not finished"):
        load_cases(walk.root)
    assert not walk.judge(ada).json()["is_half_relabelled"]
    tables = [case for case in load_cases(walk.root) if case.id.endswith("table-presence")]
    assert [case.answer.value for case in tables] == ["yes"] * 4
    assert not list(walk.root.glob("masks/*sofa*"))
    assert (len(read_verdicts(walk.root)), validate(walk.root).problems) == (1, [])


def test_a_download_that_a_relabelling_overtakes_does_not_end_as_whole(api, ada, walk):
    dataset = api.do(datasets.at_path, walk.root)
    files = folder_files(api.app.state.resources, dataset)
    next(files)
    walk.judge(ada, {"id": walk.weak_chair, "name": "chair"}).raise_for_status()
    with pytest.raises(BeingWritten, match="relabelled while it was sent"):
        list(files)


def test_reviews_outlast_a_relabelling_and_fixing_the_sampled_errors_raises_no_estimate(ada, walk):
    def summary():
        return ada.get(f"{walk.path}/reviews").json()

    query = {"family": "horizontal_direction", "per_family": 5}
    walk.judge(ada, {"id": walk.weak_chair, "name": None})
    sample = [
        one["id"] for one in ada.get(f"{walk.path}/reviews/sample", params=query).json()["items"]
    ]
    wrong = sum("sofa" in case_id for case_id in sample)
    assert 0 < wrong < len(sample)
    for case_id in sample:
        review = {"id": case_id, "verdict": "wrong" if "sofa" in case_id else "right"}
        ada.post(f"{walk.path}/reviews", json=review).raise_for_status()
    before = summary()

    walk.judge(ada, {"id": walk.sofa, "name": "table"})
    after = summary()
    assert after["verdicts"] == {"right": len(sample) - wrong}
    assert after["families"]["horizontal_direction"]["replaced"] == wrong
    assert after["accuracy"]["estimate"] == before["accuracy"]["estimate"] < 1
    export = ZipFile(io.BytesIO(ada.get(f"{walk.path}/export").content))
    [card] = (export.read(name).decode() for name in export.namelist() if "README" in name)
    assert f"labels at\n{100 * after['accuracy']['estimate']:.1f}%" in card

    walk.judge(ada, {"id": walk.sofa, "withdraw": True})
    assert summary() == before


def test_damaged_verdicts_leave_the_map_in_view_as_it_was_judged(ada, walk):
    walk.judge(ada, {"id": walk.sofa, "name": None}).raise_for_status()
    path = walk.root / "reviews/objects.jsonl"
    path.write_text(damaged := path.read_text() + "{oops\n")
    listed = walk.listed(ada)
    assert {one["id"]: one["state"] for one in listed["objects"]}[walk.sofa] == "ruled_out"
    assert "reviews/objects.jsonl:2: " in listed["why_no_verdicts"]
    assert ada.get(f"{walk.path}/objects/map.svg").status_code == 200
    refusal = walk.judge(ada, {"id": walk.chair, "name": None})
    assert "correct or remove the line" in refusal.json()["detail"]
    assert path.read_text() == damaged
