"""Whether a recording that is written as a tick log gives the map that the recording gives.

    python -m benchmarks.tick_log_map DATA_FOLDER [--keep FOLDER]

It runs the real `cpu` profile on `flat`. The log's pictures are lossless, so the models see the
same in both, and what is compared is how poses and points are read.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.label_accuracy import Benchmark
from benchmarks.object_map import recordings
from groundqa.dataset.object_map import read_map
from tests.support.logged_walks import write_as_tick_log


def compare(own_map, logged_map):
    def by_identity(made):
        return {(one.name, one.state, *one.frames): one for one in made.objects}

    own, logged = by_identity(own_map), by_identity(logged_map)
    pairs = [(own[key], logged[key]) for key in own.keys() & logged.keys()]
    print(f"{len(own)} and {len(logged)} objects; {len(pairs)} share a name, a state and frames")
    for key in ("centre_m", "size_m"):
        apart_m = [np.linalg.norm(np.subtract(getattr(a, key), getattr(b, key))) for a, b in pairs]
        print(f"largest difference in {key}: {max(apart_m):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="write the log and the datasets here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(arguments.data, arguments.keep or Path(scratch))
        flat, names = arguments.data / "flat", recordings(arguments.data)["flat"][2]["objects"]
        both = {"flat": flat, "flat-log": write_as_tick_log(flat, benchmark.folder / "logs")}
        plans = [benchmark.generate(*each, "careful", objects=names)[0] for each in both.items()]
        compare(*(read_map(plan.output) for plan in plans))


if __name__ == "__main__":
    main()
