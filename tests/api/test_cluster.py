from prometheus_client.parser import text_string_to_metric_families

from groundqa_common.db.tables import UserRole
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.perception import PerceptionProbe
from groundqa_perception.connect import configured_models
from tests.support.api import LocalApi
from tests.support.cluster import scene_spec
from tests.support.ports import free_port


def test_readiness_says_what_is_missing(api):
    assert api.anonymous.get("/healthz").status_code == 200
    assert "no scheduler" in api.anonymous.get("/readyz").json()["detail"]
    api.add_slots(0)
    assert "no worker" in api.anonymous.get("/readyz").json()["detail"]
    api.add_slots(1)
    assert api.anonymous.get("/readyz").status_code == 200


def test_a_perception_server_that_is_down_is_not_named_by_readiness(monkeypatch):
    address = f"127.0.0.1:{free_port()}"
    api = LocalApi(monkeypatch, triton_url=address)
    api.add_slots(1)
    ready = api.anonymous.get("/readyz")
    assert (ready.status_code, address in ready.text) == (503, False)
    [server] = api.sign_in("ada", UserRole.admin).get("/cluster").json()["perception"]
    assert f"{address} does not answer" in server["problem"]


def test_during_an_outage_the_configured_models_are_pinned():
    settings = ClusterSettings(triton_url=f"127.0.0.1:{free_port()}", profile="gpu")
    assert PerceptionProbe(settings).models_to_pin() == configured_models(settings)


def test_the_cluster_and_its_metrics_show_who_holds_the_slots(api, ada, bo):
    ada.post("/runs", json=scene_spec("a", 6))
    api.add_slots(2)
    api.claim(api.dispatch()[0])
    cluster = bo.get("/cluster").json()
    assert cluster["workers"] == [
        {"name": "w", "slots": 2, "busy": 1, "remote_slots": 2, "remote_busy": 0, "problem": None}
    ]
    assert cluster["users"] == [
        {
            "name": "ada",
            "weight": 1,
            "active": 1,
            "jobs_left": 6,
            "jobs_running": 1,
            "share": 1,
            "remote_share": 0,
        }
    ]
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(bo.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["groundqa_batches", "run", "running"] == 1
    assert samples["groundqa_jobs", "dispatched"] == 3
    assert samples["groundqa_user_jobs_left", "ada"] == 6
    assert samples["groundqa_http_request_seconds_count", "POST", "/runs", "202"] >= 1


def test_a_full_disk_is_not_ready(monkeypatch):
    api = LocalApi(monkeypatch, min_free_disk_mb=2**40)
    api.add_slots(1)
    ready = api.anonymous.get("/readyz")
    assert (ready.status_code, ready.json()["detail"]) == (503, "the disk is full")
