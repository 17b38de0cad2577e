"""Newcomers behind a 10,000-frame backlog, and three busy users, on a real cluster.

python -m benchmarks.fair_share
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.cluster import Cluster
from tests.support.sharing import BACKLOG_FRAMES, Backlog, frames_ahead_of_newcomer, shares_of

WORKERS, SLOTS_EACH = 2, 4
NEWCOMERS = 20
FRAMES_SHARED = 600
MAX_ROUNDS, MAX_DEVIATION = 2, 0.1


def main():
    slots = WORKERS * SLOTS_EACH
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), frames=BACKLOG_FRAMES, delay_s=0.1, instances=2) as cluster,
    ):
        for _ in range(WORKERS):
            cluster.add_worker(SLOTS_EACH)
        first = Backlog(cluster, "first")
        first.wait_for_frames(2 * slots)
        ahead = [frames_ahead_of_newcomer(cluster, f"new{n}", first) for n in range(NEWCOMERS)]
        backlogs = [first, Backlog(cluster, "second"), Backlog(cluster, "third")]
        shares = shares_of(backlogs, FRAMES_SHARED)
    rounds, deviation = max(ahead) / slots, max(abs(share * 3 - 1) for share in shares)
    print(f"{slots} slots; frames that started ahead of each newcomer: {sorted(ahead)}")
    print(f"longest wait: {rounds:.2f} rounds (limit {MAX_ROUNDS})")
    print(f"shares of {FRAMES_SHARED} frames: {', '.join(f'{share:.3f}' for share in shares)}")
    print(f"furthest from a third: {deviation:.1%} (limit {MAX_DEVIATION:.0%})")
    sys.exit(rounds > MAX_ROUNDS or deviation > MAX_DEVIATION)


if __name__ == "__main__":
    main()
