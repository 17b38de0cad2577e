"""A member is told what is down, and never where it is."""

import pytest

from groundqa.redaction import HIDDEN, without_addresses
from groundqa_common.db.database import Database
from groundqa_common.db.tables import UserRole
from groundqa_common.queue import leases, presence
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.dependencies import Resources
from tests.support.api import LocalApi
from tests.support.chat_server import ChatServer, Status
from tests.support.cluster import scene_spec
from tests.support.eval_api import list_models
from tests.support.ports import free_port


@pytest.mark.parametrize(
    "address",
    [
        "postgresql+psycopg://lab:secret@db.internal/groundqa",
        "http://gpu-3:8000/v1",
        "10.0.0.7",
        "10.0.0.7:8001",
        "[fd00::7]:8001",
        "ipv6:%5B::1%5D:8001",
        "triton:8001",
        "redis.lab.example:6379",
    ],
)
def test_an_address_is_hidden_and_the_rest_is_kept(address):
    assert without_addresses(f"no reply from {address}; check") == f"no reply from {HIDDEN}; check"


@pytest.mark.parametrize(
    "message",
    [
        "cases.jsonl:41: no image",
        "my cam.yml:12: bad",
        "hf:org/vlm at 12:30",
        "10.0.0.7.bag is cut",
    ],
)
def test_what_is_no_address_is_kept(message):
    assert without_addresses(message) == message


def test_a_database_that_is_down_is_not_named(api, ada):
    url = f"postgresql://ops:secret@127.0.0.1:{(port := free_port())}/results"
    down = Database(ClusterSettings(database_url=url))
    api.app.state.resources = Resources(**vars(api.app.state.resources) | {"database": down})
    answer = ada.get("/runs")
    assert (answer.status_code, "database is unavailable" in answer.text) == (503, True)
    assert not [word for word in ("127.0.0.1", str(port), "ops", "results") if word in answer.text]


def test_perception_servers_are_named_to_admins_only(monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    api = LocalApi(monkeypatch, triton_url=address)
    member, admin = api.sign_in("ada"), api.sign_in("root", UserRole.admin)
    for path in ("/cluster", "/metrics"):
        assert ("127.0.0.1" in member.get(path).text, address in admin.get(path).text) == (
            False,
            True,
        )
    assert "does not answer" in member.get("/cluster").json()["perception"][0]["problem"]


def test_why_work_waits_names_no_address(api, ada):
    run = ada.post("/runs", json=scene_spec("scene", 1)).headers["Location"]
    api.add_slots(1)
    outage = "the perception server gpu-3:8001 does not answer"
    api.do(leases.wait, api.claim(api.dispatch()[0]), outage, api.settings)
    api.do(presence.announce, "w/0", 60, worker="w", problem=outage)
    for path in (run, "/cluster"):
        assert f"the perception server {HIDDEN} does not answer" in ada.get(path).text


def test_an_evaluation_and_its_report_do_not_name_the_endpoint(api, ada):
    run_id, _ = api.add_finished_run("ada", frames=1)
    with ChatServer([Status(400)]) as chat:
        list_models(api.settings.home, chat.url, "vlm")
        path = ada.post("/evals", json={"dataset_id": run_id, "model": "vlm"}).headers["Location"]
        api.work()
    evaluation = ada.get(path).json()
    del evaluation["picture_host"]  # whoever sends pictures is told where they go
    for shown in (str(evaluation), ada.get(evaluation["report"]).text):
        assert ("refused the request" in shown, "127.0.0.1" in shown) == (True, False)
