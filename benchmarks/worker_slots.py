"""Throughput of 32 slots when perception takes 500 ms a frame, against the ideal 64 frames/s.

    python -m benchmarks.worker_slots [DELAY_S]

All but the models is real: API, PostgreSQL, scheduler, Redis, Celery, the recording, the questions
and the dataset's files. The time runs from submission to the run's `finished_at`, so it includes
writing the public files. It asks about one object, which gives about as many questions as a frame
of `street.db`, and then about three.
A longer delay shows how much of the loss is the processor's: it leaves more idle time.
"""

import sys
import time
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processor_time import per_job, seconds_by_service
from tests.support.cluster import Cluster, scene_spec
from tests.support.scenes import BOXES

SLOTS = 32
FRAMES = 60 * SLOTS
MIN_RATIO = 0.85


def measure(cluster, worker, client, objects, delay_s):
    before, started = seconds_by_service(cluster, worker), time.time()
    run = client.submit(scene_spec(f"{len(objects)}-objects", FRAMES, objects=objects))
    run = client.wait(run["id"])
    rate = FRAMES / (datetime.fromisoformat(run["finished_at"]).timestamp() - started)
    costs = per_job(before, seconds_by_service(cluster, worker), FRAMES)
    assert (run["status"], run["frames"]["done"]) == ("succeeded", FRAMES), run
    ratio, questions = rate / (SLOTS / delay_s), run["summary"]["accepted_question_count"] / FRAMES
    print(f"{questions:.0f} questions a frame: {rate:.1f} frames/s; processor ms a frame: {costs}")
    print(f"ratio to the ideal: {ratio:.2f} (at least {MIN_RATIO})")
    return ratio


def main(delay_s=0.5):
    with TemporaryDirectory() as folder, Cluster(Path(folder), frames=FRAMES) as cluster:
        worker, client = cluster.add_scripted_worker(SLOTS, delay_s), cluster.add_user("ada")
        client.wait(client.submit(scene_spec("warm-up", 2 * SLOTS))["id"])
        ratios = [measure(cluster, worker, client, list(BOXES)[:n], delay_s) for n in (1, 3)]
    sys.exit(min(ratios) < MIN_RATIO)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
