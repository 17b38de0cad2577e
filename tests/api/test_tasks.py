"""Merges, uploads, deletions and planning as tasks: slow, stopped, killed and overlapping."""

import asyncio
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from groundqa import Client
from groundqa.dataset.store import DatasetStore
from groundqa.dataset.validation import validate
from groundqa.generation.plan import RunPlan
from groundqa_api.questions import indexing
from groundqa_common import deletions, leftovers
from groundqa_common.accounts import users
from groundqa_common.db.database import DatabaseDown
from groundqa_common.queue import leases
from groundqa_common.queue.tasks import Attempt
from groundqa_common.web import tasks as waiting
from groundqa_worker.slot import Slot
from groundqa_worker.stand_in import StandIn
from tests.support.cluster import scene_spec
from tests.support.eval_api import list_models
from tests.support.eval_datasets import write_dataset
from tests.support.folders import write_rgbd_folder
from tests.support.held_reading import HeldReading
from tests.support.waiting import until, wait_for

AT_ONCE = {"Prefer": "wait=0"}


@pytest.fixture
def street(ada, home):
    """A dataset of 12 cases."""
    write_dataset(home / "users/ada/datasets/street")
    list_models(home, "http://127.0.0.1:9/v1", "vlm")
    [dataset] = ada.get("/datasets").json()["items"]
    return dataset


@pytest.fixture
def reading(monkeypatch):
    yield (held := HeldReading(monkeypatch))
    held.release()


@pytest.fixture(params=["merge", "upload"])
def build(request, ada, street, tmp_path):
    """Starts building a copy of `street`, and gives the answer without waiting."""

    def start():
        if request.param == "merge":
            return merge(ada, street["id"])
        archive = Path(shutil.make_archive(tmp_path / "street", "zip", street["output"]))
        return ada.post("/datasets/upload?name=new", content=archive.read_bytes(), headers=AT_ONCE)

    return start


def merge(user, source, name="new"):
    return user.post("/datasets", json={"name": name, "datasets": [source]}, headers=AT_ONCE)


def built(user, answer):
    path = answer.headers["Location"]
    wait_for(lambda: user.get(path).json()["status"] != "building")
    return user.get(path).json()


def tidy(api):
    StandIn(api.settings, api.database, api.kinds).tidy()


def files_of_work(home):
    return [
        path
        for name in (".incoming", ".received", ".deleted")
        for path in home.glob(f"users/*/{name}/*")
    ]


class Killed(BaseException):
    pass


@contextmanager
def dying_in(monkeypatch, owner, name):
    """The process is killed at this call, and so cannot hand its job back."""

    def die(*_, **__):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, die)
        patch.setattr(leases, "release", lambda *_: None)
        with pytest.raises(Killed):
            yield


def run_next_job(api):
    api.add_slots(1)
    with closing(Slot(api.settings, api.kinds, "w")) as slot:
        slot.run(api.dispatch()[0])


def test_a_slow_build_shows_its_step_and_then_is_ready(ada, bo, build, reading):
    answer = build()
    assert (answer.status_code, answer.json()["status"]) == (202, "building")
    path, task = answer.headers["Location"], f"/tasks/{answer.json()['task']['id']}"
    wait_for(lambda: ada.get(task).json()["done"] == 2)
    assert ada.get(path).json()["task"]["total"] == 12
    assert ada.get(task).json()["step"].startswith("Reading the cases")
    assert bo.get(task).status_code == 404
    assert {ada.get(f"{path}/{part}").status_code for part in ("overview", "dataset")} == {409}
    assert (build().status_code, build().json()["field"]) == (409, "name")
    assert ada.post("/runs", json=scene_spec("new", 1)).status_code == 409

    reading.release()
    dataset = built(ada, answer)
    assert (dataset["status"], dataset["case_count"], dataset["task"]) == ("ready", 12, None)


def test_deleting_a_dataset_stops_its_build_and_frees_its_name(api, ada, build, reading, home):
    answer = build()
    reading.wait()
    assert ada.delete(answer.headers["Location"]).status_code == 204
    wait_for(lambda: reading.holds[0].has_left)
    wait_for(lambda: tidy(api) or not files_of_work(home))
    assert not (home / "users/ada/datasets/new").exists()
    reading.release()
    assert built(ada, build())["status"] == "ready"


@pytest.mark.parametrize("moment", [(Path, "rename"), (leases, "close")], ids=["before", "after"])
def test_a_build_killed_near_its_rename_is_finished(api, ada, build, home, monkeypatch, moment):
    api.leaves_tasks_queued = True
    answer = build()
    with dying_in(monkeypatch, *moment):
        run_next_job(api)
    assert ada.get(answer.headers["Location"]).json()["status"] == "building"
    api.lose_running_jobs()
    api.work()
    tidy(api)
    dataset = ada.get(answer.headers["Location"]).json()
    assert (dataset["status"], validate(Path(dataset["output"])).problems) == ("ready", [])
    assert not files_of_work(home)


def test_a_build_that_lost_its_lease_cannot_bring_back_a_deleted_dataset(
    api, ada, build, reading, home
):
    answer = build()
    reading.wait()
    api.lose_running_jobs()
    ada.delete(answer.headers["Location"]).raise_for_status()
    reading.release()
    wait_for(lambda: not any(home.glob("users/ada/.incoming/*")))
    assert not (home / "users/ada/datasets/new").exists()


def test_a_late_failure_is_listed_with_its_cause_until_its_name_is_reused(api, ada, street):
    api.leaves_tasks_queued = True
    answer = merge(ada, street["id"])
    (picture := Path(street["output"], "assets/frame-000001.jpg")).rename(
        away := picture.with_name("x")
    )
    api.work()
    failed = built(ada, answer)
    assert (failed["status"], "frame-000001.jpg" in failed["task"]["error"]) == ("failed", True)
    away.rename(picture)
    again = merge(ada, street["id"])
    api.work()
    assert built(ada, again)["status"] == "ready"
    assert ada.get("/datasets").json()["total"] == 2


def test_old_tasks_are_forgotten_with_the_datasets_that_they_failed_to_build(api, ada, street):
    api.leaves_tasks_queued = True
    good, bad = (
        merge(ada, street["id"]),
        ada.post("/datasets/upload?name=x", content=b"x", headers=AT_ONCE),
    )
    api.work()
    assert [built(ada, one)["status"] for one in (good, bad)] == ["ready", "failed"]
    api.age(leftovers.TASKS_KEPT_S + 1)
    tidy(api)
    assert [one["name"] for one in ada.get("/datasets").json()["items"]] == ["new", "street"]
    assert ada.get(f"/tasks/{good.json()['task']['id']}").status_code == 404


def test_a_merge_whose_source_is_extended_meanwhile_waits_and_is_valid(api, ada, run, reading):
    answer = merge(ada, ada.get(run).json()["dataset_id"])
    reading.wait()
    ada.post("/runs", json=scene_spec("scene", 6)).raise_for_status()
    api.work(rounds=1)
    reading.release()
    wait_for(
        lambda: (
            "is writing" in (ada.get(answer.headers["Location"]).json()["task"]["waiting"] or "")
        )
    )
    api.work()
    api.let_time_pass()
    api.work()
    merged = built(ada, answer)
    checked = validate(Path(merged["output"]))
    assert (merged["frame_count"], checked.problems) == (6, [])


def test_a_merge_whose_source_is_deleted_meanwhile_says_so(ada, street, reading, home):
    answer = merge(ada, street["id"])
    reading.wait()
    assert ada.delete(f"/datasets/{street['id']}").status_code == 204
    reading.release()
    assert built(ada, answer)["task"]["code"] == "not_found"
    assert not any(home.glob("users/ada/datasets/*"))


def test_merges_cannot_pass_the_quota_together(api, ada, street, reading):
    with Path(street["output"], "assets/frame-000003.jpg").open("ab") as picture:
        picture.write(bytes(900_000))
    api.do(lambda session: setattr(users.get_user(session, "ada"), "quota_mb", 3))
    answers = [merge(ada, street["id"], name) for name in "abcd"]
    wait_for(
        lambda: [one["status"] for one in ada.get("/datasets").json()["items"]].count("failed") == 2
    )
    reading.release()
    ended = [built(ada, answer) for answer in answers]
    assert sorted(one["status"] for one in ended) == ["failed", "failed", "ready", "ready"]
    assert {one["task"]["code"] for one in ended if one["task"]} == {"no_room"}
    assert ada.get("/me/disk").json()["total_bytes"] <= 3 << 20


@pytest.mark.parametrize("moment", ["move_aside", "remove"])
def test_a_killed_deletion_never_comes_back_and_is_finished(api, ada, street, monkeypatch, moment):
    api.leaves_tasks_queued = True

    def remove_one_picture(folder):
        next(folder.glob("assets/*")).unlink()

    with monkeypatch.context() as patch:
        patch.setattr(deletions, moment, lambda *_: 1 / 0)
        ada.delete(f"/datasets/{street['id']}", headers=AT_ONCE)
        api.work(rounds=1)
    remove_one_picture(next(api.settings.home.glob("users/ada/**/cases.jsonl")).parent)
    assert ada.get("/datasets").json()["total"] == 0
    api.let_time_pass()
    api.work()
    assert ada.get("/me/disk").json()["total_bytes"] == 0
    assert ada.post("/runs", json=scene_spec("street", 1), headers=AT_ONCE).status_code == 202


def test_a_slow_deletion_frees_the_name_at_once_and_spares_its_next_holder(api, ada, street):
    api.leaves_tasks_queued = True
    assert ada.delete(f"/datasets/{street['id']}", headers=AT_ONCE).status_code == 204
    write_dataset(root := Path(street["output"]))
    assert ada.get("/datasets").json()["total"] == 1
    api.work()
    assert (validate(root).problems, files_of_work(api.settings.home)) == ([], [])


def test_a_deletion_follows_no_link_and_needs_no_room(api, ada, street, tmp_path):
    kept = write_dataset(tmp_path / "kept")
    Path(street["output"], "linked").symlink_to(kept)
    (api.settings.home / "users/ada/large").write_bytes(bytes(2 << 20))
    api.do(lambda session: setattr(users.get_user(session, "ada"), "quota_mb", 1))
    assert ada.delete(f"/datasets/{street['id']}").status_code == 204
    assert (validate(kept).problems, files_of_work(api.settings.home)) == ([], [])


def test_a_folder_that_a_command_is_writing_is_not_deleted_zipped_or_read(api, ada, run, home):
    list_models(home, "http://127.0.0.1:9/v1", "vlm")
    id = ada.get(run).json()["dataset_id"]
    plan = RunPlan.model_validate(api.batch(run.rpartition("/")[2]).payload)
    with DatasetStore(plan.output).exclusive(plan.identity):
        refusals = [
            ada.delete(f"/datasets/{id}"),
            ada.get(f"/datasets/{id}/dataset"),
            ada.get(f"/datasets/{id}/export"),
            merge(ada, id),
            ada.post("/evals", json={"dataset_id": id, "model": "vlm"}),
        ]
        assert {(one.status_code, one.json()["code"]) for one in refusals} == {
            (409, "being_written")
        }
        assert ada.delete(run).status_code == 204
    assert validate(plan.output).problems == []
    assert ada.delete(f"/datasets/{id}").status_code == 204


@pytest.mark.asyncio
async def test_reviewing_during_a_deletion_is_saved_or_not_found(connect, home):
    ada, root = await connect("ada"), write_dataset(home / "users/ada/datasets/street")
    path = f"/datasets/{(await ada.get('/datasets')).json()['items'][0]['id']}"
    statuses = []

    async def keep_on(method, part, **options):
        while 404 not in statuses[-1:]:
            statuses.append((await ada.request(method, f"{path}/{part}", **options)).status_code)

    review = {"id": "go2-0-count", "verdict": "right"}
    busy = [keep_on("POST", "reviews", json=review) for _ in range(3)] + [
        keep_on("GET", "questions")
    ]
    reviewing = asyncio.gather(*busy)
    await until(lambda: len(statuses) > 3)
    assert (await ada.delete(path)).status_code == 204
    await reviewing
    assert (set(statuses), root.exists()) == ({200, 404}, False)


@pytest.mark.parametrize("format", ["hf", "inspect", "vlmevalkit", "llava"])
def test_an_export_with_a_picture_missing_is_refused_before_it_begins(ada, street, format):
    Path(street["output"], "assets/frame-000003.jpg").unlink()
    answer = ada.get(f"/datasets/{street['id']}/export", params={"format": format})
    assert (answer.status_code, "frame-000003.jpg" in answer.json()["detail"]) == (422, True)


def test_a_run_that_is_slow_to_plan_is_accepted_and_then_made(api, ada):
    api.leaves_tasks_queued = True
    headers = AT_ONCE | {"Accept": "application/x-ndjson", "Idempotency-Key": "k"}
    answer, again = (ada.post("/runs", json=scene_spec("a", 3), headers=headers) for _ in "12")
    run = answer.json()
    assert (answer.status_code, run["status"], again.json()["id"]) == (202, "queued", run["id"])
    assert ("being planned" in run["waiting"], run["task"]["kind"]) == (True, "run_planning")
    assert ada.get(f"/runs/{run['id']}/frames").json()["total"] == 0
    api.work()
    run = ada.get(answer.headers["Location"]).json()
    assert (run["status"], run["frames"]["done"], run["task"]) == ("succeeded", 3, None)


@pytest.mark.parametrize("end", ["refused", "cancelled", "killed"])
def test_a_run_that_ends_unplanned_says_why_and_leaves_nothing_when_deleted(api, ada, end):
    api.leaves_tasks_queued = True
    spec = scene_spec("a", 9, start_index=6 * (end == "refused"))
    run = ada.post("/runs", json=spec, headers=AT_ONCE).headers["Location"]
    if end == "cancelled":
        ada.post(f"{run}/cancel")
    api.add_slots(1)
    for _ in range(api.settings.max_attempts * (end == "killed")):
        api.claim(*api.dispatch())
        api.lose_running_jobs()
    api.work()
    tidy(api)
    ended = ada.get(run).json()
    expected = {"refused": "past the end", "cancelled": "cancelled", "killed": "its worker died"}
    assert expected[end] in (ended["error"] or ended["status"])
    assert "submit it again" in ada.post(f"{run}/retry").json()["detail"]
    assert ada.delete(run, headers=AT_ONCE).status_code == 204
    assert (ada.get("/datasets").json()["total"], Path(ended["output"]).exists()) == (0, False)


def test_a_plan_whose_commit_was_not_acknowledged_keeps_its_folder(api, ada, monkeypatch):
    fenced = Attempt.fenced

    @contextmanager
    def losing_the_answer(attempt):
        with fenced(attempt) as session:
            yield session
        if api.batch(attempt.batch.parent_id).planned:
            raise DatabaseDown("the connection dropped")

    monkeypatch.setattr(Attempt, "fenced", losing_the_answer)
    api.leaves_tasks_queued = True
    run = ada.post("/runs", json=scene_spec("a", 1), headers=AT_ONCE).headers["Location"]
    api.work()
    assert ada.get(run).json()["status"] == "succeeded"


def test_the_api_does_a_task_only_when_workers_do_not(api, ada, street):
    api.leaves_tasks_queued = True
    stand_in = StandIn(api.settings, api.database, api.kinds)
    alone = merge(ada, street["id"], "alone")
    assert len(stand_in.take_tasks(workers_first_s=3600)) == 1
    assert built(ada, alone)["status"] == "ready"

    api.add_slots(1)
    passed_over = merge(ada, street["id"], "passed over")
    assert stand_in.take_tasks(workers_first_s=3600) == []
    [key] = api.dispatch()
    assert len(stand_in.take_tasks(workers_first_s=0)) == 1
    assert built(ada, passed_over)["status"] == "ready"
    assert api.claim(key) is None


def test_the_api_takes_back_a_dead_process_task_with_no_scheduler(api, ada, street):
    api.leaves_tasks_queued = True
    answer = merge(ada, street["id"])
    api.add_slots(1)
    api.claim(*api.dispatch())
    api.let_time_pass()
    tidy(api)
    api.let_time_pass()
    api.leaves_tasks_queued = False
    api.start_tasks()
    assert built(ada, answer)["status"] == "ready"


@pytest.mark.asyncio
async def test_the_python_client_waits_for_what_outlasts_its_request(
    connect, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(waiting, "DEFAULT_WAIT_S", 0)
    http = await connect("ada")
    root = write_dataset(home / "users/ada/datasets/street")
    list_models(home, "http://127.0.0.1:9/v1", "vlm")
    walk = shutil.make_archive(tmp_path / "walk", "zip", write_rgbd_folder(tmp_path / "walk"))

    def use(client):
        [street] = client.datasets()
        assert client.merge("new", [street["id"]])["case_count"] == 12
        assert client.upload(walk)["size_bytes"] > 0
        assert client.submit(scene_spec("a", 3))["frames"]["total"] == 3
        assert client.evaluate(street["id"], "vlm")["cases"]["total"] == 12
        with pytest.raises(Client.Refused, match="past the end"):
            client.submit(scene_spec("b", 9, start_index=6))
        (root / "assets/frame-000001.jpg").unlink()
        with pytest.raises(Client.Refused, match=r"frame-000001\.jpg"):
            client.merge("damaged", [street["id"]])

    with Client(str(http.base_url), http.headers["Authorization"].split()[1]) as client:
        await asyncio.to_thread(use, client)


def test_a_large_dataset_is_indexed_by_a_task_when_first_opened(ada, street, reading, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_CASES_BYTES_PER_REQUEST", 0)
    path = f"/datasets/{street['id']}/questions"
    wait_for(lambda: "2 of 12" in ada.get(path, headers=AT_ONCE).text)
    answer = ada.get(path, headers=AT_ONCE)
    assert (answer.status_code, answer.json()["code"], len(reading.holds)) == (
        503,
        "being_indexed",
        1,
    )
    reading.release()
    assert ada.get(path).json()["total"] == 12

    merged = built(ada, merge(ada, street["id"]))
    assert ada.get(f"/datasets/{merged['id']}/questions", headers=AT_ONCE).json()["total"] == 12


def test_a_deletion_does_not_wait_for_the_index(ada, street, reading, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_CASES_BYTES_PER_REQUEST", 0)
    ada.get(f"/datasets/{street['id']}/overview", headers=AT_ONCE)
    reading.wait()
    assert ada.delete(f"/datasets/{street['id']}").status_code == 204
    assert not Path(street["output"]).exists()
