"""How often the placement check raises a false alarm, and how often it finds a wrong mount.

    python -m benchmarks.placement

Each trial takes a seeded sample of a public recording's frames, as a shorter recording would give.
Right mounts are tried with 1, 3 and 8 frames. Wrong ones are made by changing the mount of 8, and
count as found if the ranges are withheld or the user is warned. No up direction is given.
"""

import random
from collections import Counter
from dataclasses import replace

from groundqa.geometry.transforms import Pose, invert
from groundqa.sources.registry import open_source
from tests.support.planted import verdict_of
from tests.support.requirements import public_data

RECORDINGS = "labelled/street.db", "labelled/drive.db", "labelled/rooms.db", "homes", "kitchen"
RIGHT_TRIALS, WRONG_TRIALS = 8, 2
MISTAKES = {
    "inverted": invert,
    "body frame": Pose(0, 0, 0, -0.5, 0.5, -0.5, 0.5).matrix().__matmul__,
    "turned 5 degrees": Pose(0, 0, 0, 0, 0.0437, 0, 1).matrix().__matmul__,
    "turned 25 degrees": Pose(0, 0, 0, 0, 0.2217, 0, 1).matrix().__matmul__,
}


def alarms(frames):
    verdict = verdict_of(frames)
    return bool(verdict.cloud_fault), bool(verdict.warnings and not verdict.cloud_fault)


def misplaced(frame, mistake):
    cloud = replace(frame.cloud, camera_from_cloud=mistake(frame.cloud.camera_from_cloud))
    return replace(frame, cloud=cloud, up=None)


def main():
    chance, trials, withheld, warned = random.Random(0), Counter(), Counter(), Counter()

    def count(kind, frames):
        is_withheld, is_warned = alarms(frames)
        trials[kind] += 1
        withheld[kind] += is_withheld
        warned[kind] += is_warned

    for name in RECORDINGS:
        source = open_source(public_data(name))
        frames = [source.load(index) for index in range(source.frame_count)]
        for size in (1, 3, 8) * RIGHT_TRIALS:
            count(f"right, {size} frames", chance.sample(frames, size))
        for kind, mistake in list(MISTAKES.items()) * WRONG_TRIALS:
            if kind != "inverted" or name.startswith("labelled"):  # depth's mount is the identity
                count(kind, [misplaced(frame, mistake) for frame in chance.sample(frames, 8)])
    for kind, total in trials.items():
        print(
            f"{kind}: of {total}, ranges withheld in {withheld[kind]}, a warning in {warned[kind]}"
        )


if __name__ == "__main__":
    main()
