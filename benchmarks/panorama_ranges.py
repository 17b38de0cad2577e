"""Ranges in the views of ray-cast 1920x640 panoramas, against the truth.

    python -m benchmarks.panorama_ranges [--overlays FOLDER]

A robot turns and drives among 16 boxes, and logs a dense scan or one as sparse as a Livox's. Each
box is measured, with its true mask, in every view that shows it whole.
"""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np

from groundqa.files.images import write_picture
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.overlay import draw_overlay
from groundqa.sources.registry import open_source
from tests.support.panoramas import RING, Surroundings, as_tick_log, mask_of
from tests.support.rooms import Room
from tests.support.walks import GATES

TICKS = 5


def measure(source, shot, frames):
    """Each whole box's error as a share of its range, or NaN where it has too few points."""
    for frame in map(source.load, frames):
        finder = RangeFinder(frame.cloud, frame.camera, GATES)
        for number in range(1, len(RING) + 1):
            mask = mask_of(frame.image_rgb, number)
            if mask.sum() > 500 and not mask[:, [0, -1]].any():
                found = finder.measure(mask)
                yield abs(found.range_m / shot.true_range_m(number) - 1) if found else math.nan


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--overlays", type=Path, help="write the middle panorama's views here")
    overlays = parser.parse_args().overlays
    rooms = [
        Room(RING, 0.8, 0, yaw_deg=11 * (at - 2), position_xy=(0.2 * (at - 2), 0))
        for at in range(TICKS)
    ]
    for title, is_sparse, ticks in (
        ("dense scan", False, TICKS),
        ("sparse scans, joined", True, TICKS),
        ("one sparse scan", True, 1),
    ):
        chosen = list(enumerate(rooms))[(TICKS - ticks) // 2 :][:ticks]
        shots = [Surroundings(room, 1920, at if is_sparse else None) for at, room in chosen]
        with tempfile.TemporaryDirectory() as scratch:
            source = open_source(as_tick_log(Path(scratch), shots)[0])
            frames = range(8 * (ticks // 2), 8 * (ticks // 2 + 1))
            errors = np.array([*measure(source, shots[ticks // 2], frames)])
            print(
                f"{title}: {np.isfinite(errors).sum()} of {len(errors)} measured, median error "
                f"{np.nanmedian(errors):.2%}, largest {np.nanmax(errors):.2%}; "
                f"{len(source.load(frames[0]).cloud.points_xyz):,} points; {source.warnings}"
            )
            for index in frames if overlays else ():
                write_picture(overlays / f"{title} {index}.jpg", draw_overlay(source.load(index)))


if __name__ == "__main__":
    main()
