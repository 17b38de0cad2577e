"""A worker: one Celery consumer for each pool, and a process for each slot.

So a job that crashes takes no other with it, and a job can be stopped by ending its process.
"""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import cast

import cv2
from billiard.pool import EX_RECYCLE
from celery import platforms, signals
from celery.exceptions import SecurityWarning
from celery.utils.log import get_multiprocessing_logger

from groundqa_common.db.tables import Pool
from groundqa_common.logs import configure_logging
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.queue.work import WorkKinds
from groundqa_common.settings import ClusterSettings
from groundqa_worker.broker import QUEUES, TASK_NAME, celery_app
from groundqa_worker.slot import Slot

# macOS cannot fork safely, so there each pool is one slot in one process.
_CAN_FORK = sys.platform != "darwin"


def run_worker(settings: ClusterSettings, kinds: WorkKinds, slots: Mapping[Pool, int]) -> int:
    """Work until SIGTERM, finish the jobs in hand, and return the exit code.

    The caller must hold no database connection: none survives the forks that follow.
    """
    celery_app(settings)  # so that a wrong broker URL is reported once, by this process
    name = f"{socket.gethostname()}:{os.getpid()}"
    context = (
        multiprocessing.get_context("fork") if _CAN_FORK else multiprocessing.get_context("spawn")
    )
    consumers: dict[Pool, BaseProcess] = {}
    is_stopping, exit_code = False, 0

    def start(pool: Pool) -> None:
        consumer = context.Process(target=_consume, args=(settings, kinds, name, pool, slots[pool]))
        consumer.start()
        consumers[pool] = consumer

    def stop(number: int = signal.SIGTERM, _: object = None) -> None:
        nonlocal is_stopping
        is_stopping = True
        # A terminal sends SIGINT to the consumers too, and Celery takes a second one as "now".
        number = signal.SIGTERM if number == signal.SIGINT else number
        for consumer in list(consumers.values()):
            with suppress(ProcessLookupError):
                os.kill(cast(int, consumer.pid), number)

    import_module("openai")  # it takes seconds, which each new slot would otherwise spend
    gc.freeze()  # or each slot's collector would walk, and so copy, all that was imported
    for pool in filter(slots.get, Pool):
        start(pool)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT):
        signal.signal(number, stop)
    while consumers:
        # The timeout is for a consumer that was killed: its slots may keep its sentinel open.
        wait([consumer.sentinel for consumer in consumers.values()], timeout=1)
        for pool in [pool for pool, consumer in consumers.items() if not consumer.is_alive()]:
            consumer = consumers.pop(pool)
            if consumer.exitcode == EX_RECYCLE and not is_stopping:
                start(pool)
            else:  # half a worker would look healthy, so the whole of it ends and is restarted
                exit_code = exit_code or int(consumer.exitcode != 0)
                if not is_stopping:
                    stop()
    return exit_code


def _consume(
    settings: ClusterSettings, kinds: WorkKinds, name: str, pool: Pool, slots: int
) -> None:
    platforms.set_pdeathsig("SIGKILL")
    configure_logging("worker")
    app = celery_app(settings)

    @cache
    def slot() -> Slot:
        # Celery replaces a process that exits with this code, and does not count it as a crash.
        return Slot(settings, kinds, name, pool, exit_process=partial(os._exit, EX_RECYCLE))

    def run_job(batch_id: str, position: int) -> None:
        slot().run(JobKey(batch_id, position))

    warnings.filterwarnings("ignore", category=SecurityWarning)  # root is usual in a container
    app.task(run_job, name=TASK_NAME, shared=False)
    signals.setup_logging.connect(_keep_our_logging)
    signals.worker_process_init.connect(lambda **_: slot(), weak=False)
    signals.worker_process_shutdown.connect(lambda **_: slot().close(), weak=False)
    worker = app.Worker(
        hostname=f"{pool}@{name}",
        queues=[QUEUES[pool]],
        pool_cls="prefork" if _CAN_FORK else "solo",
        concurrency=slots,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    cv2.setNumThreads(0)  # the slots share the cores, and its idle threads would spin on them
    gc.freeze()
    worker.start()
    sys.exit(worker.exitcode or 0)


def _keep_our_logging(**_: object) -> None:
    """Celery sets up no logging of its own once its signal has a receiver."""
    pool_log = get_multiprocessing_logger()  # it reports the slots that die
    pool_log.setLevel("ERROR")
    pool_log.propagate = True
    # A slot that ended itself to stop a job has already said so.
    logging.getLogger("celery.worker.request").addFilter(
        lambda record: f"exitcode {EX_RECYCLE}" not in record.getMessage()
    )
