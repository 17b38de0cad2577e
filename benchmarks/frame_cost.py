"""Processor time for a frame of `homes` and of `street.db`, against an earlier commit.

    python -m benchmarks.frame_cost [--frames N] [--against COMMIT]

Each side is a process with one thread, the `cpu` profile in its default precision, the default
families and no disk cache. They make the same evenly spaced frames in turn, so both meet the same
load. The first release cannot read folders, so it gets the frames of `homes` as a Memory2 file.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from groundqa.files.images import encode_jpeg
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import writer
from groundqa.sources.registry import open_source
from groundqa.sources.streams.messages import Transform
from tests.support.requirements import REPOSITORY, public_data

MAX_RATIO = 0.6
ROLES = ("detector", "segmenter", "namer", "verifier")
HOMES = [
    "bed",
    "chair",
    "sofa",
    "table",
    "desk",
    "night stand",
    "dresser",
    "bookshelf",
    "toilet",
    "sink",
    "lamp",
    "television",
]
SPECS = {
    "homes": {"objects": HOMES},
    "labelled/street.db": {"objects": ["car", "person"], "range_edges_m": [10, 20, 40]},
}


class Side:
    def __init__(self, tree):
        folders = [tree / "src", *(tree / "services").iterdir()]
        self._process = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("frame_cost_side.py")],
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, folders)), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.once = self._reply()

    def make(self, spec, recording, index):
        frame = {"recording": str(recording), "start_index": index, "stop_index": index + 1}
        with TemporaryDirectory() as output:
            line = json.dumps(spec | frame | {"output": output})
            print(line, file=self._process.stdin, flush=True)
            seconds = self._reply()
        self.once["names"] += seconds["names"]
        return seconds

    def _reply(self):
        return Counter(json.loads(self._process.stdout.readline()))


def memory2_rows(source):
    for index in range(source.frame_count):
        frame, ts = source.load(index), 1_700_000_000.0 + index
        fx, fy, cx, cy, width, height = astuple(frame.camera)
        jpeg = encode_jpeg(frame.image_rgb)
        lens = Lens(width, height, (fx, 0, cx, 0, fy, cy, 0, 0, 1))
        for stream, message in {
            "color_image": writer.jpeg_message(ts, "camera", jpeg, width, height),
            "camera_info": writer.camera_info_message(ts, "camera", lens),
            "lidar": writer.cloud_message(ts, "depth", frame.cloud.points_xyz),
            "tf": writer.tf_message([Transform(ts, "depth", "camera", Pose())]),
        }.items():
            yield writer.Row(stream, ts, message)


def compare(name, count, sides, scratch):
    """Print each side's seconds a frame, and return today's over the earlier commit's."""
    recording = packed = public_data(name)
    source = open_source(recording)
    if recording.is_dir():
        writer.write_memory2(packed := scratch / f"{name}.db", memory2_rows(source))
    count = min(count, source.frame_count)
    indices = [(2 * step + 1) * source.frame_count // (2 * count) for step in range(count)]
    totals = {label: Counter() for label in sides}
    for index in indices:
        for (label, side), path in zip(sides.items(), (packed, recording), strict=True):
            totals[label] += side.make(SPECS[name], path, index)
    print(f"{name}, frames {', '.join(map(str, indices))}")
    for label, total in totals.items():
        parts = ", ".join(f"{role} {total[role] / count:.1f}" for role in ROLES)
        frame_s, labels = total["frame"] / count, total["labels"] / count
        print(f"  {label}: {frame_s:.1f} s a frame ({parts}), {labels:.1f} labels")
    earlier, today = (total["frame"] for total in totals.values())
    print(f"  ratio: {today / earlier:.2f}", flush=True)
    return today / earlier


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, default=6, help="of each recording")
    parser.add_argument("--against", default="5f00e1a", help="by default the first release")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.against], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sides = {arguments.against: Side(Path(folder)), "today": Side(REPOSITORY)}
        ratios = [compare(name, arguments.frames, sides, Path(folder)) for name in SPECS]
    for label, side in sides.items():
        once = side.once
        print(f"{label}, once: {once['loading']:.0f} s to load, {once['names']:.0f} s for names")
    sys.exit(int(max(ratios) > MAX_RATIO))


if __name__ == "__main__":
    main()
