"""Processor time for each spatial label about an object, against an earlier commit.

    python -m benchmarks.label_cost [--sets flat,ride] [--stop N] [--against COMMIT] [--sample N]

Each side is a process with one thread, the `cpu` profile in its default precision, its own default
families and no disk cache. The two run at once, so both meet the same load. An earlier commit
that has no map treats each frame alone, so `--sample` may give it every Nth frame only. Twins,
presence and counts are not counted.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.object_map import recordings
from tests.support.requirements import REPOSITORY, public_data

PARTS = ("detector", "namer", "segmenter", "verifier", "rest")


def start(tree, specs):
    folders = [tree / "src", *(tree / "services").iterdir()]
    return subprocess.Popen(
        [sys.executable, "-P", Path(__file__).with_name("label_cost_side.py"), json.dumps(specs)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders)), "OMP_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )


def spec_of(name, stop_index, stride):
    recording, _, fields = recordings(public_data("."))[name]
    spec = {key: value for key, value in fields.items() if key != "families"}
    frames = {"start_index": stride // 2, "stop_index": stop_index, "stride": stride}
    return spec | frames | {"recording": str(public_data(recording))}


def seconds_a_label(title, side):
    made = json.loads(side.stdout.readline())
    parts = ", ".join(f"{part} {made.get(part, 0) / made['frames']:.2f}" for part in PARTS)
    seconds = sum(made.get(part, 0) for part in PARTS)
    print(
        f"  {title}: {made['frames']} frames at {seconds / made['frames']:.2f} s ({parts}), "
        f"{made['labels']} labels at {seconds / made['labels']:.2f} s; once, "
        f"{made['loading']:.0f} s to load and {made.get('names', 0):.0f} s for names"
    )
    return seconds / made["labels"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sets", default="flat,ride")
    parser.add_argument("--stop", type=int, help="the frame to stop before")
    parser.add_argument("--against", default="c14e040")
    parser.add_argument("--sample", type=int, default=1)
    arguments = parser.parse_args()
    names = arguments.sets.split(",")
    with TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", arguments.against], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        earlier, current = (
            start(tree, [spec_of(name, arguments.stop, stride) for name in names])
            for tree, stride in ((Path(folder), arguments.sample), (REPOSITORY, 1))
        )
        for name in names:
            print(name)
            earlier_s = seconds_a_label(arguments.against, earlier)
            print(f"  ratio: {seconds_a_label('this tree', current) / earlier_s:.2f}", flush=True)


if __name__ == "__main__":
    main()
