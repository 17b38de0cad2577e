"""Seeded faults against a working cluster, and the check that they cost nothing.

Two users always have a run going. Faults of the machinery must not show in their results. A third
user meets the faults that come from data and models, and must be told the truth about each.
"""

import itertools
import os
import random
import shutil
import signal
import socket
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
from sqlalchemy import case, func, select

from groundqa import Client
from groundqa_common.accounts import users
from groundqa_common.db.tables import ACTIVE, Batch, Job
from groundqa_common.queue import presence
from tests.support import faulty_worker
from tests.support.cluster import Cluster, public_files, scene_spec
from tests.support.eval_api import add_finished_run
from tests.support.scenes import write_scene_recording
from tests.support.slow_models import open_connections, slow_models
from tests.support.task_faults import TASK_FAULTS, TaskFaults
from tests.support.waiting import wait_for

LEASE_S = 4
MAX_ATTEMPTS = 10  # on a loaded machine so short a lease also runs out by itself
FRAMES_PER_RUN = 12
POLL_S = 0.2
# The cluster takes the disk for full once this much more of it is used. Other tests run beside this
# one, and may download models.
ROOM_MB = 8192

KINDS = (
    "kill_worker",
    "kill_slot",
    "freeze_worker",
    "empty_redis",
    "restart_postgres",
    "restart_triton",
    "restart_scheduler",
    "kill_api_during_upload",
    "freeze_triton",
    "silence_endpoint",
    "cancel_without_workers",
    "remove_folder",
    "remove_frames",
    "replace_recording",
    "outdate_plan",
    "exceed_quota",
    "fill_disk",
    "race_uploads",
    "drop_download",
    "kill_in_each_stage",
    "freeze_in_each_stage",
    "cancel_in_each_stage",
    *TASK_FAULTS,
)


@dataclass
class Outcome:
    faults: Counter = field(default_factory=Counter)
    runs: int = 0
    frames_claimed_again: int = 0
    most_attempts: int = 0
    tasks_interrupted: int = 0
    waits_s: dict = field(default_factory=lambda: defaultdict(list))  # by what was waited for
    damage: list = field(default_factory=list)  # a line for each thing lost, doubled or untrue


class _Trial(TaskFaults):
    """Each method that `KINDS` names injects one fault."""

    def __init__(self, cluster, chat, seed):
        self.cluster, self.chat, self.outcome = cluster, chat, Outcome()
        self.random = random.Random(seed)
        self.workers = [cluster.add_worker(2, 1, program=faulty_worker.PROGRAM) for _ in range(2)]
        self.victim = cluster.add_user("cy")
        self.bystanders = {cluster.add_user(name): [] for name in ("ada", "bo")}
        self.names = (f"n{number}" for number in itertools.count())
        self.undisturbed = self.victim.wait(self.submit(self.victim))
        self.expected = public_files(self.undisturbed["output"])
        self.markers = {}

    def inject(self, kind):
        """Each fault meets a cluster that has shown that it got over the last one."""
        self.wait_for_bystanders()
        time.sleep(self.random.uniform(0, 0.1))
        self.markers = self.read_markers() | self.markers
        getattr(self, kind)()
        self.outcome.faults[kind] += 1

    def finish(self):
        for client, own in self.bystanders.items():
            for run_id in own:
                self.expect_whole(run_id, client)
        for path, _ in self.markers.items() - self.read_markers().items():
            self.outcome.damage.append(f"{path} was rewritten")
        with self.cluster.database.read() as session:
            usual = case((Job.stage.is_(None), 1), else_=2)  # a frame is claimed in each stage
            again = select(func.count()).where(Job.attempt > usual, Job.position >= 0)
            self.outcome.frames_claimed_again = session.scalar(again)
            self.outcome.most_attempts = session.scalar(select(func.max(Job.attempts_used)))
            self.outcome.runs = session.scalar(select(func.count()).where(Batch.kind == "run"))
        with suppress(TimeoutError):  # a task whose files are done may still await its lease's end
            self.until(lambda: not self.unended())
        self.expect(not (unended := self.unended()), f"{unended} never ended")
        return self.outcome

    def unended(self):
        with self.cluster.database.read() as session:
            return session.scalars(select(Batch.id).where(Batch.status.in_(ACTIVE))).all()

    # Faults of the machinery

    def kill_worker(self):
        self.restart(self.busy_worker())

    def kill_slot(self):
        with suppress(psutil.NoSuchProcess):
            self.random.choice(wait_for(self.busy_worker().slot_processes)).kill()

    def freeze_worker(self):
        with _frozen(worker := self.busy_worker()):
            self.until(lambda: self.cluster.slots_of(worker) == 0)  # its leases have run out too
            time.sleep(1)

    def empty_redis(self):
        self.restart(self.cluster.redis)

    def restart_postgres(self):
        self.restart(self.cluster.postgres)

    def restart_triton(self):
        self.restart(self.cluster.triton)

    def restart_scheduler(self):
        self.restart(self.cluster.scheduler)

    def kill_api_during_upload(self):
        area, name = self.cluster.home / "users/cy", f"{next(self.names)}.db"
        with self.half_sent(f"PUT /recordings/{name}", "Content-Length: 2000000") as connection:
            connection.sendall(bytes(1_000_000))
            self.until(lambda: [body for body in area.glob(".*/*/body") if body.stat().st_size])
            self.restart(self.cluster.api)
        self.cluster.wait_for_api()
        listed = self.victim.http.get("/me/disk").json()["recordings"]
        self.expect(name not in listed and not any(area.glob(".*/*/body")), f"{name} left a trace")

    # A slot that is struck in the middle of a stage

    def kill_in_each_stage(self):
        for run_id, _ in self.struck_runs(signal.SIGKILL).values():
            self.expect_whole(run_id)

    def freeze_in_each_stage(self):
        for run_id, slot in self.struck_runs(signal.SIGSTOP).values():
            self.expect_whole(run_id)
            os.kill(slot, signal.SIGCONT)  # and it must not undo what the others have done
            self.wait_for_bystanders()
            self.expect_whole(run_id)

    def cancel_in_each_stage(self):
        for stage in faulty_worker.METHODS:
            [(run_id, slot)] = self.struck_runs(signal.SIGSTOP, [stage]).values()
            if self.victim.http.post(f"/runs/{run_id}/cancel").is_success:  # unless it was too late
                frames = self.until_ended(f"/runs/{run_id}", "a cancel to end")["frames"]
                self.expect(frames["done"] == frames["observed"], f"{run_id} ended with {frames}")
                self.victim.retry(run_id)
            os.kill(slot, signal.SIGCONT)
            self.expect_whole(run_id)

    def struck_runs(self, number, stages=faulty_worker.METHODS):
        """For each stage, a run in which a slot got this signal, and that slot's process id."""
        started = {}
        for stage in stages:
            pid_file = faulty_worker.arm(self.cluster.home, name := next(self.names), stage, number)
            started[stage] = self.victim.submit(scene_spec(name, FRAMES_PER_RUN))["id"], pid_file
        self.until(lambda: all(pid_file.exists() for _, pid_file in started.values()))
        return {stage: (run, int(file.read_text())) for stage, (run, file) in started.items()}

    # Models that say nothing

    def freeze_triton(self):
        run_id, let_go = self.held_run()
        with _frozen(self.cluster.triton):
            let_go()
            run = self.until_waiting(f"/runs/{run_id}", "perception server")
            if "slot is busy" not in run["waiting"]:
                self.expect(run["time_left_s"] is None, f"the stalled {run_id} shows a time left")
            # Thawed, Triton may abort on a lock that has timed out, so it is replaced.
            self.cluster.triton.kill()
        self.cluster.triton.start()
        self.expect_whole(run_id)

    def silence_endpoint(self):
        cluster, http = self.cluster, self.victim.http
        dataset, _ = add_finished_run(cluster.database, cluster.home, "cy", next(self.names))
        self.chat.awake.clear()
        path = f"/evals/{self.victim.evaluate(dataset, 'silent')['id']}"
        self.until_waiting(path, "the model silent")
        self.wait_for_bystanders()
        self.cancel(path)
        self.until(lambda: open_connections(self.chat) == 0, "requests to stop after a cancel")
        self.chat.awake.set()
        http.post(f"{path}/retry").raise_for_status()
        ended = self.until_ended(path)
        self.expect(ended["cases"] == {"total": 27, "done": 27}, f"{path} ended as {ended}")

    def cancel_without_workers(self):
        run_id, let_go = self.held_run()
        with _frozen(*self.workers):
            run = self.cancel(f"/runs/{run_id}")
            cases = Path(run["output"], "cases.jsonl").read_text()
            frames = sum(f"frame-{index:06d}.jpg" in cases for index in range(FRAMES_PER_RUN))
            self.expect(frames == run["frames"]["done"], f"{run_id} miscounts its {frames} frames")
        let_go()
        self.victim.retry(run_id)
        self.expect_whole(run_id)

    # Files that vanish, change or grow

    def remove_folder(self):
        run_id, let_go = self.held_run()
        shutil.rmtree(self.victim.run(run_id)["output"], ignore_errors=True)
        let_go()
        # A frame that was being written may bring the folder back, and then the rest is made again.
        if (run := self.until_ended(f"/runs/{run_id}"))["status"] == "failed":
            self.expect("is missing" in run["error"], f"{run_id} failed with {run['error']}")
            self.victim.retry(run_id)
        self.expect_whole(run_id)

    def remove_frames(self):
        run_id, let_go = self.held_run("ask")
        images = list(Path(self.victim.run(run_id)["output"]).glob("assets/*.jpg"))
        self.expect(images, f"{run_id} has no picture of its finished frames")
        for image in images:
            image.unlink()
        let_go()
        self.expect_whole(run_id)

    def replace_recording(self):
        name = f"{next(self.names)}.db"
        self.victim.upload(self.cluster.home / "recordings/scene.db", name=name)
        other = write_scene_recording(self.cluster.folder / name, FRAMES_PER_RUN + 1)
        run_id, let_go = self.held_run(recording=name)
        other.replace(self.cluster.home / "users/cy/recordings" / name)
        let_go()
        self.expect_failure(run_id, "has changed")

    def outdate_plan(self):
        with _frozen(self.cluster.redis):  # so that no worker reads the plan before it is changed
            run_id = self.submit(self.victim)
            with self.cluster.database.write() as session:
                run = session.get_one(Batch, run_id)
                identity = run.payload["identity"] | {"rules_version": 0}
                run.payload = run.payload | {"identity": identity}
        self.expect_failure(run_id, "earlier release")

    def exceed_quota(self):
        run_id, let_go = self.held_run()
        (large := self.cluster.home / "users/cy/large").write_bytes(bytes(2 << 20))
        self.set_quota(1)
        self.until_waiting(f"/runs/{run_id}", "disk quota")
        let_go()
        self.set_quota(None)
        large.unlink()
        self.expect_whole(run_id)

    def fill_disk(self):
        http, ballast = self.victim.http, self.cluster.folder / "ballast"
        with ballast.open("wb") as file:
            reserve_mb = self.cluster.settings["min_free_disk_mb"]
            beyond_mb = min(ROOM_MB, reserve_mb) // 4  # in case those tests free some
            os.posix_fallocate(file.fileno(), 0, (_free_mb(ballast) - reserve_mb + beyond_mb) << 20)
        run_id = self.submit(self.victim)
        self.until_waiting(f"/runs/{run_id}", "disk is full")
        upload = http.put(f"/recordings/{next(self.names)}.db", content=b"data")
        statuses = http.get("/readyz").status_code, upload.status_code
        self.expect(statuses == (503, 507), f"on a full disk, /readyz and an upload got {statuses}")
        ballast.unlink()
        self.expect_whole(run_id)

    # Clients that collide or leave

    def race_uploads(self):
        name, bodies = f"{next(self.names)}.db", [bytes([n]) * 300_000 for n in range(3)]
        with ThreadPoolExecutor() as pool:
            put = self.victim.http.put
            statuses = list(
                pool.map(lambda body: put(f"/recordings/{name}", content=body).status_code, bodies)
            )
        stored = (self.cluster.home / "users/cy/recordings" / name).read_bytes()
        wanted = [201 if body == stored else 409 for body in bodies]
        self.expect(statuses == wanted and 201 in wanted, f"uploads of {name} got {statuses}")

    def drop_download(self):
        path = f"/runs/{self.undisturbed['id']}/dataset"
        for _ in range(5):  # more than a user may have at once
            with self.half_sent(f"GET {path}") as connection:
                connection.recv(1)
        self.until(lambda: self.victim.http.get(path).is_success)

    # Steps that the faults share

    def workers_frozen(self, *workers):
        return _frozen(*(workers or self.workers))

    def until(self, condition, timed_as=None, interval_s=POLL_S):
        started, value = time.monotonic(), wait_for(condition, interval_s=interval_s)
        if timed_as:
            self.outcome.waits_s[timed_as].append(time.monotonic() - started)
        return value

    def until_state(self, path, condition, timed_as=None):
        def state():
            found = self.victim.http.get(path).raise_for_status().json()
            return condition(found) and found

        return self.until(state, timed_as)

    def until_waiting(self, path, words):
        return self.until_state(path, lambda state: words in (state["waiting"] or ""))

    def until_ended(self, path, timed_as=None):
        return self.until_state(path, lambda state: state["finished_at"], timed_as)

    def cancel(self, path):
        self.victim.http.post(f"{path}/cancel").raise_for_status()
        ended = self.until_ended(path, "a cancel to end")
        self.expect(ended["status"] == "cancelled", f"{path} ended as {ended['status']}")
        return ended

    def expect(self, holds, otherwise):
        if not holds:
            self.outcome.damage.append(otherwise)

    def expect_whole(self, run_id, client=None):
        run = (client or self.victim).wait(run_id, timeout_s=300)
        ended = (run["status"], run["frames"]["done"], run["frames"]["failed"])
        self.expect(ended == ("succeeded", FRAMES_PER_RUN, 0), f"{run_id} ended as {ended}")
        self.expect(public_files(run["output"]) == self.expected, f"{run_id} has other files")

    def expect_failure(self, run_id, words):
        run = self.until_ended(f"/runs/{run_id}", "a hopeless run to end")
        self.expect(words in (run["error"] or ""), f"{run_id} is {run['status']}: {run['error']}")
        retry = self.victim.http.post(f"/runs/{run_id}/retry")
        self.expect(retry.status_code == 409, f"a retry of {run_id} got {retry.status_code}")

    def submit(self, client):
        return client.submit(scene_spec(next(self.names), FRAMES_PER_RUN))["id"]

    def held_run(self, stage="observe", **fields):
        """A run that is partly through this stage, and the function that lets it go to its end."""
        name, counted = next(self.names), "observed" if stage == "observe" else "done"
        let_go = faulty_worker.hold(self.cluster.home, name, stage, FRAMES_PER_RUN - 1)
        run_id = self.victim.submit(scene_spec(name, FRAMES_PER_RUN, **fields))["id"]
        self.until_state(f"/runs/{run_id}", lambda run: run["frames"][counted])
        return run_id, let_go

    def keep_busy(self):
        for client, own in self.bystanders.items():
            if not own or client.run(own[-1])["finished_at"]:
                own.append(self.submit(client))

    def wait_for_bystanders(self):
        def frames_done():
            with suppress(Client.Unavailable):
                self.keep_busy()
            with self.cluster.database.read() as session:
                return session.scalar(select(func.sum(Batch.done)).where(Batch.kind == "run"))

        before = frames_done()
        self.until(lambda: frames_done() > before + 2)

    def busy_worker(self):
        """One that is in the middle of a job."""

        def busy():
            self.keep_busy()
            with self.cluster.database.read() as session:
                live = presence.live_workers(session)
            pids = {int(one.name.rpartition(":")[2]) for one in live if one.busy}
            return [worker for worker in self.workers if worker.process.pid in pids]

        return self.random.choice(self.until(busy))

    def restart(self, server):
        self.busy_worker()
        server.kill()
        time.sleep(self.random.uniform(0, 1))
        server.start()

    def set_quota(self, quota_mb):
        with self.cluster.database.write() as session:
            users.get_user(session, "cy").quota_mb = quota_mb

    def read_markers(self):
        found = self.cluster.home.glob("users/[ab]*/datasets/*/audit/frame-*/frame.json")
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}

    @contextmanager
    def half_sent(self, request, *headers):
        """A connection on which only the head of a request has been sent."""
        url = httpx.URL(self.cluster.url)
        head = [f"{request} HTTP/1.1", "Host: test", f"Authorization: Bearer {self.victim.token}"]
        with socket.create_connection((url.host, url.port)) as connection:
            connection.sendall("\r\n".join([*head, *headers, "", ""]).encode())
            yield connection


def _free_mb(path):
    return shutil.disk_usage(path).free >> 20


@contextmanager
def _frozen(*servers):
    """Each server's process is stopped, with all that it has started."""
    family = [psutil.Process(server.process.pid) for server in servers]
    try:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                family += process.children()  # only now, so that it starts none that is missed
        yield
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def inject_faults(folder, count, seed, on_fault=lambda kind: None):
    """Every kind of fault in turn, in a seeded order."""
    settings = {"lease_s": LEASE_S, "max_attempts": MAX_ATTEMPTS}
    settings["min_free_disk_mb"] = max(_free_mb(folder) - ROOM_MB, _free_mb(folder) // 2)
    with (
        Cluster(folder, frames=FRAMES_PER_RUN, delay_s=0.05, **settings) as cluster,
        slow_models(cluster.home) as chat,
    ):
        trial = _Trial(cluster, chat, seed)
        rounds = (trial.random.sample(KINDS, len(KINDS)) for _ in itertools.count())
        for kind in itertools.islice(itertools.chain.from_iterable(rounds), count):
            trial.inject(kind)
            on_fault(kind)
        return trial.finish()
