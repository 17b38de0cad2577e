import json
import socket
from contextlib import closing

import numpy as np
import pytest

from groundqa.errors import Outage
from groundqa_cli import host_checks
from groundqa_common.db.database import Database
from groundqa_common.db.tables import Batch, User
from groundqa_common.settings import ClusterSettings
from tests.support.chat_server import ChatServer, Status, images_of
from tests.support.cli import groundqa
from tests.support.ports import free_port
from tests.support.redis import RedisServer
from tests.support.scripted_perception import ScriptedPerception


def by_check(findings):
    return {finding.check: finding for finding in findings}


@pytest.fixture
def silent_port(monkeypatch):
    """It accepts connections and never replies."""
    monkeypatch.setattr(host_checks, "PATIENCE_S", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@pytest.mark.services
def test_working_services_pass_and_nothing_is_left_behind(home, tmp_path, monkeypatch):
    with RedisServer(tmp_path) as redis, ChatServer(["grey"]) as model:
        (home / "models.toml").write_text(f'[models.lab]\nendpoint = "{model.url}"')
        monkeypatch.setenv("GROUNDQA_BROKER_URL", redis.url)
        monkeypatch.setenv("GROUNDQA_DATABASE_URL", f"sqlite:///{tmp_path}/jobs.sqlite")
        monkeypatch.setenv("GROUNDQA_RECORDING_DIRS", str(home))
        found = by_check(host_checks.check_services())
    assert {check: finding.status for check, finding in found.items()} == dict.fromkeys(
        ["home", "recordings", "database", "broker", "endpoint lab"], "ok"
    )
    assert [len(images_of(body)) for body in model.requests] == [1]
    assert [path.name for path in home.iterdir()] == ["models.toml"]


def test_each_broken_service_is_named_and_stops_no_other(home, monkeypatch, silent_port):
    closed = free_port()
    monkeypatch.setenv("GROUNDQA_BROKER_URL", f"redis://:secret@127.0.0.1:{closed}/0")
    monkeypatch.setenv("GROUNDQA_DATABASE_URL", f"postgresql://ada:secret@127.0.0.1:{closed}/db")
    monkeypatch.setenv("GROUNDQA_RECORDING_DIRS", str(home / "unmounted"))
    with ChatServer([Status(401)]) as locked:
        (home / "models.toml").write_text(
            f'models.locked.endpoint = "{locked.url}"\n'
            f'models.silent.endpoint = "http://127.0.0.1:{silent_port}/v1"'
        )
        found = by_check(host_checks.check_services())
    failed = [check for check, finding in found.items() if finding.status == "failed"]
    assert failed == ["recordings", "database", "broker", "endpoint locked", "endpoint silent"]
    assert "secret" not in str(found)


def test_a_machine_that_lacks_the_shared_folder_fails(home, tmp_path, monkeypatch):
    monkeypatch.setenv("GROUNDQA_DATABASE_URL", f"sqlite:///{tmp_path}/jobs.sqlite")
    with closing(Database.migrated(ClusterSettings())) as database, database.write() as session:
        owner, folder = User(name="ada", role="member", weight=1), home / "street"
        run = {"id": "1", "kind": "run", "payload": {}, "total": 1, "created_at": 0}
        session.add(Batch(user=owner, output=str(folder), **run))
    assert "not on this machine" in by_check(host_checks.check_services())["database"].detail
    folder.mkdir()
    assert by_check(host_checks.check_services())["database"].status == "ok"
    monkeypatch.setenv("GROUNDQA_HOME", str(tmp_path / "unmounted"))
    assert by_check(host_checks.check_services())["home"].status == "failed"


def test_a_silent_perception_server_fails_once(monkeypatch, silent_port):
    monkeypatch.setenv("GROUNDQA_TRITON_URL", f"127.0.0.1:{silent_port}")
    [finding] = host_checks.check_models()
    assert finding.status == "failed"
    assert "does not answer" in finding.detail


def test_models_that_run_but_answer_wrongly_fail(monkeypatch):
    class Broken(ScriptedPerception):
        def segment_boxes(self, jpeg, boxes):
            return [np.ones((500, 741), bool)]

        def score_names(self, jpeg, regions, names):
            raise Outage("the weights cannot be downloaded")

    monkeypatch.setenv("GROUNDQA_PROFILE", "cpu")
    monkeypatch.setattr(host_checks, "open_engine", lambda settings: Broken())
    found = by_check(host_checks.check_models())
    failed = [check for check, finding in found.items() if finding.status == "failed"]
    assert failed == ["detector", "segmenter", "verifier", "namer"]
    assert "finds no motorcycle" in found["detector"].detail


def test_a_failure_gives_exit_code_1(home):
    (home / "perception.toml").write_text('detector.adapter = "yolo"')
    result = groundqa("doctor", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert "no adapter 'yolo'" in report["checks"][-1]["detail"]
