"""A cluster of plain processes, each started with the command that a deployment uses."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil

from groundqa import Client
from groundqa_common.accounts import users
from groundqa_common.db.database import Database
from groundqa_common.db.tables import UserRole
from groundqa_common.queue import presence
from groundqa_common.settings import ClusterSettings
from tests.support.cli import GROUNDQA
from tests.support.ports import free_port
from tests.support.postgres import PostgresServer
from tests.support.redis import RedisServer
from tests.support.requirements import REPOSITORY
from tests.support.scenes import BOXES, write_scene_recording
from tests.support.triton import TritonServer
from tests.support.waiting import wait_for


def public_files(dataset):
    """The content of every file of a dataset but its audit."""
    paths = (path for path in Path(dataset).rglob("*") if path.is_file())
    named = {str(path.relative_to(dataset)): path for path in paths}
    return {name: path.read_bytes() for name, path in named.items() if not name.startswith("audit")}


def scene_spec(output, frames, **fields):
    spec = {"recording": "scene.db", "objects": list(BOXES), "stop_index": frames}
    return {**spec, "output": output, **fields}


class Service:
    """A process group, which a test may signal as a whole."""

    def __init__(self, argv, env, log):
        self._argv, self._env, self.log = argv, env, log
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self._argv,
                env=self._env,
                cwd=REPOSITORY,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def signal(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def slot_processes(self, remote=False):
        """A worker's compute slots, or its remote ones."""
        consumers = psutil.Process(self.process.pid).children()
        return sorted(consumers, key=lambda one: (one.create_time(), one.pid))[remote].children()

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()


class Cluster:
    """PostgreSQL, Redis, Triton with scripted models, the API and a scheduler; add the workers.

    `settings` are ClusterSettings' fields. Its one recording is `scene.db`.
    """

    def __init__(
        self, folder, *, frames=100, delay_s=0, instances=1, sqlite=False, fsync=True, **settings
    ):
        self.folder = folder
        self.home = folder / "home"
        self.triton = TritonServer(folder / "triton", delay_s=delay_s, instances=instances)
        self.redis = RedisServer(folder)
        self.postgres = None if sqlite else PostgresServer(fsync)
        self.url = f"http://127.0.0.1:{free_port()}"
        self.settings = {"perception_cache_mb": 0, **settings}
        self._services = []
        write_scene_recording(self.home / "recordings" / "scene.db", frames=frames)

    def __enter__(self):
        with ExitStack() as stack:
            for server in filter(None, (self.postgres, self.redis, self.triton)):
                stack.enter_context(server)
            self.settings |= {
                "home": self.home,
                "database_url": self.postgres.new_database() if self.postgres else "",
                "broker_url": self.redis.url,
                "triton_url": self.triton.url,
            }
            database = Database.migrated(ClusterSettings(**self.settings))
            self.database = stack.enter_context(closing(database))
            stack.callback(lambda: [service.kill() for service in self._services])
            self.api = self.serve("api", "--with-eval", "--port", self.url.rpartition(":")[2])
            self.scheduler = self.serve("scheduler")
            self.wait_for_api()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def serve(self, *arguments, program=(*GROUNDQA, "serve"), **settings):
        env = {f"GROUNDQA_{k.upper()}": str(v) for k, v in (self.settings | settings).items()}
        log = self.folder / f"{arguments[0]}-{len(self._services)}.log"
        self._services.append(Service([*program, *map(str, arguments)], os.environ | env, log))
        return self._services[-1]

    def add_worker(self, slots=2, remote_slots=4, **options):
        """Returns once its slots are alive."""
        flags = ("--slots", slots, "--remote-slots", remote_slots)
        return self._once_alive(self.serve("worker", *flags, **options), slots)

    def add_scripted_worker(self, slots, delay_s=0):
        program = (sys.executable, "-m", "tests.support.scripted_worker")
        return self._once_alive(self.serve(slots, delay_s, program=program), slots)

    def _once_alive(self, worker, slots):
        def is_alive():
            assert worker.process.poll() is None, worker.log.read_text()
            return self.slots_of(worker) == slots

        wait_for(is_alive, interval_s=0.2)
        return worker

    def slots_of(self, worker):
        with self.database.read() as session:
            live = presence.live_workers(session)
        return sum(one.slots for one in live if one.name.endswith(f":{worker.process.pid}"))

    def add_user(self, name, role=UserRole.member, weight=1):
        """A client that is signed in as the new user, with its `.token` and its `.http`."""
        with self.database.write() as session:
            token = users.issue_token(session, users.add_user(session, name, role, weight))
        client = Client(self.url, token)
        client.token, client.http = token, client._http
        return client

    def wait_for_api(self, url=None):
        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"{url or self.url}/healthz", trust_env=False).is_success

        wait_for(answers, interval_s=0.2)
