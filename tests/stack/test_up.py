import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from groundqa import Client
from tests.support.cli import GROUNDQA, groundqa
from tests.support.cluster import scene_spec
from tests.support.requirements import require_program
from tests.support.scenes import write_scene_recording
from tests.support.triton import TritonServer
from tests.support.waiting import wait_for

pytestmark = pytest.mark.services


@pytest.fixture(scope="module")
def triton(tmp_path_factory):
    with TritonServer(tmp_path_factory.mktemp("triton"), delay_s=0.02) as server:
        yield server


@contextmanager
def up(home, triton, **env):
    write_scene_recording(home / "recordings" / "scene.db", frames=30)
    # On a loaded machine so short a lease also runs out by itself.
    leases = {"GROUNDQA_LEASE_S": "3", "GROUNDQA_MAX_ATTEMPTS": "10"}
    env = {"GROUNDQA_TRITON_URL": triton.url, **leases, **env}
    command = [*GROUNDQA, "up", "--port", "0"]
    with psutil.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert re.match("GroundQA is ready at http://127.0.0.1:", process.stdout.readline())
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                process.terminate()


def child(process, word):
    return next(one for one in process.children() if word in " ".join(one.cmdline()))


def are_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))


def test_up_is_private_restarts_its_children_and_leaves_none(home, triton):
    require_program("redis-server", "valkey-server")
    with up(home, triton) as process, Client() as client:
        assert (home / "admin.token").stat().st_mode & 0o777 == 0o600
        redis = child(process, "redis.sock")
        scratch = Path(redis.cwd())
        assert (redis.net_connections("inet"), scratch.stat().st_mode & 0o077) == ([], 0)
        second = groundqa("up", "--port", "0")
        assert (second.returncode, "already running" in second.stderr) == (2, True)

        run_id = client.submit(scene_spec("a", 30))["id"]
        wait_for(lambda: client.run(run_id)["frames"]["observed"])
        first_family = process.children(recursive=True)
        words = ("redis.sock", "serve worker", "serve api", "serve scheduler")
        for victim in [child(process, word) for word in words]:
            victim.kill()
        assert client.wait(run_id, timeout_s=180)["frames"]["done"] == 30

        family = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 0
        assert are_gone(first_family + family)
        assert not scratch.exists()


def test_killed_outright_it_leaves_none_and_goes_on_next_time_even_with_no_redis(home, triton):
    with up(home, triton) as process, Client() as client:
        token = (home / "admin.token").read_text()
        run_id = client.submit(scene_spec("a", 30))["id"]
        wait_for(lambda: client.run(run_id)["frames"]["observed"])
        family = process.children(recursive=True)
        process.kill()
        wait_for(lambda: are_gone(family))
    with up(home, triton, PATH=str(home)) as process, Client() as client:
        assert not any("redis" in one.name() for one in process.children())
        assert (home / "admin.token").read_text() == token
        assert client.wait(run_id, timeout_s=180)["frames"]["done"] == 30


def test_a_taken_port_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = groundqa("up", "--port", taken.getsockname()[1])
    assert (result.returncode, "choose another --port" in result.stderr) == (2, True)


def test_the_admins_token_goes_to_no_other_server(home):
    (home / "admin.token").write_text("secret\n")
    (home / "server.url").write_text("http://127.0.0.1:8123\n")
    sent = {
        server: Client(server)._http.headers.get("Authorization")
        for server in (None, "localhost:8123", "127.0.0.1:8124", "http://lab.invalid:8123")
    }
    assert list(sent.values()) == ["Bearer secret", "Bearer secret", None, None]
