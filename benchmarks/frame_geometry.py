"""What a frame costs besides its models, and whether that grows along a recording.

    python -m benchmarks.frame_geometry

The work is to load and rectify a 1280x720 Go2 frame, project its 20,000 points and ground three
masks with the careful gates. The yardstick is bare `cv2.imdecode` and `cv2.remap` of the same JPEG
with fixed-point maps, OpenCV's quickest. All are timed in turn, and medians are compared.
"""

import os
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.formats.memory2 import Memory2Source
from groundqa.sources.formats.memory2.go2 import LENS
from groundqa.spec import Grounding
from tests.support.go2_runs import box_masks, photo_jpeg, write_go2_run

MAX_AGAINST_BARE = 2.0
MAX_LAST_AGAINST_FIRST = 1.2
ROUNDS = 25
STEPS = range(0, 40, 5)  # frames this far apart share no cloud and no transform

GATES = Gates.named("careful", Grounding())
MASKS = box_masks()
K = np.reshape(LENS.k, (3, 3))
MAPS = cv2.fisheye.initUndistortRectifyMap(
    K, np.array(LENS.d), np.eye(3), K, (LENS.width, LENS.height), cv2.CV_16SC2
)


def bare():
    image = cv2.imdecode(np.frombuffer(photo_jpeg(), np.uint8), cv2.IMREAD_COLOR)
    return cv2.remap(image, *MAPS, cv2.INTER_LINEAR)


def ground(source, index):
    frame = source.load(index)
    finder = RangeFinder(frame.cloud, frame.camera, GATES)
    return [finder.measure(mask).range_m for mask in MASKS]


def median_ms(path, frames):
    """Of the yardstick, the first frames and the last frames."""
    seconds = defaultdict(list)

    def clock(name, work, *arguments):
        start = time.process_time()
        work(*arguments)
        seconds[name].append(time.process_time() - start)

    for _ in range(ROUNDS):
        # Opened anew, so that no timed frame finds its messages in a cache.
        source = Memory2Source(path, Memory2Source.Options())
        ground(source, STEPS.stop)
        for step in STEPS:
            for end, index in (("first", step), ("last", frames - 1 - step)):
                clock("bare", bare)
                clock(end, ground, source, index)
    return [1000 * statistics.median(seconds[name]) for name in ("bare", "first", "last")]


def main():
    is_met = True
    # After freeing a large block, glibc reuses memory for images. Until then both sides pay for
    # fresh pages, which doubles the yardstick and flatters the ratio.
    np.empty(30 << 20, np.uint8)
    print(f"OpenCV threads: {cv2.getNumThreads()}")
    for has_tf in (True, False):
        for frames in (4_000, 40_000):
            with TemporaryDirectory() as folder:
                os.environ["GROUNDQA_HOME"] = folder
                path = Path(folder) / "run.db"
                write_go2_run(path, frames, has_tf=has_tf, whole_frames=STEPS.stop)
                bare_ms, first_ms, last_ms = median_ms(path, frames)
            print(
                f"{frames:,} frames, {'tf' if has_tf else 'odometry and lz4'}: "
                f"bare {bare_ms:.2f} ms; first {first_ms:.2f} ms, {first_ms / bare_ms:.2f} x bare; "
                f"last {last_ms:.2f} ms, {last_ms / first_ms:.2f} x first",
                flush=True,
            )
            is_met &= first_ms / bare_ms <= MAX_AGAINST_BARE
            is_met &= last_ms / first_ms <= MAX_LAST_AGAINST_FIRST
    if not is_met:
        sys.exit(f"over a limit: {MAX_AGAINST_BARE} x bare, {MAX_LAST_AGAINST_FIRST} x first")


if __name__ == "__main__":
    main()
