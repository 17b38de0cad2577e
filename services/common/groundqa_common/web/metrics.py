"""Prometheus metrics. The cluster's are read from the database, so every replica has them."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from groundqa_common.db.tables import Pool, User
from groundqa_common.queue import presence, progress
from groundqa_common.web.dependencies import Resources

REQUEST_SECONDS = Histogram(
    "groundqa_http_request_seconds",
    "Time to answer a request, in this replica.",
    ("method", "route", "status"),
    registry=None,
)


class Metrics(Collector):
    def __init__(self, server: Resources, reader: User) -> None:
        self._server, self._reader = server, reader

    def collect(self) -> Iterator[Metric]:
        yield from REQUEST_SECONDS.collect()
        with self._server.database.read() as session:
            by_status = progress.batches_by_status(session)
            jobs = progress.jobs_by_state(session)
            shares = progress.user_shares(session)
            slots = presence.live_slots(session)
            can_run = presence.why_nothing_runs(session) is None
        servers = self._server.perception.health_for(self._reader)
        yield _gauge("batches", "Runs, evaluations and tasks.", ("kind", "status"), by_status)
        yield _gauge("jobs", "Jobs in flight, done and failed.", ("state",), jobs.items())
        yield _gauge("worker_slots", "Compute slots that are alive.", (), [(slots[Pool.compute],)])
        yield _gauge("remote_slots", "Remote slots that are alive.", (), [(slots[Pool.remote],)])
        yield _gauge("dispatching", "1 with a scheduler, a broker and a worker.", (), [(can_run,)])
        left = [(user.name, user.jobs_left) for user in shares]
        yield _gauge("user_jobs_left", "Each user's backlog.", ("user",), left)
        running = [(user.name, user.jobs_running) for user in shares]
        yield _gauge("user_jobs_running", "Slots that each user holds.", ("user",), running)
        answering = [(one.address, one.problem is None) for one in servers]
        yield _gauge("perception_up", "1 if it ran an inference.", ("address",), answering)


def _gauge(name: str, text: str, labels: Sequence[str], rows: Iterable[Sequence[object]]) -> Metric:
    """Each row is its labels' values, then its number."""
    gauge = GaugeMetricFamily(f"groundqa_{name}", text, labels=labels)
    for *values, number in rows:
        gauge.add_metric(list(map(str, values)), float(number))  # type: ignore[arg-type]
    return gauge
