"""Real processes on PostgreSQL, Redis and Triton, driven by the client and the command line."""

import json
import pickle
import signal
import sys
import zipfile
from pathlib import Path

import pytest

from groundqa import Client
from tests.generation.test_views import Turn
from tests.support.cli import groundqa
from tests.support.cluster import Cluster, public_files, scene_spec
from tests.support.ports import free_port
from tests.support.scripted_perception import SCRIPTED_MODELS
from tests.support.sharing import Backlog, frames_ahead_of_newcomer, shares_of
from tests.support.slow_models import open_connections, slow_models
from tests.support.waiting import wait_for

pytestmark = pytest.mark.services
SLOTS = 3

# The real worker, but for frames of a run named "poison": frame 2 kills its process. And a
# ray-cast recording is seen by the models that are pickled beside it.
WORKER_WITH_A_POISON_FRAME = """
import os, pickle
from groundqa.generation.observing import FrameObserver
from groundqa_cli.main import main

def make(self, index, around, make=FrameObserver.observe):
    if index == 2 and self._spec.output.endswith("poison"):
        os.kill(os.getpid(), 9)
    if os.path.exists(models := f"{self._spec.recording}.pickle"):
        self._perception = pickle.load(open(models, "rb"))
    return make(self, index, around)

FrameObserver.observe = make
main()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Cluster(folder, frames=10_000, fsync=False, lease_s=10, max_attempts=2) as cluster:
        program = (sys.executable, "-c", WORKER_WITH_A_POISON_FRAME, "serve")
        cluster.worker = cluster.add_worker(SLOTS, program=program)
        yield cluster


def test_a_backlog_starves_no_one(cluster):
    backlog = Backlog(cluster, "big")
    backlog.wait_for_frames(SLOTS)

    def has_a_pace():
        status = backlog.client.run(backlog.id)
        return status["time_left_s"] and status["time_left_s"] > 0 < status["frames_per_s"]

    wait_for(has_a_pace)
    ahead = [frames_ahead_of_newcomer(cluster, f"new{number}", backlog) for number in range(3)]
    backlogs = [backlog, Backlog(cluster, "second"), Backlog(cluster, "third")]
    shares = shares_of(backlogs, frames=360)
    for one in backlogs:  # all at once, or the last would have ever more frames to write out
        one.client.cancel(one.id)
    assert [one.client.wait(one.id)["status"] for one in backlogs] == ["cancelled"] * 3
    # On a loaded machine a slot may stall between taking a message and claiming its job.
    assert min(ahead) <= 2 * SLOTS
    assert shares == pytest.approx([1 / 3] * 3, rel=0.1)


def test_a_frame_that_keeps_killing_its_worker_fails_alone(cluster):
    client = cluster.add_user("unlucky")
    run = client.wait(client.submit(scene_spec("poison", 6))["id"])
    assert (run["status"], run["frames"]["done"], run["frames"]["failed"]) == ("succeeded", 5, 1)
    [failed] = client.frames(run["id"], status="failed")
    assert (failed["index"], failed["attempts"]) == (2, 2)
    assert "its worker died" in failed["error"]
    assert len(list(Path(run["output"]).glob("assets/frame-??????.jpg"))) == 5


def test_a_run_waits_for_triton_and_then_for_the_right_models(cluster):
    client = cluster.add_user("patient")
    client.wait(client.submit(scene_spec("before", 1))["id"])
    cluster.triton.kill()
    run_id = client.submit(scene_spec("during", 4))["id"]
    wait_for(lambda: "does not answer" in (client.run(run_id)["waiting"] or ""))
    cluster.triton.detector = "another/detector@2"
    cluster.triton.start()
    wait_for(lambda: "another/detector@2" in (client.run(run_id)["waiting"] or ""))
    assert client.run(run_id)["frames"]["done"] == 0
    cluster.triton.kill()
    cluster.triton.detector = SCRIPTED_MODELS.detector
    cluster.triton.start()
    assert client.wait(run_id, timeout_s=180)["status"] == "succeeded"
    assert {frame["attempts"] for frame in client.frames(run_id)} == {1}


def test_the_commands_work_through_any_replica_and_agree_with_a_local_run(cluster, tmp_path):
    port = free_port()
    replica = cluster.serve("api", "--port", port)
    cluster.wait_for_api(f"http://127.0.0.1:{port}")
    token = cluster.add_user("typist").token
    remote = {"GROUNDQA_SERVER": f"127.0.0.1:{port}", "GROUNDQA_TOKEN": token}
    flags = ("--objects", "red box,blue box", "--stop-index", 3, "--json", "--recording")
    run = json.loads(
        groundqa("generate", *flags, "scene", "--server", cluster.url, env=remote).stdout
    )
    recording, local = (
        cluster.home / "recordings/scene.db",
        {"GROUNDQA_TRITON_URL": cluster.triton.url},
    )
    groundqa("generate", *flags, recording, "--output", tmp_path / "local", env=local)

    assert run["id"] in groundqa("runs", "list", env=remote).stdout
    assert "3/3" in groundqa("runs", "show", run["id"], env=remote).stdout
    saved = groundqa("runs", "download", run["id"], env=remote, cwd=tmp_path).stdout.strip()
    again = groundqa("runs", "download", run["id"], env=remote, cwd=tmp_path).stdout.strip()
    assert (saved, again) == (f"{(name := Path(run['output']).name)}.zip", f"{name}-2.zip")
    zipfile.ZipFile(tmp_path / saved).extractall(tmp_path / "remote")
    assert public_files(tmp_path / "remote") == public_files(tmp_path / "local") != {}
    refused = groundqa("runs", "retry", run["id"], env=remote)
    assert (refused.returncode, "nothing to retry" in refused.stderr) == (2, True)

    records = [json.loads(line) for line in cluster.worker.log.read_text().splitlines()]
    logged = {one.get("frame") for one in records if one.get("run_id") == run["id"]}
    assert logged == {0, 1, 2, None}
    replica.kill()
    with pytest.raises(Client.Unavailable, match="cannot reach"):
        Client(remote["GROUNDQA_SERVER"], token).run(run["id"])


def test_questions_over_several_views_are_those_of_a_local_run_when_extended(cluster):
    turn = Turn(cluster.home / "recordings")
    turn.recording.with_suffix(".pickle").write_bytes(pickle.dumps(turn.perception))
    client = cluster.add_user("walker")
    spec = {"recording": "walk", "objects": ["chair", "sofa", "table"], "families": ["views"]}
    client.wait(client.submit(spec | {"output": "a", "start_index": 1, "stop_index": 7})["id"])
    run = client.wait(client.submit(spec | {"output": "a"})["id"])
    assert run["summary"]["accepted_question_count"] > 0
    assert public_files(run["output"]) == public_files(turn.root)


def test_the_client_merges_evaluates_and_cancels_a_silent_model(cluster, tmp_path):
    client = cluster.add_user("scripter")
    runs = [client.submit(scene_spec(f"part{n}", n + 1, start_index=n)) for n in range(2)]
    parts = [client.wait(run["id"])["dataset_id"] for run in runs]
    merged = client.merge("both", parts)["id"]
    assert {dataset["id"] for dataset in client.datasets()} == {merged, *parts}
    assert "cases.jsonl" in zipfile.ZipFile(client.download(merged, tmp_path / "a.zip")).namelist()
    with slow_models(cluster.home) as chat:
        evaluation = client.evaluate(merged, "silent")["id"]
        wait_for(lambda: open_connections(chat))
        client.cancel_evaluation(evaluation)
        *_, ended = client.follow_evaluation(evaluation)
        wait_for(lambda: not open_connections(chat))
    assert (ended["status"], ended["cases"]["done"]) == ("cancelled", 0)


def test_a_worker_goes_on_after_redis_dies_with_every_slot_busy(cluster):
    client = cluster.add_user("dogged")
    run_id = client.submit(scene_spec("a", 10_000))["id"]
    wait_for(lambda: client.run(run_id)["frames"]["observed"])
    cluster.redis.kill()
    wait_for(lambda: "the broker is unavailable" in (client.run(run_id)["waiting"] or ""))
    cluster.redis.start()
    done = client.run(run_id)["frames"]["observed"]
    wait_for(lambda: client.run(run_id)["frames"]["observed"] > done + 3 * SLOTS)
    client.cancel(run_id)
    assert client.wait(run_id)["frames"]["failed"] == 0


def test_a_worker_that_is_asked_to_stop_finishes_its_frames(cluster):
    client, worker = cluster.add_user("steady"), cluster.add_worker(1)
    run_id = client.submit(scene_spec("a", 10_000))["id"]

    def its_frames(status):
        frames = client.frames(run_id, status=status)
        return [one for one in frames if one["worker"].endswith(f":{worker.process.pid}")]

    in_hand = wait_for(lambda: its_frames("running"))[0]["index"]
    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(120) == 0
    assert (cluster.slots_of(worker), its_frames("running")) == (0, [])
    assert in_hand in [frame["index"] for frame in its_frames("observed")]
    client.cancel(run_id)
    client.wait(run_id)
