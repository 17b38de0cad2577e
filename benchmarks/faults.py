"""Seeded faults against real PostgreSQL, Redis, Triton, API, scheduler and workers.

    python -m benchmarks.faults [COUNT [SEED]]

Every run must end, either with the public files of an undisturbed one or with the true reason why
not, and no frame may be rewritten. Each fault takes a few seconds. The faults:

- Kill a slot, a worker, the scheduler, Redis, PostgreSQL, Triton, or the API during an upload.
- Freeze a worker past its lease or Triton, silence an endpoint, or cancel with every worker frozen.
- Remove a dataset's folder or its finished frames, replace a recording, outdate a run's rules, put
  a user over quota, or fill the disk to its reserve.
- Kill, freeze or cancel a slot in the middle of each stage.
- Interrupt a merge, an upload, a deletion or a planning, extend a merge's source, or merge with no
  worker.
- Race uploads of one name, or drop downloads.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.faults import inject_faults


def main(count=200, seed=2):
    with TemporaryDirectory() as folder:
        outcome = inject_faults(Path(folder), int(count), int(seed), on_fault=print)
    kinds = ", ".join(f"{name} {times}" for name, times in sorted(outcome.faults.items()))
    print(f"{outcome.faults.total()} faults (seed {seed}) in {outcome.runs} runs: {kinds}")
    print(f"{outcome.frames_claimed_again} jobs were claimed more than once")
    print(f"{outcome.tasks_interrupted} merges, uploads, deletions and plannings were interrupted")
    print(f"the unluckiest job used {outcome.most_attempts} attempts")
    for what, waits_s in outcome.waits_s.items():
        print(f"longest of {len(waits_s)} waits for {what}: {max(waits_s):.1f} s")
    print("\n".join(outcome.damage) or "nothing lost, doubled, stuck or falsely reported")
    sys.exit(bool(outcome.damage))


if __name__ == "__main__":
    main(*sys.argv[1:])
