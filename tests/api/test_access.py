"""Every route in the OpenAPI document, so that a new one cannot be forgotten."""

import re

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from groundqa.jobs import users
from groundqa.jobs.tables import Role
from tests.support.cluster import scene_spec

OPEN_TO_ALL = {"/healthz", "/readyz"}


def routes(api):
    paths = api.anonymous.get("/openapi.json").json()["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods]


@pytest.fixture
def objects(api, ada):
    """One of ada's for each kind of path parameter."""
    ada.put("/recordings/own.db", content=api.recording.read_bytes())
    run = ada.post("/runs", json=scene_spec("scene", 1)).json()
    api.work()
    return {"/runs/{id}": f"/runs/{run['id']}", "/recordings/{name}": "/recordings/own.db"}


def on_objects(api, objects):
    for method, path in routes(api):
        # An upload is always to one's own area, whatever its name.
        if "{" in path and (method, path) != ("PUT", "/recordings/{name}"):
            prefix = path[: path.index("}") + 1]
            yield method, path.replace(prefix, objects[prefix])


@pytest.mark.parametrize("token", [None, "Bearer wrong", "Bearer ", "Basic YTpi", "revoked"])
def test_no_valid_token_gives_401(api, ada, token):
    if token == "revoked":
        token = ada.headers["Authorization"]
        api.do(users.revoke_tokens, api.do(users.get_user, "ada"))
    headers = {"Authorization": token} if token else {}
    closed = [route for route in routes(api) if route[1] not in OPEN_TO_ALL]
    assert len(closed) >= 17
    for method, path in closed:
        response = api.anonymous.request(
            method, re.sub(r"{\w+}", "1", path) + "?limit=x", headers=headers, content=b"{"
        )
        assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path


def test_another_members_object_gives_404(api, bo, objects):
    for method, path in on_objects(api, objects):
        assert bo.request(method, path).status_code == 404, (method, path)
    assert bo.get("/runs").json()["total"] == 0
    assert api.sign_in("root", Role.admin).get("/runs").json()["total"] == 1


def test_a_shared_run_can_be_read_but_not_changed(api, ada, bo, objects):
    run = objects["/runs/{id}"]
    assert ada.put(f"{run}/share").json()["shared"]
    for method, path in on_objects(api, objects):
        if path.startswith(run):
            assert bo.request(method, path).status_code == (200 if method == "GET" else 403), path
    ada.delete(f"{run}/share")
    assert bo.get(run).status_code == 404


def test_schemathesis_finds_no_server_error(api, ada, objects):
    operations = schemathesis.openapi.from_asgi("/openapi.json", api.app).get_all_operations()
    headers = {"Authorization": ada.headers["Authorization"]}
    api.add_slots(1)

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(data=st.data(), mode=st.sampled_from(schemathesis.GenerationMode), exists=st.booleans())
    def fuzz(operation, data, mode, exists):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        # Naming things that exist gets a case past the first check.
        if exists and "id" in case.path_parameters and case.method != "DELETE":
            case.path_parameters["id"] = objects["/runs/{id}"].rpartition("/")[2]
        if exists and isinstance(case.body, dict):
            case.body["recording"] = "scene.db"
        case.call_and_validate(headers=headers, checks=[not_a_server_error])

    for operation in operations:
        fuzz(operation.ok())
