"""Seeded faults against real PostgreSQL, Redis, Triton, API, scheduler and workers.

    python -m benchmarks.faults [COUNT [SEED]]

Every run must end with the public files of an undisturbed one, and no frame may be rewritten.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.faults import inject_faults


def main(count=56, seed=2):
    with TemporaryDirectory() as folder:
        outcome = inject_faults(Path(folder), int(count), int(seed))
    kinds = ", ".join(f"{name} {times}" for name, times in sorted(outcome.faults.items()))
    print(f"{outcome.faults.total()} faults (seed {seed}): {kinds}")
    print(f"{outcome.runs} runs, {outcome.frames} frames")
    print(f"{outcome.frames_claimed_again} frames were claimed more than once")
    print(f"the unluckiest frame used {outcome.most_attempts} attempts")
    print("\n".join(outcome.damage) or "nothing lost, doubled or rewritten")
    sys.exit(bool(outcome.damage))


if __name__ == "__main__":
    main(*sys.argv[1:])
