"""Doing the tasks that no worker takes, so that a merge or a deletion never needs one.

Each replica of the API does this, in threads, under the same leases as a worker.
"""

import os
import socket
import threading
import time
from collections import Counter
from contextlib import closing, suppress

import structlog
from sqlalchemy.orm import Session

from groundqa_common import leftovers
from groundqa_common.db.database import Database, DatabaseDown, now, take_control
from groundqa_common.db.tables import CLOSING, Batch, Job, JobState, Pool, Status
from groundqa_common.queue import leases, presence, tasks
from groundqa_common.queue.backlog import closing_job
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.work import WorkKinds
from groundqa_common.settings import ClusterSettings
from groundqa_worker.slot import Slot

ROUND_S = 0.5
WORKERS_FIRST_S = 2  # how long a task is left to live workers, whose slots may all be busy
AT_ONCE_PER_USER = 4
_NEEDS_NO_MODEL = Batch.pool == Pool.remote

log = structlog.get_logger()


class StandIn:
    def __init__(self, settings: ClusterSettings, database: Database, kinds: WorkKinds) -> None:
        self._settings, self._database, self._kinds = settings, database, kinds
        self._woken = threading.Event()
        self._owners: dict[threading.Thread, int] = {}  # of the tasks in hand
        self._unclaimed_since: dict[str, float] = {}

    def start(self) -> None:
        threading.Thread(target=self._keep_watch, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    def take_tasks(self, workers_first_s: float = WORKERS_FIRST_S) -> list[threading.Thread]:
        """Start the tasks that are overdue, and all that are ready if no worker is alive."""
        with self._database.read() as session:
            ready = [
                task for task in tasks.active(session, _NEEDS_NO_MODEL) if _is_ready(session, task)
            ]
            if ready and presence.why_nothing_runs(session, Pool.remote):
                workers_first_s = 0
        now_s = time.monotonic()
        self._unclaimed_since = {one.id: self._unclaimed_since.get(one.id, now_s) for one in ready}
        self._owners = {thread: id for thread, id in self._owners.items() if thread.is_alive()}
        in_hand, started = Counter(self._owners.values()), []
        for task in ready:
            is_overdue = now_s - self._unclaimed_since[task.id] >= workers_first_s
            if is_overdue and in_hand[task.user_id] < AT_ONCE_PER_USER and self._take(task.id):
                started.append(threading.Thread(target=self._run, args=(task.id,), daemon=True))
                started[-1].start()
                self._owners[started[-1]] = task.user_id
                in_hand[task.user_id] += 1
        return started

    def tidy(self) -> None:
        """Do what the scheduler would for tasks, and remove what killed processes left."""
        with self._database.write() as session:
            take_control(session)
            overdue_at = now(session) - self._settings.lease_s  # a live scheduler comes first
            jobs = (session.get(Job, (task.id, CLOSING)) for task in tasks.active(session))
            if any(
                job and job.state == JobState.running and job.due_at < overdue_at for job in jobs
            ):
                leases.reap(session, self._settings)
            tasks.settle_planning(session)
        leftovers.sweep(self._settings, self._database)

    def _keep_watch(self) -> None:
        tidy_at = 0.0
        while True:
            self._woken.clear()
            try:
                with suppress(DatabaseDown):
                    self.take_tasks()
                    if time.monotonic() >= tidy_at:
                        tidy_at = time.monotonic() + self._settings.lease_s / 3
                        self.tidy()
            except Exception:
                log.exception("standing in for the workers failed")
            self._woken.wait(ROUND_S)

    def _take(self, task_id: str) -> bool:
        with self._database.write() as session:
            take_control(session)
            job = session.get(Job, (task_id, CLOSING), with_for_update=True)
            if not _is_ready(session, task := session.get_one(Batch, task_id)):
                return False
            job = job or closing_job(session, task)
            job.state, job.due_at = JobState.dispatched, now(session)
            session.add(job)
            task.status, task.started_at = Status.running, task.started_at or now(session)
        return True

    def _run(self, task_id: str) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}"
        with closing(Slot(self._settings, self._kinds, name, pool=None)) as slot:
            slot.run(JobKey(task_id, CLOSING))
        self.wake()


def _is_ready(session: Session, task: Batch) -> bool:
    """Whether nobody is at it, and it is not resting after an outage or a lost attempt."""
    job, now_s = session.get(Job, (task.id, CLOSING)), now(session)
    if not task.is_active or task.resume_at > now_s:
        return False
    is_due = job is None or (job.state == JobState.pending and job.due_at <= now_s)
    return is_due or (job is not None and job.state == JobState.dispatched)
