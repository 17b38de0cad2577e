"""How soon Cancel stops a long run's work, and how soon its finished frames are written out.

    python -m benchmarks.cancel_time [FRAMES]

Scripted models make that many frames, of 19 questions each, before the run is cancelled.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Cluster, scene_spec
from tests.support.waiting import wait_for


def main(frames=10_000):
    total = int(frames) + 2_000
    with TemporaryDirectory() as folder, Cluster(Path(folder), frames=total) as cluster:
        cluster.add_scripted_worker(slots=2)
        client = cluster.add_user("ada")
        run_id = client.submit(scene_spec("long", total))["id"]
        next(run for run in client.follow(run_id) if run["frames"]["done"] >= int(frames))
        cancelled_at = time.time()
        client.cancel(run_id)
        wait_for(lambda: client.run(run_id)["status"] == "cancelled", interval_s=0.1)
        ended_s, run = time.time() - cancelled_at, client.run(run_id)
        last_at = max(image.stat().st_mtime for image in Path(run["output"]).glob("assets/*"))
    assert run["summary"]["frame_count"] == run["frames"]["done"] < total
    print(f"the last frame was made {last_at - cancelled_at:.1f} s after Cancel")
    print(f"{run['frames']['done']:,} frames were written out {ended_s:.1f} s after it")


if __name__ == "__main__":
    main(*sys.argv[1:])
