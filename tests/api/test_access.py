"""Every route in the OpenAPI document, so that a new one cannot be forgotten."""

import json
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from groundqa_common.accounts import users
from groundqa_common.db.tables import UserRole
from groundqa_common.queue import tasks
from tests.support import tick_logs as logs
from tests.support.challenge import COUNT_MUGS, truth_row
from tests.support.chat_server import ChatServer
from tests.support.eval_api import list_models

OPEN_TO_ALL = {"/healthz", "/readyz"}
VERDICT = {"id": "frame-000000-red-box-presence", "verdict": "right"}


def routes(api):
    paths = api.anonymous.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


@pytest.fixture
def objects(api, ada, run, tmp_path):
    """The name of one of ada's, for each start of a path that ends in a parameter."""
    run_id = run.rpartition("/")[2]
    ada.put("/recordings/own.db", content=api.recording.read_bytes())
    with ChatServer(["A"]) as chat:
        list_models(api.settings.home, chat.url, "scripted")
        evaluation = ada.post("/evals", json={"run_id": run_id, "model": "scripted"}).json()
        api.work()
    folder = logs.write_original_log(
        tmp_path / "session", {"q_001": [logs.record(0)]}, [(COUNT_MUGS, logs.count(2))]
    )
    log = ada.post("/tick-logs", content=logs.zipped(folder)).json()
    replay = ada.post(f"/tick-logs/{log['id']}/replays", json={"model": "scripted"}).json()
    truth = {"gt": json.dumps(truth_row(COUNT_MUGS, 2)).encode()}
    score = ada.post("/challenge/scores", files=truth, data={"tick_log": log["id"]}).json()
    return {
        "/tasks/{id}": api.do(tasks.latest).id,
        "/previews/names/{id}": ada.post("/previews/names?recording=scene").json()["task"]["id"],
        "/runs/{id}": run_id,
        "/datasets/{id}": ada.get(run).json()["dataset_id"],
        "/recordings/{name}": "own.db",
        "/evals/{id}": evaluation["id"],
        "/evals/leaderboards/{run_id}": run_id,
        "/reports/evals/{id}": evaluation["id"],
        "/reports/leaderboards/{run_id}": run_id,
        "/tick-logs/{id}": log["id"],
        "{replay_id}": replay["id"],
        "/challenge/scores/{id}": score["id"],
    }


def object_in(path, objects):
    return objects[path[: path.index("}") + 1]]


def on_objects(api, objects):
    for method, path in routes(api):
        # An upload is always to one's own area, whatever its name, and nobody owns a user.
        is_owned = (method, path) != ("PUT", "/recordings/{name}") and path != "/users/{name}"
        if "{" in path and is_owned:
            named = re.sub(r"{\w+}", object_in(path, objects), path, count=1)
            named = named.replace("{replay_id}", objects["{replay_id}"])
            named += "?box=0,0,9,9" * ("/crops/" in named)
            yield method, named.format(frame=0, number=1, path="assets/frame-000000.jpg")


def status_if_allowed(method, path):
    """The run has no map, so there is none to draw and no object to judge."""
    needs_map = {("GET", "map.svg"): 422, ("POST", "objects"): 422}
    if "/maps/" in path:
        return 404
    return needs_map.get((method, path.rpartition("/")[2]), 200)


@pytest.mark.parametrize("token", [None, "Bearer wrong", "Bearer ", "Basic YTpi", "revoked"])
def test_no_valid_token_gives_401(api, ada, token):
    if token == "revoked":
        token = ada.headers["Authorization"]
        api.do(users.revoke_tokens, api.do(users.get_user, "ada"))
    headers = {"Authorization": token} if token else {}
    closed = [route for route in routes(api) if route[1] not in OPEN_TO_ALL]
    assert len(closed) >= 50
    for method, path in closed:
        response = api.anonymous.request(
            method, re.sub(r"{\w+}", "1", path) + "?limit=x", headers=headers, content=b"{"
        )
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_another_members_object_gives_404(api, ada, bo, objects):
    for method, path in on_objects(api, objects):
        assert bo.request(method, path, json=VERDICT).status_code == 404, (method, path)
        assert method != "GET" or ada.get(path).status_code == status_if_allowed(method, path), path
    for path in ("/runs", "/datasets", "/evals", "/tick-logs", "/challenge/scores"):
        assert (ada.get(path).json()["total"], bo.get(path).json()["total"]) == (1, 0), path
    assert api.sign_in("root", UserRole.admin).get("/runs").json()["total"] == 1


def test_a_shared_run_can_be_read_and_reviewed_but_not_changed(api, ada, bo, run, objects):
    assert ada.put(f"{run}/share").json()["shared"]
    for method, path in on_objects(api, objects):
        if path.startswith(run):
            is_allowed = method == "GET" or path.endswith(("/reviews", "/objects"))
            expected = status_if_allowed(method, path) if is_allowed else 403
            assert bo.request(method, path, json=VERDICT).status_code == expected, path
    ada.delete(f"{run}/share")
    assert bo.get(run).status_code == 404


def test_schemathesis_finds_no_server_error(api, ada, objects):
    operations = schemathesis.openapi.from_asgi("/openapi.json", api.app).get_all_operations()
    headers = {"Authorization": ada.headers["Authorization"]}
    real = {"recording": "scene.db", "run_id": objects["/runs/{id}"], "model": "scripted"}

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(data=st.data(), mode=st.sampled_from(schemathesis.GenerationMode), exists=st.booleans())
    def fuzz(operation, data, mode, exists):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        # Naming things that exist gets a case past the first check.
        if exists and case.method != "DELETE":
            for name in {"id", "run_id"} & set(case.path_parameters):
                case.path_parameters[name] = object_in(case.path, objects)
            for part in (part for part in (case.body, case.query) if isinstance(part, dict)):
                part.update({key: real[key] for key in real.keys() & part.keys()})
        case.call_and_validate(headers=headers, checks=[not_a_server_error])

    for operation in operations:
        fuzz(operation.ok())
