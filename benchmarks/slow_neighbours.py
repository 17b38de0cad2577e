"""What one user's quick frames keep of their rate beside another user's slow or silent model.

    python -m benchmarks.slow_neighbours

The cluster is what `groundqa up` starts: one worker with two slots, and the default settings. The
neighbour starts first, so it holds every slot that it can. It takes about six minutes.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Cluster, scene_spec
from tests.support.eval_api import add_finished_run
from tests.support.sharing import BACKLOG_FRAMES
from tests.support.slow_models import slow_models
from tests.support.waiting import wait_for

LEAST_KEPT, NAMED_WITHIN_S, ENDED_WITHIN_S = 0.4, 30, 10
ALONE_S, BESIDE_S = 10, 40


def quick_rate(client, output, seconds):
    """Frames a second from the run's first frame on, and the seconds that this frame took."""
    submitted, run_id = time.monotonic(), client.submit(scene_spec(output, BACKLOG_FRAMES))["id"]
    first = wait_for(lambda: client.run(run_id)["frames"]["observed"], interval_s=0.25)
    started = time.monotonic()
    time.sleep(seconds)
    rate = (client.run(run_id)["frames"]["observed"] - first) / (time.monotonic() - started)
    client.cancel(run_id)
    client.wait(run_id)
    return rate, started - submitted


def seconds_until(condition):
    started = time.monotonic()
    wait_for(condition, interval_s=0.25)
    return time.monotonic() - started


def beside(cluster, chat, quick, neighbour, path, model):
    """Print what a neighbour at this path costs, and return whether all is within the limits."""
    http, named_s = neighbour.http, 0

    def state():
        return http.get(path).json()

    if model == "silent":
        named_s = seconds_until(lambda: "the model silent" in (state()["waiting"] or ""))
        print(f"  named in `waiting` after {named_s:.1f} s (limit {NAMED_WITHIN_S})")
    else:
        wait_for(lambda: state()["status"] == "running")
    rate, first_s = quick_rate(quick, f"beside-{path[-8:]}", BESIDE_S)
    http.post(f"{path}/cancel").raise_for_status()
    ended_s = seconds_until(lambda: state()["status"] == "cancelled")
    time.sleep(3)
    asked = len(chat.requests)
    alone, _ = quick_rate(quick, f"alone-{path[-8:]}", ALONE_S)
    late = len(chat.requests) - asked
    kept = rate / alone
    print(f"  {rate:.2f} frames/s against {alone:.2f} alone: {kept:.0%} (limit {LEAST_KEPT:.0%})")
    print(f"  first frame after {first_s:.1f} s")
    print(
        f"  cancelled in {ended_s:.1f} s (limit {ENDED_WITHIN_S}), and {late} requests came later"
    )
    return kept >= LEAST_KEPT and named_s < NAMED_WITHIN_S and ended_s < ENDED_WITHIN_S and not late


def main():
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), frames=BACKLOG_FRAMES, delay_s=0.06, instances=2) as cluster,
        slow_models(cluster.home) as chat,
    ):
        cluster.add_worker(2)
        quick, neighbour = cluster.add_user("quick"), cluster.add_user("neighbour")
        dataset, _ = add_finished_run(cluster.database, cluster.home, "neighbour", frames=200)
        passed = []
        for model in ("slow", "silent"):
            print(f"Beside an evaluation of the {model} model")
            path = f"/evals/{neighbour.evaluate(dataset, model)['id']}"
            passed.append(beside(cluster, chat, quick, neighbour, path, model))
        for model in ("slow", "silent"):
            print(f"Beside a run whose questions the {model} model writes")
            spec = scene_spec(model, BACKLOG_FRAMES, objects=None, author_model=model)
            path = f"/runs/{neighbour.submit(spec)['id']}"
            passed.append(beside(cluster, chat, quick, neighbour, path, model))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
