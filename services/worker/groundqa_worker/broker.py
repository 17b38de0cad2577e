"""Celery, set up to do nothing but deliver: no results, retries, gossip or remote control."""

import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from celery import Celery

from groundqa.errors import InputError, Outage
from groundqa_common.db.tables import Pool
from groundqa_common.queue.dispatch import JobKey
from groundqa_common.settings import ClusterSettings

TASK_NAME = "groundqa.run_job"
QUEUES = {Pool.compute: "groundqa", Pool.remote: "groundqa-remote"}
FILESYSTEM = "filesystem://"
_REDIS_SCHEMES = ("redis://", "rediss://", "redis+socket://")
_VERIFIED_TLS = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}


def celery_app(settings: ClusterSettings) -> Celery:
    app = Celery("groundqa", fixups=[], set_as_current=True)
    app.conf.update(
        task_default_queue=QUEUES[Pool.compute],
        task_ignore_result=True,
        task_publish_retry=False,
        task_time_limit=settings.job_timeout_s,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
        worker_redirect_stdouts=False,
        worker_lost_wait=0.5,  # a slot that has exited has no result to wait for
        worker_proc_alive_timeout=60,
        **_transport(settings.broker_url or ""),
    )
    return app


def check_broker(app: Celery) -> None:
    with _reporting_outage(), app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)


def send_jobs(app: Celery, jobs: Mapping[Pool, Sequence[JobKey]]) -> None:
    with _reporting_outage(), app.producer_or_acquire() as producer:
        producer.connection.ensure_connection(max_retries=0)
        for pool, keys in jobs.items():
            for key in keys:
                app.send_task(
                    TASK_NAME, key, queue=QUEUES[pool], producer=producer, ignore_result=True
                )


@contextmanager
def _reporting_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each transport raises its own kinds
        cause = str(error).rstrip(".")
        raise Outage(f"the broker is unavailable: {cause}; check GROUNDQA_BROKER_URL") from None


def _transport(url: str) -> dict[str, Any]:
    if url.startswith(_REDIS_SCHEMES):
        return {
            "broker_url": url,
            # Left to itself, Kombu accepts any certificate.
            "broker_use_ssl": url.startswith("rediss://") and _VERIFIED_TLS,
            "broker_transport_options": {
                "socket_timeout": 10,
                "socket_connect_timeout": 5,
                # The scheduler sends a lost message again, so Redis need keep no copy of it.
                "ack_emulation": False,
            },
            # A worker takes a message only when a slot is free. There is no prefetch count besides,
            # because each acknowledgement that goes missing would lower it for good.
            "worker_disable_prefetch": True,
            "worker_prefetch_multiplier": 0,
        }
    if url.startswith(f"{FILESYSTEM}/"):
        folder = Path(url.removeprefix(FILESYSTEM))
        messages = folder / "messages"
        messages.mkdir(parents=True, exist_ok=True)
        return {
            "broker_url": FILESYSTEM,
            "worker_prefetch_multiplier": 1,
            "broker_transport_options": {
                "data_folder_in": str(messages),
                "data_folder_out": str(messages),
                "control_folder": str(folder / "control"),
                "polling_interval": 0.05,
            },
        }
    raise InputError(
        "set GROUNDQA_BROKER_URL to a Redis, as in redis://:PASSWORD@HOST:6379/0, "
        "or use `groundqa up`, which starts its own"
    )
