"""How often `clear_path` is answered on `flat` with and without the map, and how well.

    python -m benchmarks.seen_space DATA_FOLDER [--keep FOLDER]

It calls no model. The truth is all of the walk's depth images in one cloud, which is read here
anew, so that a fault in the source or in the floor would show.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.label_accuracy import Benchmark, answered
from benchmarks.object_map import FLAT_SECOND_HALF
from groundqa.questions.measuring.floor_view import OBSTACLE_M
from groundqa.spec import Robot

FOCAL_PX, CENTRE_PX, UNITS_PER_M = 256, 255.5, 5000
STRIDE_PX = 3
HITS = 10  # so that stray points are no obstacle


def true_paths_m(folder, robot):
    """For each frame, how far the first obstacle is in a world whose z is up."""
    poses = np.loadtxt(folder / "groundtruth.txt")
    turns, positions = Rotation.from_quat(poses[:, 4:]).as_matrix(), poses[:, 1:4]
    files = np.loadtxt(folder / "depth.txt", str, usecols=1)
    clouds = []
    for file, turn, position in zip(files, turns, positions, strict=True):
        depth = cv2.imread(str(folder / file), cv2.IMREAD_UNCHANGED)[::STRIDE_PX, ::STRIDE_PX]
        rows, columns = np.nonzero(depth)
        rays = (STRIDE_PX * np.column_stack([columns, rows]) - CENTRE_PX) / FOCAL_PX
        xyz = np.column_stack([rays, np.ones(len(rays))]) * depth[rows, columns, None] / UNITS_PER_M
        clouds.append(xyz @ turn.T + position)
    xyz = np.vstack(clouds)
    counts, edges_m = np.histogram(xyz[xyz[:, 2] < positions[:, 2].min(), 2], 200)
    heights_m = xyz[:, 2] - edges_m[counts.argmax() :][:2].mean()
    standing_xy = xyz[(heights_m >= OBSTACLE_M) & (heights_m <= robot.height_m), :2]
    for turn, position in zip(turns, positions, strict=True):
        x, y = turn[:2, 2] / np.linalg.norm(turn[:2, 2])
        ahead_m, right_m = ((standing_xy - position[:2]) @ [[x, y], [y, -x]]).T
        hits_m = np.sort(ahead_m[(ahead_m > 0) & (np.abs(right_m) <= robot.width_m / 2)])
        yield hits_m[HITS - 1] if len(hits_m) >= HITS else np.inf


def report(benchmark):
    folder = benchmark.data / "flat"
    truth_m = list(true_paths_m(folder, Robot()))
    halves = {"first": range(FLAT_SECOND_HALF), "second": range(FLAT_SECOND_HALF, len(truth_m))}
    for has_map in (False, True):
        title, started_s = "map" if has_map else "no map", time.process_time()
        plan, _ = benchmark.generate(title, folder, "careful", families=["clear_path"], map=has_map)
        print(f"{title}: {(time.process_time() - started_s) / len(truth_m):.2f} s a frame")
        errors = {at: abs(one.answer / truth_m[at] - 1) for at, one, _ in answered(plan.output)}
        for half, indices in halves.items():
            own = {at: errors[at] for at in indices if at in errors}
            wrong = [at for at, error in own.items() if error > 0.1]
            print(
                f"  {half} half: {len(own)} labels in {len(indices)} frames, the worst off by "
                f"{max(own.values(), default=0):.1%}; off by over 10%: {wrong or 'none'}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--keep", type=Path, help="write the datasets here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(Benchmark(arguments.data, arguments.keep or Path(scratch)))


if __name__ == "__main__":
    main()
