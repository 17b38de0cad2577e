"""Processor time by service, which says what would saturate first on a larger machine."""

from contextlib import suppress

import psutil


def seconds_of(pid):
    """Of a process and all its descendants, living or reaped."""
    root, total = psutil.Process(pid), 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def seconds_by_service(cluster, worker):
    pids = {
        "worker": worker.process.pid,
        "scheduler": cluster.scheduler.process.pid,
        "Redis": cluster.redis.pid,
    }
    if cluster.postgres:
        pids["PostgreSQL"] = cluster.postgres.pid
    return {name: seconds_of(pid) for name, pid in pids.items()}


def per_job(before, after, jobs):
    return ", ".join(f"{name} {(after[name] - before[name]) / jobs * 1000:.2f}" for name in before)
