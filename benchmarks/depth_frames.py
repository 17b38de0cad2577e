"""What a depth frame costs, and whether depth in a frame of its own gives the same ranges.

    python -m benchmarks.depth_frames [--labels]

Cost: load a 1280x720 JPEG and its 16-bit PNG, project the points and ground three masks with the
careful gates. The yardstick is bare `cv2.imdecode` of the two files. Both are timed in turn in
processor time on one thread, and medians are compared. The pictures are the first of `homes`,
enlarged, with a millimetre or two of noise on the depth.

Agreement: `homes` is written as an MCAP whose depth camera has a lens of its own and stands 5 cm
aside, turned by a degree. Each true object's range is compared with the folder's. With `--labels`,
so is the range of each case that the real `cpu` models give, in every family.
"""

import os
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.label_accuracy import HOMES, Benchmark, answered
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose, invert
from groundqa.observation.gates import Gates
from groundqa.observation.ranging import RangeFinder
from groundqa.sources.registry import open_source
from groundqa.spec import Grounding
from tests.support import bags
from tests.support.go2_runs import box_masks
from tests.support.requirements import public_data

MAX_AGAINST_BARE, MAX_DIFFERENCE_M = 3.0, 0.02
MIN_SHARE = 0.95  # the second camera cannot see all of a deep object, which moves its median
ROUNDS = 60
GATES = Gates.named("careful", Grounding())
DEPTH_LENS = Lens(640, 480, (470.0, 0, 322, 0, 470.0, 238, 0, 0, 1))
COLOUR_FROM_DEPTH = Pose(0.05, 0.005, 0.002, 0, 0.0087, 0, 1)


def ground(frame, masks):
    finder = RangeFinder(frame.cloud, frame.camera, GATES)
    return [finder.measure(mask) for mask in masks]


def cost(homes, folder):
    depth = cv2.resize(cv2.imread(str(homes / "depth/000000.png"), -1), (1280, 720))
    depth += np.random.default_rng(0).integers(0, 3, depth.shape, np.uint16)
    colour = cv2.resize(cv2.imread(str(homes / "rgb/000000.jpg")), (1280, 720))
    for name, pixels in (("rgb/0.jpg", colour), ("depth/0.png", depth)):
        (folder / name).parent.mkdir(parents=True)
        cv2.imwrite(str(folder / name), pixels)
    (folder / "camera.yaml").write_text("camera_matrix: [910, 0, 640, 0, 910, 360, 0, 0, 1]")
    files = [np.fromfile(path, np.uint8) for path in folder.glob("*/*")]
    source, masks = open_source(folder), box_masks()
    works = (
        lambda: [cv2.imdecode(file, cv2.IMREAD_UNCHANGED) for file in files],
        lambda: ground(source.load(0), masks),
    )
    assert all(works[1]())
    seconds = [], []
    for _ in range(ROUNDS):
        for work, times in zip(works, seconds, strict=True):
            start = time.process_time()
            work()
            times.append(time.process_time() - start)
    bare_ms, whole_ms = (1000 * statistics.median(times) for times in seconds)
    print(f"bare {bare_ms:.1f} ms; whole {whole_ms:.1f} ms, {whole_ms / bare_ms:.2f} x bare")
    return whole_ms / bare_ms


def seen_from_aside(depth_mm, lens):
    """The depth image that the second camera would take."""
    v, u = (grid.ravel() + 0.5 for grid in np.mgrid[: lens.height, : lens.width])
    rays = np.linalg.solve(np.reshape(lens.k, (3, 3)), [u, v, np.ones(len(u))])
    depth_from_colour = invert(COLOUR_FROM_DEPTH.matrix())
    xyz = depth_from_colour[:3, :3] @ (rays * depth_mm.ravel() / 1000) + depth_from_colour[:3, 3:]
    columns, rows = (np.reshape(DEPTH_LENS.k, (3, 3)) @ xyz / xyz[2])[:2].astype(int)
    inside = (
        (columns >= 0) & (columns < DEPTH_LENS.width) & (rows >= 0) & (rows < DEPTH_LENS.height)
    )
    nearest = np.full((DEPTH_LENS.height, DEPTH_LENS.width), np.inf)
    np.minimum.at(nearest, (rows[inside], columns[inside]), xyz[2, inside])
    return np.nan_to_num(nearest * 1000, posinf=0).round().astype(np.uint16)


def unaligned_events(homes):
    lens = open_source(homes).calibration.lens
    yield bags.Event("/tf_static", 1, *bags.tf((1, "camera", "depth", COLOUR_FROM_DEPTH)))
    for ts, path in enumerate(sorted(homes.glob("rgb/*")), 1):
        depth = seen_from_aside(cv2.imread(str(homes / f"depth/{path.stem}.png"), -1), lens)
        yield bags.Event("/color/camera_info", ts, *bags.camera_info(ts, lens))
        yield bags.Event(
            "/color/image/compressed", ts, *bags.compressed_image(ts, path.read_bytes())
        )
        yield bags.Event("/depth/camera_info", ts, *bags.camera_info(ts, DEPTH_LENS, "depth"))
        yield bags.Event("/depth/image_rect_raw", ts, *bags.raw_image(ts, depth, "16UC1", "depth"))


def agreement(homes, bag):
    sources = open_source(homes), open_source(bag)
    differences_m, lost = [], 0
    for index in range(sources[0].frame_count):
        ids = cv2.imread(str(public_data(f"homes.truth/{index:06}.png")), -1)
        masks = [ids == number for number in np.unique(ids) if 0 < number < 255]
        for aligned, aside in zip(
            *(ground(each.load(index), masks) for each in sources), strict=True
        ):
            if aligned and aside:
                differences_m.append(abs(aligned.range_m - aside.range_m))
            lost += bool(aligned and not aside)
    within = sum(each <= MAX_DIFFERENCE_M for each in differences_m)
    print(
        f"{within} of {len(differences_m)} ranges within {MAX_DIFFERENCE_M} m; median "
        f"{statistics.median(differences_m):.4f} m, largest {max(differences_m):.4f} m; {lost} "
        f"measured in the folder only; warnings: {sources[1].warnings}"
    )
    return within / len(differences_m)


def largest_difference_of_cases_m(homes, bag, folder):
    benchmark, spec = Benchmark(homes.parent, folder), {**HOMES, "stride": 1, "families": ["all"]}
    plans = (benchmark.generate(one.name, one, "careful", **spec)[0] for one in (homes, bag))
    aligned, aside = ({q.id: q for _, q, _ in answered(plan.output)} for plan in plans)
    pairs = [(aligned[key], aside[key]) for key in aligned.keys() & aside.keys()]
    differences_m = [abs(a.range_m - b.range_m) for a, b in pairs if a.range_m and b.range_m]
    changed = sum(a.answer != b.answer for a, b in pairs if a.choices)
    print(
        f"{len(pairs)} cases are in both datasets, of {len(aligned)} and {len(aside)}; {changed} "
        f"choices differ; {len(differences_m)} ranges differ by {max(differences_m):.3f} m at most"
    )
    return max(differences_m)


def main():
    cv2.setNumThreads(1)
    with TemporaryDirectory() as folder:
        os.environ.setdefault("GROUNDQA_HOME", folder)
        homes, folder = public_data("homes"), Path(folder)
        ratio = cost(homes, folder / "large")
        bag = bags.write_bag(folder / "bag", unaligned_events(homes))
        share = agreement(homes, bag)
        largest_m = "--labels" in sys.argv and largest_difference_of_cases_m(homes, bag, folder)
    if ratio > MAX_AGAINST_BARE or share < MIN_SHARE or largest_m > MAX_DIFFERENCE_M:
        sys.exit(
            f"over a limit: {MAX_AGAINST_BARE} x bare, or {MAX_DIFFERENCE_M} m for "
            f"{MIN_SHARE:.0%} of true objects and for every case"
        )


if __name__ == "__main__":
    main()
