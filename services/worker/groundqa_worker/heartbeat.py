"""A slot's sign of life, which renews the lease on its job and notices when the job is lost."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import structlog

from groundqa.remote_calls import RemoteCall, oldest_call
from groundqa.steps import Follower
from groundqa_common.db.database import Database, DatabaseDown
from groundqa_common.db.tables import Pool
from groundqa_common.queue import leases, presence
from groundqa_common.queue.leases import Claim
from groundqa_common.settings import ClusterSettings

log = structlog.get_logger()


class Heartbeat:
    """It beats in the process that does the work, so it stops if that one dies or freezes.

    With no `pool` it only renews leases, and the scheduler counts no slot.
    """

    def __init__(
        self,
        settings: ClusterSettings,
        database: Database,
        worker: str,
        pool: Pool | None,
        exit_process: Callable[[], None] | None,
    ) -> None:
        self.claim: Claim | None = None
        self._settings = settings
        self._database = database
        self._worker, self._pool = worker, pool
        self._name = f"{worker}/{os.getpid()}"
        self._exit_process = exit_process
        self._problem: str | None = None
        self._problem_until = 0.0
        self._announced: str | None = None
        self._announce_at = -math.inf
        self._abandonable: Claim | None = None
        self._followed: tuple[Claim | None, Follower] | None = None
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="heartbeat", daemon=True)
        self._thread.start()

    def report(self, problem: str | None) -> None:
        """Show a problem with this slot. It lapses unless it is reported again."""
        self._problem, self._problem_until = problem, time.monotonic() + self._settings.lease_s

    @contextmanager
    def exiting_if_lost(self) -> Iterator[None]:
        """End the process if the job is cancelled or taken away during the block.

        Nothing else interrupts every kind of call to a model, and any job may be killed.
        """
        self._abandonable = self.claim
        try:
            yield
        finally:
            with self._lock:
                self._abandonable = None

    @contextmanager
    def reporting(self, follower: Follower) -> Iterator[None]:
        """Record the job's step at each beat, and tell the follower if the job is lost."""
        self._followed = self.claim, follower
        try:
            yield
        finally:
            self._followed = None

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopped.is_set():
            call = oldest_call()
            silent = call if call and call.age_s > self._settings.silent_after_s else None
            with suppress(DatabaseDown):
                if claim := self.claim:
                    self._renew(claim, silent)
                self._announce(silent)
            self._stopped.wait(self._settings.heartbeat_s)
        self._leave()

    def _renew(self, claim: Claim, silent: RemoteCall | None) -> None:
        with self._database.write() as session:
            is_held = leases.renew(session, claim, self._settings.lease_s, silent)
            followed, follower = self._followed or (None, None)
            if follower and followed is claim:
                follower.has_left = not is_held
                if step := follower.latest:
                    leases.note_step(session, claim, step)
        with self._lock:
            if not is_held and self._abandonable is claim and self._exit_process:
                log.warning("job stopped", run_id=claim.batch_id, position=claim.position)
                self._leave()
                self._exit_process()

    def _announce(self, silent: RemoteCall | None) -> None:
        now_s, lease_s = time.monotonic(), self._settings.lease_s
        problem = self._problem if now_s < self._problem_until else None
        problem = f"{silent.callee} is not answering" if silent else problem
        if self._pool and (now_s >= self._announce_at or problem != self._announced):
            with self._database.write() as session:
                presence.announce(
                    session,
                    self._name,
                    lease_s,
                    worker=self._worker,
                    problem=problem,
                    pool=self._pool,
                )
            self._announced, self._announce_at = problem, now_s + lease_s / 8

    def _leave(self) -> None:
        if self._pool:
            with suppress(DatabaseDown), self._database.write() as session:
                presence.leave(session, self._name)
