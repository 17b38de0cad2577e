"""/tick-logs and /challenge, which keep a user's uploads in the same way."""

import json
import re

import pytest

from groundqa.ticks.archive import DEFAULT_LIMITS
from groundqa_common.db.tables import UserRole
from groundqa_common.web.app import create_app
from groundqa_eval.challenge.routes import router as challenge_router
from groundqa_eval.tick_logs.routes import router as tick_router
from tests.support import tick_logs as logs
from tests.support.api import LocalApi
from tests.support.challenge import COUNT_MUGS, NEAR_CRATE, truth_row

TRUTH_ROWS = [truth_row(COUNT_MUGS, 2), truth_row(NEAR_CRATE, {"object_id": 3})]
TRUTH = "".join(json.dumps(row) + "\n" for row in TRUTH_ROWS)
PREDICTION = json.dumps({"question": COUNT_MUGS, "prediction": logs.count(2)}) + "\n"


def start(monkeypatch, **settings):
    api = LocalApi(monkeypatch, **settings)
    api.app = create_app(api.settings, api.database, [tick_router, challenge_router])
    return api


@pytest.fixture
def api(monkeypatch):
    return start(monkeypatch)


@pytest.fixture
def ada(api):
    return api.sign_in("ada")


@pytest.fixture
def session(tmp_path):
    questions = {
        "q_001_how_many_mugs": [logs.record(n, question_text=COUNT_MUGS) for n in range(3)],
        "q_002_odd": [logs.record(3, question_text="<b>\ud83d</b>", image_path="images/a.jpg")],
    }
    folder = tmp_path / "session_20260530_143022"
    return logs.write_original_log(folder, questions, [(COUNT_MUGS, logs.count(2))])


def score(client, *predictions, truth=TRUTH, **fields):
    files = [("gt", ("truth.jsonl", truth)), *(("pred", file) for file in predictions)]
    return client.post("/challenge/scores", files=files, data=fields)


def kept_by(home, kind):
    return [path.name for path in (home / "users/ada" / kind).glob("*")]


@pytest.fixture
def ids(ada, session):
    return {
        "/tick-logs": ada.post("/tick-logs", content=logs.zipped(session)).json()["id"],
        "/challenge/scores": score(ada, ("run.jsonl", PREDICTION)).json()["id"],
    }


def routes(ids):
    for router in (tick_router, challenge_router):
        for route in router.routes:
            (method,) = route.methods
            yield method, route.path.format(id=ids[router.prefix], number=1)


def test_a_log_is_uploaded_shown_reported_and_deleted(ada, session, home):
    response = ada.post("/tick-logs", content=logs.zipped(session))
    log = response.json()
    assert (response.status_code, log["name"], log["tick_count"]) == (201, session.name, 4)
    assert ada.get(response.headers["Location"]).json() == log
    first, second = log["questions"]
    assert (first["question"], first["answer"], first["verdict"]) == (COUNT_MUGS, "2", None)
    assert second["notes"] == ["tick 3: the image is missing from the log"]

    page = ada.get(first["report_url"])
    assert page.headers["Content-Security-Policy"] == "sandbox allow-scripts"
    assert f"<h1>{COUNT_MUGS}</h1>" in page.text
    assert "left-in-the-clear" not in page.text
    assert ada.get(first["report_url"]).text == page.text
    assert "<h1>&lt;b&gt;" in ada.get(second["report_url"]).text
    assert ada.get(f"/tick-logs/{log['id']}/reports/3").status_code == 404

    assert ada.delete(f"/tick-logs/{log['id']}").status_code == 204
    assert ada.get(first["report_url"]).status_code == 404
    assert kept_by(home, "tick-logs") == []


def test_a_log_that_comes_with_truth_is_judged(ada, session):
    files = {"log": logs.zipped(session), "gt": TRUTH}
    log = ada.post("/tick-logs", files=files, data={"name": "trial 3"}).json()
    assert log["name"] == "trial 3"
    assert [q["verdict"]["label"] for q in log["questions"]] == ["Correct", "Not judged"]
    assert "The truth is 2." in ada.get(log["questions"][0]["report_url"]).text


@pytest.mark.parametrize("texts", [["How many?"], ["How many?", "Find it.", "How many?"]])
def test_each_question_of_a_flat_log_has_its_report(ada, tmp_path, texts):
    rows = [logs.record(n, question_text=text) for n, text in enumerate(texts)]
    flat = logs.write_lines(tmp_path / "flat/ticks.jsonl", rows)
    questions = ada.post("/tick-logs", files={"file": logs.zipped(flat)}).json()["questions"]
    pages = [ada.get(question["report_url"]).text for question in questions]
    assert [re.search("<h1>(.*)</h1>", page)[1] for page in pages] == texts


def test_lists_are_paged_newest_first(ada, session):
    for name in "abc":
        ada.post("/tick-logs", content=logs.zipped(session), params={"name": name})
        score(ada, ("run.jsonl", PREDICTION), name=name)
    for path in ("/tick-logs", "/challenge/scores"):
        page = ada.get(path, params={"offset": 1, "limit": 5}).json()
        assert ([item["name"] for item in page["items"]], page["total"]) == (["b", "a"], 3)


def test_bad_logs_are_refused_and_leave_nothing(ada, session, home):
    good = logs.zipped(session)
    (session / "session.json").write_text('{"format_version": 99}')
    for request, cause in [
        ({"content": b""}, "is no zip"),
        ({"content": good[:-30]}, "damaged"),
        ({"content": logs.zipped(session)}, "upgrade groundqa"),
        ({"files": {"gt": TRUTH}}, "the form has no log"),
        ({"files": {"log": good, "gt": ("mine.jsonl", "{")}}, "^mine.jsonl:1: not valid JSON"),
        ({"content": b"?", "headers": {"Content-Type": "multipart/form-data"}}, "cannot be read"),
    ]:
        response = ada.post("/tick-logs", **request)
        assert response.status_code == 422
        assert re.search(cause, response.json()["detail"])
    assert kept_by(home, "tick-logs") == []


@pytest.mark.parametrize(
    ("setting", "status"), [({"max_upload_mb": 0}, 413), ({"min_free_disk_mb": 2**40}, 507)]
)
def test_the_operators_limits_hold(monkeypatch, session, setting, status):
    ada = start(monkeypatch, **setting).sign_in("ada")
    assert ada.post("/tick-logs", content=logs.zipped(session)).status_code == status
    assert score(ada, ("run.jsonl", PREDICTION)).status_code == status


def test_a_zip_that_unpacks_past_the_limit_gives_413(ada, session, monkeypatch):
    monkeypatch.setitem(vars(DEFAULT_LIMITS), "expanded_bytes", 100)
    response = ada.post("/tick-logs", content=logs.zipped(session))
    assert response.status_code == 413
    assert "100 bytes when unpacked" in response.json()["detail"]


def test_what_a_killed_server_left_is_cleared(ada, session, home):
    left = [home / "users/ada" / name for name in ("tick-logs/.a.partial", ".incoming/a")]
    for folder in left:
        folder.mkdir(parents=True)
    ada.post("/tick-logs", content=logs.zipped(session))
    assert [folder.exists() for folder in left] == [False, False]
    assert ada.get("/tick-logs").json()["total"] == 1


def test_an_unpacked_log_counts_against_the_quota(monkeypatch, session):
    (session / "q_002_odd/zeros.npy").write_bytes(bytes(2 << 20))
    ada = start(monkeypatch, user_quota_mb=1).sign_in("ada")
    assert "quota of 1 MB" in ada.post("/tick-logs", content=logs.zipped(session)).json()["detail"]


def test_an_entry_from_a_newer_release_is_refused_but_can_be_deleted(ada, ids, home):
    id = ids["/tick-logs"]
    (home / "users/ada/tick-logs" / id / "summary.json").write_text('{"format_version": 2}')
    assert "upgrade groundqa" in ada.get(f"/tick-logs/{id}").json()["detail"]
    assert ada.delete(f"/tick-logs/{id}").status_code == 204


def test_a_run_is_scored_shown_reported_and_deleted(ada, home):
    stray = json.dumps({"question": "How many <i>?", "prediction": logs.count(1)})
    response = score(ada, ("../run.jsonl", f"{PREDICTION}{stray}\ncut of"))
    kept = response.json()
    assert (response.status_code, kept["name"]) == (201, "run.jsonl")
    assert (kept["points"], kept["max_points"], kept["unanswered"]) == (1, 3, 1)
    assert kept["score"]["numerical"]["accuracy"] == 1
    assert kept["score"]["unmatched"][0]["place"] == "run.jsonl:2"
    assert kept["score"]["warnings"][0].startswith("run.jsonl:3: ")
    assert ada.get(response.headers["Location"]).json() == kept
    page = ada.get(kept["report_url"]).text
    assert "<strong>1 / 3</strong>" in page
    assert "How many &lt;i&gt;?" in page
    assert ada.delete(response.headers["Location"]).status_code == 204
    assert kept_by(home, "challenge-scores") == []


def test_predictions_may_be_several_files_a_zip_or_an_uploaded_log(ada, session, ids):
    files = [("predictions.jsonl", PREDICTION)] * 2
    assert score(ada, *files).json()["score"]["repeats"] == 1
    assert score(ada, ("logs.zip", logs.zipped(session))).json()["points"] == 1
    from_log = score(ada, tick_log=ids["/tick-logs"]).json()
    assert (from_log["name"], from_log["points"]) == (session.name, 1)


def test_bad_runs_are_refused_and_leave_nothing(ada, home):
    assert ada.post("/challenge/scores", json={}).status_code == 415
    for response, cause in [
        (score(ada), "the form needs"),
        (score(ada, pred="run.jsonl"), "pred must be a file"),
        (score(ada, ("run.jsonl", PREDICTION), truth=TRUTH + "{"), "truth.jsonl:3: not valid"),
        (score(ada, ("run.jsonl", "[]")), "run.jsonl:1: "),
    ]:
        assert response.status_code == 422
        assert response.json()["detail"].startswith(cause)
    assert kept_by(home, "challenge-scores") == []


@pytest.mark.parametrize("role", [UserRole.member, UserRole.admin])
def test_anothers_upload_gives_404(api, ids, role):
    bo = api.sign_in("bo", role)
    owned = [route for route in routes(ids) if route[1] not in ids]
    assert [bo.request(*route).status_code for route in owned] == [404] * 8
    assert [bo.get(path).json()["total"] for path in ids] == [0, 0]
    assert score(bo, tick_log=ids["/tick-logs"]).status_code == 404
