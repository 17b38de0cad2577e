"""How soon Cancel stops a long run or evaluation, and how soon what is finished is written out.

    python -m benchmarks.cancel_time [FRAMES]

Scripted models make that many frames, of 19 questions each, before the run is cancelled. Its
dataset is then evaluated on a model that never replies, and that is cancelled too.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Cluster, scene_spec
from tests.support.slow_models import open_connections, slow_models
from tests.support.waiting import wait_for

PATIENCE_S = 900


def cancel(http, path, has_stopped=lambda: True):
    """The final state, and the seconds until the work had stopped and until it was written out."""
    started = time.time()
    assert http.post(f"{path}/cancel").json()["ending_as"] == "cancelled"
    wait_for(has_stopped, interval_s=0.1)
    stopped_s = time.time() - started
    wait_for(lambda: http.get(path).json()["status"] == "cancelled", PATIENCE_S, interval_s=0.25)
    return http.get(path).json(), stopped_s, time.time() - started


def cancel_run(client, frames, total):
    run_id = client.submit(scene_spec("long", total))["id"]
    next(run for run in client.follow(run_id) if run["frames"]["done"] >= frames)
    cancelled_at = time.time()
    run, _, ended_s = cancel(client.http, f"/runs/{run_id}")
    last_at = max(image.stat().st_mtime for image in Path(run["output"]).glob("assets/*"))
    assert run["summary"]["frame_count"] == run["frames"]["done"] < total
    print(f"A run of {run['frames']['done']:,} finished frames")
    print(f"  last frame after {last_at - cancelled_at:.1f} s, written out after {ended_s:.1f} s")
    return run_id


def cancel_evaluation(client, run_id, chat):
    request = {"run_id": run_id, "model": "silent"}
    evaluation = client.http.post("/evals", json=request, timeout=PATIENCE_S).json()
    wait_for(lambda: open_connections(chat))
    path = f"/evals/{evaluation['id']}"
    ended, stopped_s, ended_s = cancel(client.http, path, lambda: not open_connections(chat))
    print(f"An evaluation of {ended['summary']['total']:,} cases")
    print(f"  last request dropped after {stopped_s:.1f} s, scored after {ended_s:.1f} s")


def main(frames=20_000):
    total = int(frames) + 2_000
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), frames=total) as cluster,
        slow_models(cluster.home) as chat,
    ):
        worker, client = cluster.add_scripted_worker(slots=2), cluster.add_user("ada")
        run_id = cancel_run(client, int(frames), total)
        worker.kill()
        cluster.add_worker()
        cancel_evaluation(client, run_id, chat)


if __name__ == "__main__":
    main(*sys.argv[1:])
