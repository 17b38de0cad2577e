"""How long the slowest requests take, how long they stay silent, and how soon they can be stopped.

    python -m benchmarks.slow_requests [FRAMES]

Scripted models make a dataset of that many tiny frames, with 19 questions each. Every request
asks for its steps. One that can be stopped is first left after 10 s, and counts as stopped once the
API uses under a tenth of a core for a second. That includes removing what it had written.
"""

import json
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

from groundqa import steps
from tests.support.cluster import Cluster, scene_spec
from tests.support.slow_models import slow_models

LEAVE_AFTER_S = 10


def timed(http, what, method, path, **options):
    """Print the request's time and its longest silence, and return its answer if that is JSON."""
    times, text = [time.monotonic()], b""
    with http.stream(method, path, **options) as response:
        kind = response.raise_for_status().headers.get("content-type", "")
        for piece in response.iter_bytes():
            times.append(time.monotonic())
            text += piece if "json" in kind else b""
    times.append(time.monotonic())
    silence_s = max(later - earlier for earlier, later in pairwise(times))
    print(f"{what}: {times[-1] - times[0]:.0f} s, silent for at most {silence_s:.1f} s", flush=True)
    answer = json.loads(text.splitlines()[-1]) if text else None
    if kind == steps.MEDIA_TYPE:
        assert answer["status"] < 300, answer
        return answer["body"]
    return answer


def leave(http, api, what, method, path, **options):
    until = time.monotonic() + LEAVE_AFTER_S
    with (
        suppress(httpx.ReadTimeout),  # an export may have sent nothing by then
        http.stream(method, path, timeout=LEAVE_AFTER_S, **options) as response,
    ):
        next(piece for piece in response.iter_bytes() if time.monotonic() > until)
    left = time.monotonic()
    while api.cpu_percent(interval=1) > 10:
        pass
    print(f"{what}: stopped {time.monotonic() - left - 1:.0f} s after its client left", flush=True)


def main(frames=20_000):
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), frames=int(frames)) as cluster,
        slow_models(cluster.home),
    ):
        worker, client = cluster.add_scripted_worker(slots=2), cluster.add_user("ada")
        run = client.wait(client.submit(scene_spec("long", int(frames)))["id"])
        worker.kill()
        archive = client.download(run["id"], Path(folder, "long.zip")).read_bytes()
        http, api = client.http, psutil.Process(cluster.api.process.pid)
        http.headers["Accept"] = steps.MEDIA_TYPE

        def measure(*request, **options):
            leave(http, api, *request, **options)
            return timed(http, *request, **options)

        merge = {"name": "merged", "datasets": [run["id"]]}
        merged = "/datasets/" + measure("A merge", "POST", "/datasets", json=merge)["id"]
        timed(http, "Opening it for the first time", "GET", f"{merged}/overview")
        timed(http, "Deleting it", "DELETE", merged)
        measure("An upload", "POST", "/datasets/upload?name=uploaded", content=archive)
        evaluation = {"run_id": run["id"], "model": "silent"}
        measure("Planning an evaluation", "POST", "/evals", json=evaluation)
        measure("An export", "GET", f"/runs/{run['id']}/export")


if __name__ == "__main__":
    main(*sys.argv[1:])
