"""Throughput of 32 slots when perception takes 500 ms a frame, against the ideal 64 frames/s.

    python -m benchmarks.worker_slots

All but the models is real: API, PostgreSQL, scheduler, Redis, Celery, the recording, the questions
and the dataset's files. The time runs from submission until the run has succeeded.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processor_time import per_job, seconds_by_service
from tests.support.cluster import Cluster, scene_spec

SLOTS, DELAY_S = 32, 0.5
FRAMES = 60 * SLOTS
MIN_RATIO = 0.85


def main():
    with TemporaryDirectory() as folder, Cluster(Path(folder), frames=FRAMES) as cluster:
        worker, client = cluster.add_scripted_worker(SLOTS, DELAY_S), cluster.add_user("ada")
        client.wait(client.submit(scene_spec("warm-up", 2 * SLOTS))["id"])
        before, started = seconds_by_service(cluster, worker), time.perf_counter()
        run = client.wait(client.submit(scene_spec("measured", FRAMES))["id"])
        rate = FRAMES / (time.perf_counter() - started)
        costs = per_job(before, seconds_by_service(cluster, worker), FRAMES)
    assert (run["status"], run["frames"]["done"]) == ("succeeded", FRAMES), run
    ratio = rate / (SLOTS / DELAY_S)
    print(f"{FRAMES:,} frames at {rate:.1f} frames/s; processor ms a frame: {costs}")
    print(f"ratio to the ideal: {ratio:.2f} (at least {MIN_RATIO})")
    sys.exit(ratio < MIN_RATIO)


if __name__ == "__main__":
    main()
