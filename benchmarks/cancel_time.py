"""How soon Cancel stops a long run or evaluation, and how soon what is finished is written out.

    python -m benchmarks.cancel_time [FRAMES]

Scripted models make that many frames, of 19 questions each, before the run is cancelled. Its
dataset is then evaluated on a model that never replies, and that is cancelled too. Each is done
with a live worker, and with none. Those frames are tiny, so last an evaluation is cancelled on
1,000 frames that are given 1920x1080 photographs, which the report has to shrink.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from skimage.data import stereo_motorcycle

from groundqa.files.images import encode_jpeg
from tests.support.cluster import Cluster, scene_spec
from tests.support.slow_models import open_connections, slow_models
from tests.support.waiting import wait_for

PATIENCE_S = 900
PHOTOGRAPHS = 1_000
RESUMED_FRAMES = 100  # between the two cancels of the run


def cancel(http, path, **stages):
    """Print how long each stage takes, and return the final state."""
    stages["written out"] = lambda: http.get(path).json()["status"] == "cancelled"
    started = time.time()
    assert http.post(f"{path}/cancel").json()["ending_as"] == "cancelled"
    print(f"  shown as cancelled after {time.time() - started:.1f} s")
    for stage, is_reached in stages.items():
        wait_for(is_reached, PATIENCE_S, interval_s=0.25)
        print(f"  {stage} after {time.time() - started:.1f} s")
    return http.get(path).json()


def cancel_run(client, run_id, frames, killed_worker=None):
    next(run for run in client.follow(run_id) if run["frames"]["observed"] >= frames)
    if killed_worker:
        killed_worker.kill()
    print(
        f"A run with {frames:,} finished frames, and {'no' if killed_worker else 'a live'} worker"
    )
    cancelled_at, run = time.time(), cancel(client.http, f"/runs/{run_id}")
    last_at = max(image.stat().st_mtime for image in Path(run["output"]).glob("assets/*"))
    print(f"  its last frame was made after {last_at - cancelled_at:.1f} s")
    assert run["summary"]["frame_count"] == run["frames"]["done"] < run["frames"]["total"]


def run_of_photographs(client):
    *_, run = client.follow(client.submit(scene_spec("photographs", PHOTOGRAPHS))["id"])
    photograph = encode_jpeg(cv2.resize(stereo_motorcycle()[0], (1920, 1080)))
    for image in Path(run["output"]).glob("assets/*"):
        image.write_bytes(photograph + image.name.encode())  # so that no two share a thumbnail
    return run["id"]


def cancel_evaluation(client, run_id, chat, killed_worker=None):
    evaluation = client.evaluate(run_id, "silent")
    wait_for(lambda: open_connections(chat))
    if killed_worker:
        killed_worker.kill()
    total = evaluation["cases"]["total"]
    print(f"An evaluation of {total:,} cases, with {'no' if killed_worker else 'a live'} worker")
    path = f"/evals/{evaluation['id']}"
    ended = cancel(client.http, path, disconnected=lambda: not open_connections(chat))
    assert ended["summary"]["missing"] == total
    client.http.delete(path).raise_for_status()  # or the next would find its thumbnails made


def main(frames=20_000):
    total = int(frames) + 2_000
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), frames=total) as cluster,
        slow_models(cluster.home) as chat,
    ):
        worker, client = cluster.add_scripted_worker(slots=2), cluster.add_user("ada")
        photographs, long = (
            run_of_photographs(client),
            client.submit(scene_spec("long", total))["id"],
        )
        cancel_run(client, long, int(frames) - RESUMED_FRAMES)
        client.retry(long)
        cancel_run(client, long, int(frames), killed_worker=worker)
        for run_id in (long, photographs):
            worker = cluster.add_worker()
            cancel_evaluation(client, run_id, chat)
            cancel_evaluation(client, run_id, chat, killed_worker=worker)


if __name__ == "__main__":
    main(*sys.argv[1:])
