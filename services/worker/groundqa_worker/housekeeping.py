"""What must go on even when no worker is alive. Each replica of the API does it, in threads."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import structlog

from groundqa_common.db.database import Database, DatabaseDown
from groundqa_common.errors import NoRoom
from groundqa_common.queue import batches
from groundqa_common.queue.closing import stopped_batches, take_over
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.work import WorkKinds
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.disk import Room
from groundqa_worker.slot import Slot

ROUND_S = 1.0
REST_PER_SECOND_OF_WORK = 10  # measuring a user's files visits every one of them

log = structlog.get_logger()


class Housekeeper:
    def __init__(self, settings: ClusterSettings, database: Database, kinds: WorkKinds) -> None:
        self._settings, self._database, self._kinds = settings, database, kinds
        self._stopped_before: set[str] = set()
        self._closing: set[str] = set()
        self._measure_at = 0.0

    def start(self) -> None:
        for chore in (self.close_stopped_batches, self.pause_users_over_quota):
            threading.Thread(target=_repeat, args=(chore,), daemon=True).start()

    def close_stopped_batches(self) -> list[threading.Thread]:
        """Close each cancelled or failed batch that the workers have had a round to close."""
        with self._database.read() as session:
            stopped = stopped_batches(session)
        overdue, self._stopped_before = stopped & self._stopped_before, stopped
        threads = []
        for batch_id in overdue:
            if batch_id not in self._closing and (key := self._take_over(batch_id)):
                self._closing.add(batch_id)
                threads.append(threading.Thread(target=self._close, args=(key,), daemon=True))
                threads[-1].start()
        return threads

    def pause_users_over_quota(self) -> None:
        if (started := time.monotonic()) < self._measure_at:
            return
        with self._database.read() as session:
            owners = batches.owners_of_active(session)
        refusals = {}
        for user in owners:
            try:
                Room(self._settings, user).check_quota()
            except NoRoom as refusal:
                refusals[user] = refusal
        rest_s = REST_PER_SECOND_OF_WORK * (time.monotonic() - started)
        self._measure_at = time.monotonic() + rest_s
        for user, reason in refusals.items():
            with self._database.write() as session:
                batches.pause_all(session, user, reason, 2 * (ROUND_S + rest_s))

    def _take_over(self, batch_id: str) -> JobKey | None:
        with self._database.write() as session:
            return take_over(session, batch_id, self._settings)

    def _close(self, first: JobKey) -> None:
        """Do a stopped batch's jobs one by one, until it has ended or a worker takes one."""
        name = f"{socket.gethostname()}:{os.getpid()}"
        key: JobKey | None = first
        try:
            with closing(Slot(self._settings, self._kinds, name, pool=None)) as slot:
                while key:
                    slot.run(key)
                    key = self._take_over(first.batch_id)
        finally:
            self._closing.discard(first.batch_id)


def _repeat(chore: Callable[[], object]) -> None:
    while True:
        try:
            with suppress(DatabaseDown):
                chore()
        except Exception:
            log.exception("housekeeping failed")
        time.sleep(ROUND_S)
