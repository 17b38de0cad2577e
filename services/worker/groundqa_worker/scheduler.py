"""The loop that takes back expired leases and keeps the broker's window full."""

import os
import socket
import threading
import time
from contextlib import suppress

import structlog

from groundqa.errors import Outage
from groundqa_common.db.database import Database, DatabaseDown
from groundqa_common.queue import leases, presence
from groundqa_common.queue.dispatch import Dispatcher
from groundqa_common.settings import ClusterSettings
from groundqa_worker.broker import celery_app, check_broker, send_jobs

# Every slot has one more job queued. The wait settles where a round replaces a quarter of those, so
# the queue never runs dry and is not polled in vain, whether jobs take milliseconds or minutes.
SHORTEST_WAIT_S, LONGEST_WAIT_S = 0.01, 0.25

log = structlog.get_logger()


class Scheduler:
    """It keeps nothing that matters, so it may be killed, and several may run."""

    def __init__(self, settings: ClusterSettings, database: Database) -> None:
        self._settings = settings
        self._database = database
        self._celery = celery_app(settings)
        self._dispatcher = Dispatcher(settings)
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._broker_problem: str | None = None
        self._next_beat = 0.0
        self._spare_leases()

    def run(self, stop: threading.Event) -> None:
        wait_s = SHORTEST_WAIT_S
        while not stop.wait(wait_s):
            try:
                if time.monotonic() >= self._next_beat:
                    self._beat()
                is_draining = self._broker_problem is None and self._dispatch()
                wait_s *= 0.5 if is_draining else 1.5
                wait_s = min(max(wait_s, SHORTEST_WAIT_S), LONGEST_WAIT_S)
            except DatabaseDown as outage:
                log.warning("waiting for the database", cause=str(outage))
                self._spare_leases()
                wait_s = 1
        with suppress(DatabaseDown), self._database.write() as session:
            presence.leave(session, self._name)

    def _spare_leases(self) -> None:
        """While the database was away no lease could be renewed, so give workers time to."""
        self._reap_from = time.monotonic() + self._settings.lease_s / 2

    def _beat(self) -> None:
        self._check_broker()
        with self._database.write() as session:
            lease_s, problem = self._settings.lease_s, self._broker_problem
            lost = []
            if time.monotonic() >= self._reap_from:
                lost = leases.reap(session, self._settings)
                presence.forget_the_dead(session)
            presence.announce(session, self._name, lease_s, worker=None, problem=problem)
        for claim in lost:
            log.warning("lease expired", run_id=claim.batch_id, position=claim.position)
        self._next_beat = time.monotonic() + min(self._settings.heartbeat_s, 1)

    def _check_broker(self) -> None:
        problem = None
        try:
            check_broker(self._celery)
        except Outage as outage:
            problem = str(outage)
        if problem and not self._broker_problem:
            log.warning("waiting for the broker", cause=problem)
        self._broker_problem = problem

    def _dispatch(self) -> bool:
        """Whether a quarter of a queue had to be replaced."""
        with self._database.write() as session:
            jobs = self._dispatcher.dispatch(session)
        if any(jobs.values()):
            with suppress(Outage):  # what is not delivered is dispatched again
                send_jobs(self._celery, jobs)
        return any(len(keys) > self._dispatcher.slots[pool] / 4 for pool, keys in jobs.items())
