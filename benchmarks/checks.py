"""How often the checks of a recording raise a false alarm, and what they make of planted faults.

    python -m benchmarks.checks [WORD]

Each trial writes a seeded stretch of a public recording again, as a folder or a bag, with one
fault. Its frames are then compared with those of the same stretch without the fault. WORD keeps
the faults whose names hold it.
"""

import random
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from groundqa.geometry.transforms import invert, turn_deg
from groundqa.sources.registry import RecordingOptions, open_source
from tests.support import planted
from tests.support.bags import write_bag
from tests.support.requirements import public_data

MOVING = "kitchen", "flat", "ride"
UNRELATED = "homes", "labelled/street.db"
SAMPLED = *MOVING, *UNRELATED, "labelled/drive.db", "labelled/rooms.db"
STRETCHES, FRAMES, SAMPLES = 2, 8, 6


def as_written(folder, shots, mount=planted.CAMERA_FROM_LIDAR, units_per_m=5000):
    if shots[0].depth_m is not None:
        return planted.write_tum(folder, shots, units_per_m)
    return write_bag(folder, planted.bag_events(shots, "lidar", mount))


def poses(change):
    return lambda folder, shots: as_written(folder, planted.with_poses(shots, change))


def each(change, *values):
    return lambda folder, shots: as_written(folder, [change(shot, *values) for shot in shots])


def mount(change):
    return lambda folder, shots: as_written(folder, shots, change(planted.CAMERA_FROM_LIDAR))


def shaken(pose):
    """As a tracker that is 0.5 degrees and 1 cm off in each frame."""
    noise = np.random.default_rng(int(abs(pose.sum()) * 1e6)).normal(0, 1 / np.sqrt(3), 6)
    error = planted.turned("xyz", *0.5 * noise[:3])
    error[:3, 3] = 0.01 * noise[3:]
    return pose @ error


def clipped(folder, shots):
    far_m = round(np.quantile([shot.depth_m for shot in shots], 0.8), 1)
    return as_written(folder, [shot.clipped(far_m) for shot in shots])


def late_poses(folder, shots):
    later = [*shots[1:], replace(shots[0], pose=None)]
    return as_written(folder, [replace(a, pose=b.pose) for a, b in zip(shots, later, strict=True)])


def has_poses(shot):
    return shot.pose is not None


def has_depth(shot):
    return shot.depth_m is not None


def has_both(shot):
    return has_poses(shot) and has_depth(shot)


def has_scan(shot):
    return shot.scan_xyz is not None


# What each needs of a recording, and how it is written.
FAULTS = [
    ("none", bool, as_written),
    ("none, 3 frames", bool, lambda folder, shots: as_written(folder, shots[:3])),
    ("none, noisy poses", has_poses, poses(shaken)),
    *(("pose convention", has_poses, poses(change)) for change in planted.WRITTEN_AS.values()),
    ("poses of unknown scale", has_poses, poses(planted.scaled(0.6))),
    ("poses a frame late", has_poses, late_poses),
    ("depth unit", has_both, lambda folder, shots: as_written(folder, shots, units_per_m=4000)),
    ("depth unit", has_both, lambda folder, shots: as_written(folder, shots, units_per_m=1000)),
    ("depth along the ray", has_depth, each(planted.Shot.along_rays)),
    ("far clip", has_depth, clipped),
    ("depth not aligned", has_depth, each(planted.Shot.with_narrower_colour, 1.3)),
    ("depth not aligned", has_depth, each(planted.Shot.with_narrower_colour, 1.55)),
    ("mount inverted", has_scan, mount(invert)),
    ("mount turned 5 degrees", has_scan, mount(planted.turned("yx", 5, 0).__matmul__)),
    ("mount turned 25 degrees", has_scan, mount(planted.turned("yx", 25, 0).__matmul__)),
    ("mount turned 25 degrees", has_scan, mount(planted.turned("yx", 0, -25).__matmul__)),
]


def outcome(source, true, fault):
    first, last = source.load(0), source.load(source.frame_count - 2)
    if fault.startswith("none"):
        return "FALSE ALARM" if source.warnings else "no alarm"
    if first.cloud is None or (first.world_from_camera is None and true.pose(0) is not None):
        return "withheld"
    is_right = bool(source.warnings) or fault.startswith("pose")  # which may change no motion
    if not source.conventions.far_clip_m:
        near_m, true_m = (np.quantile(f.cloud.points_xyz[:, 2], 0.1) for f in (first, true.load(0)))
        is_right &= abs(near_m - true_m) < 0.03 * abs(true_m)
    if first.world_from_camera is not None:
        motion = invert(first.world_from_camera) @ last.world_from_camera
        error = invert(motion) @ invert(true.pose(0)) @ true.pose(last.index)
        is_right &= turn_deg(error) < 3 and np.linalg.norm(error[:3, 3]) < 0.1
    if source.warnings:
        return "corrected" if is_right else "CORRECTED WRONGLY"
    return "harmless" if is_right else "MISSED"


def count_false_alarms(chance):
    """On frames taken at random with no poses, as a short recording would give."""
    alarms = []
    for name in SAMPLED:
        source = open_source(public_data(name))
        for size in (1, 3, 8) * SAMPLES:
            indices = chance.sample(range(source.frame_count), size)
            verdict = planted.verdict_of([source.load_without_pose(index) for index in indices])
            alarms.append(bool(verdict.warnings))
            if verdict.warnings:
                print(name, indices, *verdict.warnings)
    print(f"none, 1, 3 or 8 frames at random: of {len(alarms)}, an alarm in {sum(alarms)}")


def main(word=""):
    chance, counts = random.Random(0), defaultdict(Counter)
    for name in (*MOVING, *UNRELATED) * STRETCHES:
        count, stride = open_source(public_data(name)).frame_count, chance.choice((1, 2, 3))
        start = chance.randrange(count - FRAMES * stride)
        shots = planted.public_shots(name, range(start, start + FRAMES * stride, stride))
        with tempfile.TemporaryDirectory() as scratch:
            path = as_written(Path(scratch, "true"), shots)
            true = open_source(path, RecordingOptions(check_placement=False))
            for number, (fault, suits, write) in enumerate(FAULTS):
                if word in fault and suits(shots[0]):
                    source = open_source(write(Path(scratch, str(number)), shots))
                    counts[fault][result := outcome(source, true, fault)] += 1
                    if result.isupper():
                        print(
                            f"{name} from {start} by {stride}, {fault}: {result}", *source.warnings
                        )
    for fault, outcomes in counts.items():
        print(f"{fault}: of {outcomes.total()}, {dict(outcomes)}")
    if word in "none":
        count_false_alarms(random.Random(0))


if __name__ == "__main__":
    main(*sys.argv[1:])
