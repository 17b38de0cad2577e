"""Submitting a run and polling its status, at 100,000 frames against 1,000.

    python -m benchmarks.run_size

Each size has a recording of its own, which the API has opened before. A run is polled when nine
tenths of its frames are done, with a row in PostgreSQL for each. Medians are compared.
"""

import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import insert

from groundqa_common.db.tables import Batch, Job, JobState, Status
from tests.support.cluster import Cluster, scene_spec
from tests.support.scenes import write_scene_recording

SIZES = (1_000, 100_000)
SUBMISSIONS, POLLS = 15, 200
MAX_RATIO = 2


def mark_mostly_done(cluster, run):
    done, now_s = run["frames"]["total"] * 9 // 10, time.time()
    job = {"batch_id": run["id"], "state": JobState.done}
    with cluster.database.write() as session:
        rows = [job | {"position": at, "finished_at": now_s - done + at} for at in range(done)]
        session.execute(insert(Job), rows)
        batch = session.get_one(Batch, run["id"])
        batch.status, batch.started_at = Status.running, now_s - done
        batch.cursor = batch.done = done


def main():
    seconds, runs = defaultdict(list), {}

    def timed(measure, size, call, argument):
        started = time.perf_counter()
        result = call(argument)
        seconds[measure, size].append(time.perf_counter() - started)
        return result

    with TemporaryDirectory() as folder, Cluster(Path(folder), max_active_runs=100) as cluster:
        client = cluster.add_user("ada")
        for size in SIZES:
            write_scene_recording(cluster.home / "recordings" / f"{size}.db", size)
        for number in range(SUBMISSIONS + 1):
            for size in SIZES:
                spec = scene_spec(f"{size}-{number}", size, recording=f"{size}.db")
                runs[size] = timed(
                    "submit" if number else "first submit", size, client.submit, spec
                )
        for run in runs.values():
            mark_mostly_done(cluster, run)
        for _ in range(POLLS):
            for size, run in runs.items():
                assert timed("poll", size, client.run, run["id"])["frames"]["observed"]
    ratios = {}
    for measure in ("first submit", "submit", "poll"):
        small_ms, large_ms = (1000 * statistics.median(seconds[measure, size]) for size in SIZES)
        ratios[measure] = large_ms / small_ms
        print(f"{measure}: {small_ms:.1f} ms and {large_ms:.1f} ms, ratio {ratios[measure]:.2f}")
    sys.exit(max(ratios["submit"], ratios["poll"]) > MAX_RATIO)


if __name__ == "__main__":
    main()
