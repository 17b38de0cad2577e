"""One worker slot: claims a job, does it, and records whatever came of it."""

import errno
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import structlog

from groundqa.errors import (
    FrameError,
    GroundQAError,
    InputError,
    ModelMismatch,
    Outage,
    PlanOutdated,
)
from groundqa.generation.progress import Stage
from groundqa_common.db.database import Database, DatabaseDown
from groundqa_common.db.tables import CLOSING, Batch, Pool
from groundqa_common.queue import closing, leases
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.leases import Claim
from groundqa_common.queue.tasks import Attempt, Task
from groundqa_common.queue.work import NextStage, Work, WorkKinds
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.areas import UserArea
from groundqa_worker.database_writer import DatabaseWriter
from groundqa_worker.frames import perception_of_process
from groundqa_worker.heartbeat import Heartbeat
from groundqa_worker.tasks import run_task

BATCHES_KEPT_OPEN = 8
LONGEST_RETRY_AFTER_S = 3600
# A slot that refuses jobs is always free, so without a rest it would take them all.
REST_AFTER_REFUSING_S = 0.5
# A job that no worker can do is the run's fault. This many that others could do are the slot's.
LONE_REFUSALS_OF_A_FAULTY_SLOT = 5
_STORAGE_OUTAGES = (errno.ENOSPC, errno.EDQUOT, errno.ESTALE, errno.EROFS)

log = structlog.get_logger()


class Slot:
    """A slot in no pool gets no jobs from the scheduler, and gives each that it runs one try.

    `exit_process` is how a job is stopped in mid-call. Without it, a lost job runs to its end.
    """

    def __init__(
        self,
        settings: ClusterSettings,
        kinds: WorkKinds,
        worker: str,
        pool: Pool | None = Pool.compute,
        exit_process: Callable[[], None] | None = None,
    ) -> None:
        self._settings = settings
        self._kinds = kinds
        self._worker, self._pool = worker, pool
        self._database = Database(settings, pre_ping=False)
        self._writer = DatabaseWriter(self._database)
        self._heartbeat = Heartbeat(settings, self._database, worker, pool, exit_process)
        self._lone_refusals = 0
        self._open = lru_cache(BATCHES_KEPT_OPEN)(self._open_batch)

    def run(self, key: JobKey) -> None:
        claim = self._writer.statement(leases.claim, key, self._worker, self._settings.lease_s)
        if claim is None:
            return
        self._heartbeat.claim = claim
        structlog.contextvars.bind_contextvars(
            run_id=claim.batch_id, stage=claim.stage, position=claim.position, attempt=claim.attempt
        )
        try:
            self._do(claim)
            self._heartbeat.report(None)
            self._lone_refusals = 0
        except Exception as error:
            self._settle(claim, error)
        except BaseException:  # told to exit at once, which is not the job's fault
            with suppress(DatabaseDown), self._database.write() as session:
                leases.release(session, claim)
            raise
        finally:
            self._heartbeat.claim = None
            structlog.contextvars.clear_contextvars()

    def close(self) -> None:
        self._heartbeat.stop()
        self._writer.close()
        self._database.close()

    def _do(self, claim: Claim) -> None:
        started = time.monotonic()
        batch, work = self._open(claim.batch_id, claim.stage)
        if isinstance(work, Task):
            _check_is_mounted(str(UserArea(self._settings, batch.user).root))
            perception = partial(perception_of_process, self._settings)
            attempt = Attempt(self._settings, self._database, batch, claim, perception)
            run_task(work, attempt, self._heartbeat, self._writer)
            return
        _check_is_mounted(batch.output)
        if claim.position == CLOSING:
            self._close(claim, work)
        elif self._was_done(claim, work) or self._make(claim, work, batch.output):
            self._writer.statement(leases.finish, claim)
            log.info("done", kind=batch.kind, seconds=round(time.monotonic() - started, 3))
        else:
            log.warning("result dropped: the job was cancelled or given to another worker")

    def _close(self, claim: Claim, work: Work) -> None:
        """Only what is on the disk counts as done."""
        commits = self._writer.transaction(closing.cancelled_commits, claim)
        found = [at for at, attempt in commits.items() if work.publish(at, _label(claim, attempt))]
        done = self._writer.transaction(closing.done_positions, claim.batch_id)
        missing = work.missing([*done, *found])
        if missing:
            log.warning("results are missing from the disk", count=len(missing))
        if (found or missing) and not self._writer.transaction(
            closing.recount, claim, found, missing, self._settings
        ):
            return
        result = work.close(self._writer.transaction(leases.failures, claim.batch_id))
        if isinstance(result, NextStage):
            self._writer.transaction(leases.advance, claim, result)
        else:
            self._writer.transaction(leases.close, claim, result)
        log.info("closed")

    def _was_done(self, claim: Claim, work: Work) -> bool:
        if claim.committed_attempt is None:
            return work.is_done(claim.position)
        return work.publish(claim.position, _label(claim, claim.committed_attempt))

    def _make(self, claim: Claim, work: Work, output: str) -> bool:
        self._check_free_space(output)
        attempt = _label(claim, claim.attempt)
        try:
            with self._heartbeat.exiting_if_lost():
                work.stage(claim.position, attempt)
        except Exception:
            work.discard(claim.position, attempt)
            raise
        if not self._writer.statement(leases.commit, claim):
            work.discard(claim.position, attempt)
            return False
        if not work.publish(claim.position, attempt):
            raise RuntimeError("its staged files disappeared before they were published")
        return True

    def _check_free_space(self, output: str) -> None:
        """Stop before the last byte: model time is not wasted, and the database can say why."""
        free_mb = shutil.disk_usage(output).free >> 20
        if free_mb < self._settings.min_free_disk_mb:
            raise Outage(f"the disk is full: {free_mb} MB are left for results; free some space")

    def _settle(self, claim: Claim, error: Exception) -> None:
        if isinstance(error, OSError) and error.errno in _STORAGE_OUTAGES:
            error = Outage(f"the disk is full or unavailable: {error.strerror}")
        is_crash = not isinstance(error, GroundQAError)
        if isinstance(error, FrameError) or (is_crash and self._pool is None):
            log.warning("failed", cause=str(error))
            self._writer.transaction(leases.fail, claim, error)
        elif isinstance(error, PlanOutdated) or self._pool is None:
            log.warning("given up", cause=str(error))
            self._writer.transaction(leases.give_up, claim, error)
        elif isinstance(error, Outage):
            log.warning("waiting", cause=str(error))
            self._heartbeat.report(str(error))
            at_least_s = min(error.retry_after_s or 0, LONGEST_RETRY_AFTER_S)
            self._writer.transaction(leases.wait, claim, error, self._settings, at_least_s)
        elif isinstance(error, ModelMismatch | InputError):
            log.warning("refused", cause=str(error))
            self._open.cache_clear()  # the operator may put it right
            reason, patient = f"{error} (worker {self._worker})", isinstance(error, ModelMismatch)
            others_can = self._writer.transaction(
                leases.refuse, claim, reason, self._settings, patient=patient
            )
            self._lone_refusals = self._lone_refusals + 1 if others_can else 0
            if patient or self._lone_refusals >= LONE_REFUSALS_OF_A_FAULTY_SLOT:
                self._heartbeat.report("refused its last job; its log says why")
            time.sleep(REST_AFTER_REFUSING_S)
        else:
            log.error("crashed", exc_info=error)
            cause = f"{type(error).__name__}: {error}"
            self._writer.transaction(leases.spend_attempt, claim, cause, self._settings)

    def _open_batch(self, batch_id: str, stage: Stage | None) -> tuple[Batch, Work | Task]:
        batch = self._writer.transaction(lambda session: session.get_one(Batch, batch_id))
        if (kind := stage or batch.kind) not in self._kinds:
            raise ModelMismatch(f"this release cannot do a {batch.kind}; upgrade it")
        return batch, self._kinds[kind](batch, self._settings)


def _check_is_mounted(output: str) -> None:
    """Or this worker would write to its own disk, and report success."""
    if not Path(output).is_dir():
        raise InputError(
            f"{output} is missing; if it was removed, retry or submit again, and otherwise "
            "mount the shared folders here"
        )


def _label(claim: Claim, attempt: int) -> str:
    return f"{claim.batch_id}-{attempt}"
