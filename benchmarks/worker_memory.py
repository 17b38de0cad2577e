"""Peak memory of a worker slot and of the finaliser, at 10,000 frames against 1,000.

    python -m benchmarks.worker_memory

A new worker makes each run, with scripted models. The finaliser then gathers the run's frames once
more in a process of its own. Each figure is the kernel's peak resident size.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from groundqa_common.db.tables import Batch
from tests.support.cluster import Cluster, scene_spec

SIZES = (1_000, 10_000)
MAX_RATIO = 1.3

FINALISER = """
import sys
from groundqa.generation.plan import RunPlan

RunPlan.model_validate_json(sys.argv[1]).finalise({})
print(open("/proc/self/status").read())
"""


def peak_mb(status):
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def measure(cluster, client, frames):
    worker = cluster.add_scripted_worker(slots=2)
    run = client.wait(client.submit(scene_spec(str(frames), frames))["id"])
    assert run["frames"]["done"] == frames, run
    slots = worker.slot_processes()
    slot_mb = max(peak_mb(Path(f"/proc/{slot.pid}/status").read_text()) for slot in slots)
    worker.process.terminate()
    worker.process.wait()
    with cluster.database.read() as session:
        plan = json.dumps(session.get_one(Batch, run["id"]).payload)
    status = subprocess.check_output([sys.executable, "-c", FINALISER, plan], text=True)
    return {"worker": slot_mb, "finaliser": peak_mb(status)}


def main():
    with TemporaryDirectory() as folder, Cluster(Path(folder), frames=max(SIZES)) as cluster:
        client = cluster.add_user("ada")
        small, large = (measure(cluster, client, frames) for frames in SIZES)
    for name in small:
        ratio = large[name] / small[name]
        print(f"{name}: {small[name]:.0f} MB and {large[name]:.0f} MB, ratio {ratio:.2f}")
    sys.exit(any(large[name] > MAX_RATIO * small[name] for name in small))


if __name__ == "__main__":
    main()
