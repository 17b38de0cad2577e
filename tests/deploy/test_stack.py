"""The CPU variant of the Compose file, with real models, used only through its proxy."""

import json
import os
import signal
import ssl
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import psycopg
import pytest
import redis

from groundqa import Client
from groundqa.sample import write_sample_recording
from groundqa_eval.app import EVAL_ROUTERS
from tests.deploy.checkout import Checkout
from tests.deploy.processes import MACHINE, Processes
from tests.support.chat_server import ChatServer
from tests.support.eval_api import list_models
from tests.support.ports import free_port
from tests.support.requirements import require_program
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.services, pytest.mark.models]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deployment")
    checkout = Checkout(folder).configure("--cpu", "--slurm", "127.0.0.1")
    checkout.set(GROUNDQA_PERCEPTION_CACHE_MB=0, GROUNDQA_MAX_UPLOAD_MB=50)
    write_sample_recording(checkout.recordings / "sample.db", frames=3)
    with Processes(checkout.project(), folder) as services:
        services.start("postgres", "redis")
        services.start("api", "eval", "scheduler", "worker", "perception", "proxy")
        assert set(services.running) == set(services.project["services"])
        checkout.set(POSTGRES_PORT=services.ports["5432"], REDIS_PORT=services.ports["6379"])
        token = services.exec("api", "groundqa", "users", "add", "ada", "--admin").stdout.strip()
        url = f"http://127.0.0.1:{services.ports['8080']}"
        options = {"headers": {"Authorization": f"Bearer {token}"}, "timeout": 120}
        with (
            Client(url, token) as client,
            httpx.Client(base_url=url, trust_env=False, **options) as http,
        ):
            yield SimpleNamespace(checkout=checkout, services=services, client=client, http=http)


@contextmanager
def stopped(lab, *names):
    assert [lab.services.stop(name) in (0, -signal.SIGTERM) for name in names] == [True] * len(
        names
    )
    try:
        yield
    finally:
        lab.services.start(*names)


def generate(lab, output, recording="sample.db", **keys):
    spec = {"recording": recording, "objects": ["motorcycle"], "stop_index": 1, "output": output}
    run = lab.client.wait(lab.client.submit(spec | keys)["id"], timeout_s=600)
    assert (run["status"], run["frames"]["done"]) == ("succeeded", 1), run
    return run


def test_an_upload_becomes_a_dataset_and_then_a_report(lab, tmp_path):
    assert lab.http.get("/readyz").status_code == 200
    lab.client.upload(lab.checkout.recordings / "sample.db", name="mine.db")
    run = generate(lab, "first", "mine.db")
    assert run["output"] == str(lab.checkout.state / "users" / "ada" / "datasets" / "first")
    with zipfile.ZipFile(lab.client.download(run["id"], tmp_path / "first.zip")) as archive:
        [cases] = [name for name in archive.namelist() if name.endswith("cases.jsonl")][:1]
        assert b"motorcycle" in archive.read(cases)

    with ChatServer(["yes"]) as model:
        list_models(lab.checkout.state, model.url, "scripted")
        submitted = lab.http.post("/evals", json={"run_id": run["id"], "model": "scripted"})
        path = f"/evals/{submitted.raise_for_status().json()['id']}"
        wait_for(lambda: lab.http.get(path).json()["finished_at"], interval_s=0.3)
    evaluation = lab.http.get(path).json()
    assert evaluation["summary"]["correct"] >= 1
    assert "scripted" in lab.http.get(evaluation["report"]).raise_for_status().text


def test_the_doctor_finds_nothing_wrong(lab):
    result = lab.services.exec("worker", "groundqa", "doctor", "--json")
    checks = json.loads(result.stdout)["checks"]
    statuses = {each["check"].split()[0]: each["status"] for each in checks}
    wanted = ["home", "database", "broker", "detector", "segmenter", "verifier", "namer"]
    assert [statuses[check] for check in wanted] == ["ok"] * len(wanted), checks


def test_every_route_of_the_eval_service_reaches_it(lab):
    """The API does not have these routes, so it would answer 404."""
    routes = [route for router in EVAL_ROUTERS for route in router.routes]
    assert routes
    for route in routes:
        path = route.path.format_map(dict.fromkeys(route.param_convertors, "1"))
        response = lab.http.request(min(route.methods), path, headers={"Authorization": ""})
        assert response.status_code == 401, path


def test_one_sign_in_opens_both_services(lab):
    with httpx.Client(base_url=lab.http.base_url, trust_env=False, timeout=120) as browser:
        assert "text/html" in browser.get("/").raise_for_status().headers["content-type"]
        browser.post("/session", headers=lab.http.headers).raise_for_status()
        assert [browser.get(path).status_code for path in ("/runs", "/evals")] == [200, 200]


def test_an_upload_reaches_the_disk_while_it_is_still_being_sent(lab):
    incoming = lab.checkout.state / "users" / "ada" / ".incoming"

    def body():
        yield bytes(4 << 20)
        wait_for(lambda: any(path.stat().st_size for path in incoming.glob("*/body")))
        yield bytes(4 << 20)

    response = lab.http.put("/recordings/streamed.db", content=body())
    assert response.raise_for_status().json()["size_bytes"] == 8 << 20


def test_the_database_and_the_broker_want_their_passwords(lab):
    ports = lab.services.ports
    with pytest.raises(redis.AuthenticationError):
        redis.Redis("127.0.0.1", int(ports["6379"]), retry=None).ping()
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(f"postgresql://groundqa:wrong@127.0.0.1:{ports['5432']}/groundqa")


def test_a_request_outlasts_a_restart_and_an_outage_is_a_problem_document(lab):
    with ThreadPoolExecutor(1) as pool:
        with stopped(lab, "eval", "scheduler"):
            assert not lab.services.is_healthy("eval")
            assert not lab.services.is_healthy("scheduler")
            response = lab.http.get("/evals")
            assert response.headers["content-type"] == "application/problem+json"
            assert response.json()["status"] == response.status_code >= 502
            assert lab.http.get("/runs").status_code == 200
            answered = pool.submit(wait_for, lambda: lab.http.get("/evals").is_success)
        assert answered.result()


def test_https_with_the_operators_certificate(lab, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1"
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([require_program("openssl"), *request.split(), *files], check=True)
    checkout = Checkout(tmp_path).configure("--cpu")
    checkout.use_https(certificate, key)
    with Processes(checkout.project(), tmp_path) as secure:
        secure.ports |= {port: lab.services.ports[port] for port in ("8000", "8003")}
        secure.start("proxy")
        response = httpx.post(
            f"https://127.0.0.1:{secure.ports['8080']}/session",
            headers=lab.http.headers,
            verify=ssl.create_default_context(cafile=certificate),
            trust_env=False,
            timeout=120,
        )
    assert "Secure" in response.raise_for_status().headers["set-cookie"]


@contextmanager
def slurm_job(lab, script, *arguments):
    """The script's body, ended as Slurm ends it before its time limit: SIGTERM to the shell."""
    job = subprocess.Popen(
        [f"deploy/slurm/{script}", *arguments],
        cwd=lab.checkout.root,
        env=MACHINE | {"SLURM_CPUS_PER_TASK": "3"},
        start_new_session=True,
    )
    try:
        yield
        job.terminate()
        assert job.wait(180) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(job.pid, 0)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()


def test_slurm_jobs_add_a_perception_server_and_workers(lab):
    def slots():
        return sorted(worker["slots"] for worker in lab.http.get("/cluster").json()["workers"])

    address = f"127.0.0.1:{free_port()}"
    lab.checkout.set(GROUNDQA_TRITON_URL=address, WORKER_SLOTS=1)
    with stopped(lab, "worker", "perception"):
        assert not lab.services.is_healthy("worker")
        assert not lab.services.is_healthy("perception")
        with slurm_job(lab, "perception.sbatch", address), slurm_job(lab, "worker.sbatch"):
            wait_for(lambda: slots() == [1, 3], timeout_s=600, interval_s=1)
            generate(lab, "second", gates="literal")  # the first run has tried all four models
        assert slots() == []


def test_a_slurm_job_runs_the_models_itself_where_triton_cannot_be_installed(lab):
    lab.checkout.hide_triton()
    with stopped(lab, "worker"), slurm_job(lab, "perception.sbatch"):
        generate(lab, "third", gates="literal")
