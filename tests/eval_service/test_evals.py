import pytest
from sqlalchemy import update

from groundqa import Client
from groundqa.chat import client
from groundqa_common.db.tables import Batch, Dataset, UserRole
from groundqa_eval.evals import work
from tests.scoring.running import perfect
from tests.support.chat_server import ChatServer, Status, images_of, text_of
from tests.support.eval_api import LocalEvalApi, list_models
from tests.support.eval_datasets import (
    add_measured_cases,
    read_rows,
    review,
    write_dataset,
    write_rows,
    write_split,
)

CASES = 27


@pytest.fixture
def api(monkeypatch):
    monkeypatch.setattr(client, "_BACKOFF", lambda _: 0)
    return LocalEvalApi(monkeypatch)


@pytest.fixture
def chat(api):
    with ChatServer(["A"]) as server:
        list_models(api.settings.home, server.url, "first", "second")
        yield server


@pytest.fixture
def ada(api):
    return api.sign_in("ada")


@pytest.fixture
def run(api, ada):
    return api.add_finished_run("ada")


def submit(user, run, model="first", **fields):
    response = user.post("/evals", json={"run_id": run[0], "model": model, **fields})
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def evaluate(api, user, run, **fields):
    url = submit(user, run, **fields)
    api.work()
    return user.get(url).json()


def standings(user, run):
    boards = user.get(f"/evals/leaderboards/{run[0]}").json()["boards"]
    return [row for board in boards for row in board["standings"]]


def test_a_generated_dataset_is_evaluated_and_reported(api, chat, ada):
    run_id = ada.post("/runs", json={"recording": "scene.db", "objects": ["chair"]}).json()["id"]
    assert ada.post("/evals", json={"run_id": run_id, "model": "first"}).status_code == 409
    api.work()

    done = evaluate(api, ada, [run_id])

    assert done["status"] == "succeeded"
    assert done["cases"] == {"total": len(chat.requests), "done": len(chat.requests)}
    assert done["summary"]["correct"] + done["summary"]["wrong"] == len(chat.requests)
    report = ada.get(done["report"])
    assert report.headers["Content-Type"].startswith("text/html")
    assert f"{done['summary']['accuracy']:.1%}" in report.text
    assert done["report"] in ada.get(f"/reports/leaderboards/{run_id}").text


def test_options_reach_the_model(api, chat, ada, run):
    write_split(run[1], "few", ["go2-0-presence", "go2-1-direction"])
    done = evaluate(api, ada, run, blind=True, circular=True, split="few", max_tokens=7)
    assert (done["summary"]["total"], len(chat.requests)) == (2, 2 + 3)
    assert all(body["max_tokens"] == 7 and not images_of(body) for body in chat.requests)


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"model": "gpt-4o"}, 422, "choose from first, second"),
        ({"model": "hf:some/model"}, 422, "not listed"),
        ({"endpoint": "anywhere"}, 422, "unknown key"),
        ({"split": "../cases"}, 422, "has no split"),
        ({"split": ""}, 422, "has no split"),
        ({"run_id": "0" * 16}, 404, "no run"),
        ({"run_id": "\0"}, 404, "no run"),
        ({"max_tokens": 0}, 422, "max_tokens"),
        ({"fresh": True, "reuse": True}, 422, "give only one"),
    ],
)
def test_a_bad_request_queues_nothing(chat, ada, run, fields, status, cause):
    response = ada.post("/evals", json={"run_id": run[0], "model": "first"} | fields)
    assert (response.status_code, cause in response.json()["detail"]) == (status, True)
    assert ada.get("/evals").json()["total"] == 0


def test_a_broken_dataset_is_refused_with_its_line(chat, ada, run):
    (run[1] / "assets/frame-000001.jpg").unlink()
    response = ada.post("/evals", json={"run_id": run[0], "model": "first"})
    assert "cases.jsonl:4: the image" in response.json()["detail"]


def test_the_host_that_gets_the_pictures_is_said_before_any_is_sent(api, chat, ada, run):
    host = chat.endpoint().host
    listed = ada.get("/evals/models").json()["items"]
    assert listed == [{"name": name, "picture_host": host} for name in ("first", "second")]
    queued = [ada.get(submit(ada, run, blind=blind)).json() for blind in (False, True)]
    assert [one["picture_host"] for one in queued] == [host, None]
    started = ada.post("/runs", json={"recording": "scene.db", "author_model": "first"}).json()
    assert (started["picture_hosts"], chat.requests) == ({"first": host}, [])
    assert api.anonymous.get("/evals/models").status_code == 401


def test_the_list_is_paged_and_filtered_by_run(api, chat, ada, run):
    other = api.add_finished_run("ada", name="yard")
    for dataset, model in [(run, "first"), (run, "second"), (other, "first")]:
        submit(ada, dataset, model)
    page = ada.get("/evals", params={"run_id": run[0], "limit": 1}).json()
    assert (page["total"], [item["run_id"] for item in page["items"]]) == (2, [run[0]])


def test_a_repeated_request_pays_for_nothing_twice(api, chat, ada, run):
    body, key = {"run_id": run[0], "model": "first"}, {"Idempotency-Key": "k"}
    first = ada.post("/evals", json=body, headers=key).json()
    assert ada.post("/evals", json=body, headers=key).json()["id"] == first["id"]
    assert ada.post("/evals", json=body).status_code == 409
    api.work()
    assert evaluate(api, ada, run, reuse=True)["summary"]["total"] == len(chat.requests) == CASES
    assert len(standings(ada, run)) == 1


def test_an_evaluation_keeps_its_report_when_the_dataset_grows(api, chat, ada, run):
    before = evaluate(api, ada, run)
    write_dataset(run[1], frames=10)
    after = evaluate(api, ada, run, reuse=True)
    assert len(chat.requests) == after["summary"]["total"] == CASES + 3
    assert f"{CASES} cases" in ada.get(before["report"]).text
    assert ada.delete(f"/evals/{before['id']}").status_code == 204
    assert f"{CASES + 3} cases" in ada.get(after["report"]).text


def test_deleting_the_last_user_of_a_folder_removes_it(api, chat, ada, run):
    url = submit(ada, run)
    assert ada.delete(url).status_code == 409
    assert ada.get(f"/reports{url}").status_code == 409
    api.work()
    assert ada.delete(url).status_code == 204
    assert not list(api.settings.home.glob("users/ada/evals/*/*"))
    assert len(read_rows(run[1] / "cases.jsonl")) == CASES


def test_a_cancelled_evaluation_is_scored_and_retried_where_it_stopped(api, chat, ada, run):
    url, answers = submit(ada, run), []

    def cancelling(body):
        answers.append(ada.post(f"{url}/cancel").json())
        return "A"

    chat.script = cancelling
    api.work()
    chat.script = ["A"]
    stopped = ada.get(url).json()
    assert (answers[0]["status"], answers[0]["ending_as"]) == ("running", "cancelled")
    assert (stopped["status"], stopped["ending_as"]) == ("cancelled", None)
    assert stopped["summary"]["missing"] == CASES - len(chat.requests) > 0
    assert standings(ada, run) == []

    assert ada.post(f"{url}/retry").status_code == 200
    api.work()
    assert (ada.get(url).json()["summary"]["missing"], len(chat.requests)) == (0, CASES)
    assert ada.post(f"{url}/retry").status_code == 409


def test_a_retry_on_a_changed_dataset_is_refused(api, chat, ada, run):
    url = submit(ada, run)
    ada.post(f"{url}/cancel")
    write_rows(run[1] / "labels.jsonl", read_rows(run[1] / "labels.jsonl")[:3])
    write_rows(run[1] / "cases.jsonl", read_rows(run[1] / "cases.jsonl")[:3])
    evaluate(api, ada, run)
    assert "dataset has changed" in ada.post(f"{url}/retry").json()["detail"]


@pytest.mark.parametrize("later", [{"points": "thousand"}, {"generated_labels": True}])
def test_a_retry_goes_on_after_another_evaluation_has_used_its_replies(api, chat, ada, run, later):
    review(add_measured_cases(run[1]), "go2-0-presence", "wrong", "no")
    chat.script = lambda body: Status(400) if "Point to" in text_of(body) else "A"
    first = evaluate(api, ada, run)
    evaluate(api, ada, run, reuse=True, **later)
    chat.script = ["[12, 8]"]
    assert ada.post(f"/evals/{first['id']}/retry").status_code == 200
    api.work()
    again, before = ada.get(f"/evals/{first['id']}").json()["summary"], first["summary"]
    assert (again["errored"], again["correct"]) == (0, before["correct"] + 1)
    assert (again["setup"], again["dataset"]) == (before["setup"], before["dataset"])


@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_outage_makes_the_evaluation_wait_and_loses_no_case(api, chat, ada, run, status):
    chat.script = [Status(status)]
    url = submit(ada, run)
    for _ in range(api.settings.max_attempts + 2):
        api.work(rounds=1)
        api.let_time_pass()
    assert str(status) in ada.get(url).json()["waiting"]
    chat.script = ["A"]
    api.work()
    summary = ada.get(url).json()["summary"]
    assert summary["correct"] + summary["wrong"] == CASES


@pytest.mark.parametrize("status", [400, 500])
def test_cases_that_always_fail_are_errored_and_can_be_retried(api, chat, ada, run, status):
    chat.script = lambda body: Status(status) if "How many" in text_of(body) else "A"
    url = submit(ada, run)
    for _ in range(5):
        api.work()
        api.let_time_pass()
    done = ada.get(url).json()
    assert (done["status"], done["summary"]["errored"]) == ("succeeded", CASES // 3)

    chat.script, asked = ["A"], len(chat.requests)
    ada.post(f"/evals/{done['id']}/retry")
    api.work()
    again = ada.get(f"/evals/{done['id']}").json()
    assert (again["summary"]["errored"], len(chat.requests) - asked) == (0, CASES // 3)


def test_a_model_that_refuses_every_case_fails_the_evaluation(api, chat, ada, run):
    chat.script = [Status(400, "images are not supported")]
    done = evaluate(api, ada, run)
    assert (done["status"], "images are not supported" in done["error"]) == ("failed", True)


def test_replies_of_two_models_are_never_mixed(api, chat, ada, run):
    url = submit(ada, run)
    with (api.settings.home / "models.toml").open("w") as file:
        file.write(f'[models.first]\nendpoint = "{chat.url}"\nmodel = "newer"\n')
    api.work(rounds=1)
    assert "another model now" in ada.get(url).json()["waiting"]
    assert not chat.requests


def test_members_see_only_their_own(api, chat, ada, run):
    done, bo = evaluate(api, ada, run), api.sign_in("bo")
    url = f"/evals/{done['id']}"
    refusals = [
        bo.post("/evals", json={"run_id": run[0], "model": "first"}),
        *map(bo.get, (url, done["report"], f"/evals/leaderboards/{run[0]}")),
        bo.get(f"/reports/leaderboards/{run[0]}"),
        *map(bo.post, (f"{url}/cancel", f"{url}/retry")),
        bo.delete(url),
    ]
    assert {response.status_code for response in refusals} == {404}
    assert bo.get("/evals").json()["total"] == 0
    assert api.anonymous.get(done["report"]).status_code == 401
    assert api.sign_in("root", UserRole.admin).get(done["report"]).status_code == 200


def test_a_shared_dataset_ranks_everyone_but_reports_stay_private(api, chat, ada):
    run, bo = api.add_finished_run("ada", shared=True), api.sign_in("bo")
    own = evaluate(api, bo, run)
    chat.script = ["I cannot tell."]
    others = evaluate(api, ada, run, model="second")

    rows = [(row["owner"], row["report"], row["correct"] > 0) for row in standings(bo, run)]
    assert rows == [("bo", own["report"], True), ("ada", None, False)]
    assert bo.get(others["report"]).status_code == 404
    assert "/users/bo/" in own["output"]

    api.do(lambda session: session.execute(update(Dataset).values(shared=False)))
    assert [row["owner"] for row in standings(ada, run)] == ["ada"]
    assert bo.get(own["report"]).status_code == 200


def test_a_worker_keeps_one_local_model(api):
    first = work._local_answerer("hf:a/b", api.settings, "old")
    assert work._local_answerer("hf:a/b", api.settings, "old") is first
    assert work._local_answerer("hf:a/b", api.settings, "new") is not first
    assert work._local_answerer("hf:a/b", api.settings, "old") is not first


def test_a_finished_evaluation_is_asked_again_and_stands_until_that_ends(api, chat, ada, run):
    chat.script = perfect
    first = evaluate(api, ada, run)
    url = submit(ada, run)
    chat.script = lambda _: ada.post(f"{url}/cancel") and "A"
    api.work()
    assert 0 < ada.get(url).json()["summary"]["missing"] < CASES
    assert [row["skill"] for row in standings(ada, run)] == [1]
    assert evaluate(api, ada, run, reuse=True)["summary"]["skill"] == 1

    chat.script = ["A"]
    resumed = evaluate(api, ada, run)
    assert (resumed["summary"]["skill"], len(chat.requests)) == (0, 2 * CASES)
    assert [row["skill"] for row in standings(ada, run)] == [0]
    assert ada.get(f"/evals/{first['id']}").json()["summary"]["skill"] == 1


def test_a_cancelled_reuse_does_not_make_old_replies_unfinished(api, chat, ada, run):
    evaluate(api, ada, run)
    ada.post(f"{submit(ada, run, reuse=True)}/cancel")
    assert (evaluate(api, ada, run)["summary"]["reused"], len(chat.requests)) == (0, 2 * CASES)


def test_options_reach_the_model_and_a_fresh_start_asks_again(api, chat, ada, run):
    options = {"prompt": "Be brief. {question}", "points": "thousand"}
    summaries = [
        evaluate(api, ada, run, **options, **more)["summary"]
        for more in ({}, {"reuse": True}, {"fresh": True})
    ]
    assert [summary["reused"] for summary in summaries] == [0, CASES, 0]
    assert (len(chat.requests), text_of(chat.requests[0])[:9]) == (2 * CASES, "Be brief.")
    [row] = standings(ada, run)
    assert (row["rank"], row["skill"], "skills" in summaries[0]) == (1, 0, False)
    refused = ada.post("/evals", json={"run_id": run[0], "model": "first", "prompt": "Be brief."})
    assert (refused.status_code, "{question}" in refused.text) == (422, True)


def test_a_sample_is_timed_and_an_earlier_releases_latency_is_not_shown(api, chat, ada, run):
    done = evaluate(api, ada, run)
    assert (done["summary"]["latency_samples"] in (4, 5), len(chat.requests)) == (True, CASES)

    def as_stored_before(session):
        batch = session.get(Batch, done["id"])
        batch.result = {k: v for k, v in batch.result.items() if k != "latency_samples"}

    api.do(as_stored_before)
    shown = [ada.get(f"/evals/{done['id']}").json()["summary"], *standings(ada, run)]
    assert [row["median_latency_s"] for row in shown] == [None, None]


def test_an_incomplete_rerun_leaves_the_complete_result_on_the_board(api, chat, ada, run):
    chat.script = perfect
    first = evaluate(api, ada, run)
    chat.script = lambda body: Status(400) if "How many" in text_of(body) else "A"
    assert evaluate(api, ada, run)["summary"]["incomplete"]
    [row] = standings(ada, run)
    assert (row["report"], row["skill"], row["later_try_incomplete"]) == (first["report"], 1, True)


def test_the_client_gets_a_leaderboard_within_limits(api, chat, ada, run):
    chat.script = perfect
    evaluate(api, ada, run)
    remote = Client("http://127.0.0.1:1", "token")
    remote._http = ada
    for limits, is_chosen in (({"max_latency": 600}, True), ({"require": {"size": 0.5}}, False)):
        [board] = remote.leaderboard(run[0], **limits)["boards"]
        assert (board["decision"]["choice"] == board["standings"][0]["key"]) == is_chosen
    with pytest.raises(Client.Refused, match="there is no ability 'depth'"):
        remote.leaderboard(run[0], require={"depth": 0.5})


def test_an_endpoint_that_takes_one_image_is_refused_once_and_not_ranked(api, chat, ada, run):
    rows = read_rows(path := run[1] / "cases.jsonl")
    for row in rows[8:]:  # so that whole jobs have nothing left to ask
        row["images"] = [rows[0]["image"], row["image"]]
    write_rows(path, rows)
    refusal = Status(400, "At most 1 image(s) may be provided in one request.")
    chat.script = lambda body: refusal if images_of(body)[1:] else "A"

    done = evaluate(api, ada, run)

    summary = done["summary"]
    assert (done["status"], summary["total"], summary["errored"]) == ("succeeded", 8, 0)
    assert (summary["too_many_images"], summary["max_images"]) == (CASES - 8, 1)
    assert len(chat.requests) <= 8 + work.REQUESTS_PER_JOB
    assert [row["too_many_images"] for row in standings(ada, run)] == [CASES - 8]
