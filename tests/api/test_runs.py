import errno
import io
import json
import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from groundqa.dataset.cases import load_cases
from groundqa.dataset.store import DatasetStore
from groundqa.errors import InputError
from groundqa.files import durable
from groundqa.generation.plan import VERSIONS, RunPlan
from groundqa.questions.registry import families
from tests.support.api import LocalApi
from tests.support.cluster import public_files, scene_spec
from tests.support.scenes import write_scene_recording
from tests.support.walk_runs import walk_spec
from tests.support.walks import record_walk, slow_walk


def submit(user, output="scene", frames=3, **fields):
    response = user.post("/runs", json=scene_spec(output, frames, **fields))
    assert response.status_code == 202, response.text
    return response.json()


def refreshed(user, run):
    return user.get(f"/runs/{run['id']}").json()


def counts(run):
    return run["status"], run["frames"]["done"], run["frames"]["failed"]


def marker_times(run):
    return {path: path.stat().st_mtime_ns for path in Path(run["output"]).rglob("frame.json")}


def test_a_spec_becomes_a_dataset_that_can_be_downloaded(api, ada, home):
    run = submit(ada, "~/.local/state/datasets/go2-office/", 6, start_index=1, stride=2)
    dataset = home / "users/ada/datasets/go2-office"
    assert (run["status"], run["output"]) == ("queued", str(dataset))
    assert "no scheduler is running" in run["waiting"]
    assert ada.get(f"/runs/{run['id']}/dataset").status_code == 409
    api.work()

    run = refreshed(ada, run)
    assert counts(run) == ("succeeded", 3, 0)
    assert run["summary"]["accepted_question_count"] == len(load_cases(dataset)) > 0
    frames = ada.get(f"/runs/{run['id']}/frames", params={"offset": 1}).json()
    assert [(one["index"], one["status"]) for one in frames["items"]] == [(3, "done"), (5, "done")]

    (dataset / "link.txt").symlink_to(api.recording)
    archive = zipfile.ZipFile(io.BytesIO(ada.get(f"/runs/{run['id']}/dataset").content))
    assert archive.read("cases.jsonl") == (dataset / "cases.jsonl").read_bytes()
    assert {"assets/frame-000003.jpg", "audit/run.json"} <= set(archive.namelist())
    assert not [name for name in archive.namelist() if "link" in name or "/." in name]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"strid": 2}, "strid: unknown key"),
        ({"stride": 0}, "stride: give 1 or more"),
        ({"start_index": 6, "stop_index": 9}, "past the end"),
        ({"recording": "absent.db"}, "no recording 'absent.db'"),
        ({"recording": "../groundqa.sqlite"}, "no recording"),
        ({"recording": "notes.db"}, "notes.db"),
        ({"calibration": "../outside.yaml"}, "no file"),
        ({"objects": None, "author_model": "unlisted"}, "not listed on this server"),
        ({"families": ["hight"]}, "no family"),
        ({"image_topic": "absent"}, "absent"),
        ({"output": "a/.."}, "cannot be used as a name"),
        ({"output": "/"}, "cannot be used as a name"),
        ({"output": "é" * 200}, "cannot be used as a name"),
        ({"output": "linked"}, "is a link"),
    ],
)
def test_a_bad_spec_is_a_problem_document_and_leaves_nothing(ada, home, tmp_path, fields, said):
    (home / "recordings/notes.db").write_text("not a recording")
    (home / "outside.yaml").write_text("a: 1")
    (home / "users/ada/datasets").mkdir(parents=True)
    (home / "users/ada/datasets/linked").symlink_to(tmp_path)
    response = ada.post("/runs", json=scene_spec("scene", 3) | fields)
    assert (response.status_code, response.json()["status"]) == (422, 422)
    assert response.headers["content-type"] == "application/problem+json"
    assert said in response.json()["detail"]
    assert (response.json()["code"], response.json()["field"] in fields) == ("invalid_input", True)
    assert ada.get("/runs").json() == {"items": [], "total": 0}
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (json.dumps({"recording": "scene"}).encode("utf-8-sig"), 202),
        (json.dumps({"recording": "scene"}).encode("utf-16"), 202),
        (b"", 422),
        (b"[" * 60_000, 422),
        (b'{"recording": "scene", "recording": "other"}', 422),
        (b'{"recording": "scene", "\\ud800": NaN}', 422),
        (b'{"recording": "scene", "image_topic": "\\ud800\\u0000"}', 422),
        (b" " * 70_000, 413),
    ],
    ids=range(8),
)
def test_bodies_as_files_hold_them(ada, body, status):
    assert ada.post("/runs", content=iter([body])).status_code == status


def test_errors_name_their_fields(ada):
    response = ada.post("/runs", json={"recording": "scene", "grounding": {"min_mask_area_px": 0}})
    assert [error["field"] for error in response.json()["errors"]] == ["grounding.min_mask_area_px"]


def test_one_idempotency_key_is_one_run(ada, bo):
    def post(user, frames=3):
        return user.post("/runs", json=scene_spec("a", frames), headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(4) as pool:
        [run_id] = {response.json()["id"] for response in pool.map(post, [ada] * 4)}
    assert "used for another request" in post(ada, frames=4).json()["detail"]
    assert post(bo).json()["id"] != run_id


def test_two_writers_cannot_share_an_output(api, ada):
    run = submit(ada)
    second = ada.post("/runs", json=scene_spec("scene", 5))
    assert (second.status_code, run["id"] in second.json()["detail"]) == (409, True)
    plan = RunPlan.model_validate(api.batch(run["id"]).payload)
    with pytest.raises(InputError, match="being written by a server run"):
        DatasetStore(plan.output).exclusive(plan.identity).__enter__()

    assert ada.post(f"/runs/{run['id']}/cancel").json()["status"] == "cancelled"
    with DatasetStore(plan.output).exclusive(plan.identity):
        assert "another run is writing" in ada.post(f"/runs/{run['id']}/retry").json()["detail"]


@pytest.mark.parametrize("go_on_by", ["retry", "submitting"])
def test_a_cancelled_run_keeps_its_frames_and_can_go_on(api, ada, go_on_by):
    run = submit(ada, frames=6)
    api.work(rounds=1)
    assert ada.post(f"/runs/{run['id']}/cancel").json()["ending_as"] == "cancelled"
    assert ada.get(f"/datasets/{run['id']}").json()["runs"][0]["ending_as"] == "cancelled"
    assert "is writing out" in ada.delete(f"/runs/{run['id']}").json()["detail"]
    assert [user["jobs_left"] for user in ada.get("/cluster").json()["users"]] == [0]
    api.work()
    assert refreshed(ada, run)["ending_as"] is None
    status, done, _ = counts(refreshed(ada, run))
    assert (status, 0 < done < 6) == ("cancelled", True)
    assert len({case.frame_index for case in load_cases(Path(run["output"]))}) == done
    finished = marker_times(run)

    run = (
        ada.post(f"/runs/{run['id']}/retry").json()
        if go_on_by == "retry"
        else submit(ada, frames=6)
    )
    undisturbed = submit(ada, "undisturbed", 6)
    api.work()
    assert counts(refreshed(ada, run)) == ("succeeded", 6, 0)
    assert finished.items() <= marker_times(run).items()
    assert public_files(run["output"]) == public_files(undisturbed["output"])


def test_other_settings_on_the_same_output_are_refused_by_name(api, ada):
    submit(ada)
    api.work()
    response = ada.post("/runs", json=scene_spec("scene", 3, gates="literal"))
    assert (response.status_code, "gates" in response.json()["detail"]) == (422, True)


def test_a_failed_frame_is_reported_beside_the_rest_and_can_be_retried(api, ada):
    with closing(sqlite3.connect(api.recording)) as recording, recording:
        recording.execute("UPDATE color_image_blob SET data = x'00' WHERE id = 3")
    run = submit(ada, frames=4)
    api.work()
    run = refreshed(ada, run)
    assert counts(run) == ("succeeded", 3, 1)
    [failed] = ada.get(f"/runs/{run['id']}/frames", params={"status": "failed"}).json()["items"]
    assert run["summary"]["failed_frames"] == {"2": failed["error"]}

    assert counts(ada.post(f"/runs/{run['id']}/retry").json()) == ("queued", 3, 0)
    api.work()
    assert counts(refreshed(ada, run)) == ("succeeded", 3, 1)


def work_to_the_end(api):
    for _ in range(8):
        api.work()
        api.let_time_pass()


@pytest.mark.slow
def test_frames_that_borrow_from_a_failed_one_are_observed_instead(api, ada, monkeypatch):
    perception = record_walk(api.recording.with_name("walk"), slow_walk(17))
    perception.refuses_the_first = True
    monkeypatch.setattr("groundqa_worker.frames._perception", lambda _: perception)
    spec = walk_spec("walk") | {"families": ["presence"], "twins": False}
    run = ada.post("/runs", json=spec).raise_for_status().json()
    work_to_the_end(api)
    assert counts(refreshed(ada, run))[1:] == (16, 1)
    assert {case.frame_index for case in load_cases(Path(run["output"]))} == set(range(1, 17))


def test_a_run_whose_recording_changed_ends_and_blames_no_worker(api, ada):
    run = submit(ada)
    write_scene_recording(api.recording, frames=5)
    api.work(rounds=1)
    assert "scene.db has changed" in refreshed(ada, run)["waiting"]
    work_to_the_end(api)
    ended = refreshed(ada, run)
    assert (counts(ended), "restore it" in ended["error"]) == (("failed", 0, 0), True)
    retry = ada.post(f"/runs/{run['id']}/retry")
    assert (retry.status_code, "scene.db has changed" in retry.json()["detail"]) == (409, True)


def test_a_revised_family_ends_only_the_runs_that_ask_it(api, ada, monkeypatch):
    asking = submit(ada, "asking", families=["presence"])
    other = submit(ada, "other", families=["visible_count"])
    monkeypatch.setattr(families()["presence"], "revision", 1)
    work_to_the_end(api)
    assert "earlier release's rules" in refreshed(ada, asking)["error"]
    assert counts(refreshed(ada, other)) == ("succeeded", 3, 0)


def test_a_run_planned_under_earlier_rules_ends_and_can_be_submitted_again(api, ada, monkeypatch):
    run = submit(ada)
    monkeypatch.setitem(VERSIONS, "rules_version", VERSIONS["rules_version"] + 1)
    api.work()
    assert "earlier release's rules; submit its spec again" in refreshed(ada, run)["error"]
    assert ada.post(f"/runs/{run['id']}/retry").status_code == 409
    again = submit(ada)
    api.work()
    assert counts(refreshed(ada, again)) == ("succeeded", 3, 0)


@pytest.mark.parametrize(
    ("after", "removed"),
    [
        ("observed", "audit/observations"),
        ("observed", ""),
        ("done", "assets/frame-000000.jpg"),
        ("done", "audit/frame-000001"),
        ("done", "audit/observations"),
        ("done", "audit/map.json"),
        ("done", "assets"),
        ("done", ""),
    ],
)
def test_success_means_that_the_files_are_there(api, ada, after, removed):
    run = submit(ada, frames=4)
    while not refreshed(ada, run)["frames"][after]:
        api.work(rounds=1)
    path = Path(run["output"], removed)
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    work_to_the_end(api)
    if not removed:
        ended = refreshed(ada, run)
        assert (ended["status"], "is missing" in ended["error"]) == ("failed", True)
        ada.post(f"/runs/{run['id']}/retry").raise_for_status()
    undisturbed = submit(ada, "undisturbed", 4)
    api.work()
    assert counts(refreshed(ada, run)) == ("succeeded", 4, 0)
    assert public_files(run["output"]) == public_files(undisturbed["output"])


def test_a_run_whose_folder_is_gone_can_be_cancelled_and_deleted_with_no_worker(api, ada):
    run = submit(ada, frames=6)
    api.work(rounds=1)
    shutil.rmtree(run["output"])
    ada.post(f"/runs/{run['id']}/cancel")
    api.keep_house()
    assert refreshed(ada, run)["status"] == "cancelled"
    assert ada.delete(f"/runs/{run['id']}").status_code == 204


def test_a_submission_that_fails_late_leaves_no_folder(ada, home, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(durable, "write_text", full_disk)
    assert ada.post("/runs", json=scene_spec("scene", 3)).status_code == 507
    assert not (home / "users/ada/datasets/scene").exists()


def test_a_run_waits_while_its_owner_is_over_quota(monkeypatch, home):
    api = LocalApi(monkeypatch, user_quota_mb=1)
    ada, bo = api.sign_in("ada"), api.sign_in("bo")
    run, other = submit(ada), submit(bo)
    (large := home / "users/ada/large").write_bytes(bytes(2 << 20))
    refused = ada.post("/runs", json=scene_spec("second", 3))
    assert (refused.status_code, "quota of 1 MB" in refused.json()["detail"]) == (507, True)
    api.keep_house()
    api.add_slots(1)
    assert {key.batch_id for key in api.dispatch()} == {other["id"]}
    assert "over ada's disk quota" in refreshed(ada, run)["waiting"]
    large.unlink()
    work_to_the_end(api)
    assert counts(refreshed(ada, run)) == ("succeeded", 3, 0)


def test_a_run_is_deleted_only_once_it_has_ended_and_its_files_are_counted(api, ada):
    run = submit(ada)
    assert ada.delete(f"/runs/{run['id']}").status_code == 409
    api.work()
    files = [path for path in Path(run["output"]).rglob("*") if path.is_file()]
    size = sum(path.stat().st_size for path in files)
    assert ada.get("/me/disk").json()["datasets"] == {"scene": size}


def test_a_closer_that_was_killed_leaves_no_partial_file(api, ada):
    run = submit(ada)
    api.work(rounds=1)
    (partial := Path(run["output"], f".{'0' * 16}.partial")).touch()
    api.work()
    assert not partial.exists()


def test_limits_on_runs_and_frames(monkeypatch):
    api = LocalApi(monkeypatch, max_active_runs=2, max_frames_per_run=3)
    ada = api.sign_in("ada")
    assert "limit of 3 a run" in ada.post("/runs", json=scene_spec("a", 4)).json()["detail"]
    statuses = [ada.post("/runs", json=scene_spec(name, 3)).status_code for name in "abc"]
    assert statuses == [202, 202, 429]
    submit(api.sign_in("bo"))
    page = ada.get("/runs", params={"limit": 1, "offset": 1}).json()
    assert (page["total"], [Path(run["output"]).name for run in page["items"]]) == (2, ["a"])
