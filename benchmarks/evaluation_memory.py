"""Peak memory of `groundqa eval` at 1,000 and 10,000 frames, and the size of its report.

    python -m benchmarks.evaluation_memory [model | predictions]

Each frame has three questions and a 1280x720 image, and most answers are wrong.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from skimage.data import astronaut

from groundqa.files.images import encode_jpeg
from tests.support.chat_server import ChatServer
from tests.support.eval_datasets import read_rows, write_dataset, write_rows

MAX_RATIO = 1.3

# The kernel's own figure for a child counts the parent that it was forked from, so ask the child.
MEASURED = """
import atexit, sys
from groundqa_cli.main import main
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
main()
"""


def measure(kind, frames, root):
    dataset = write_dataset(root / "dataset", frames)
    photo = root / "photo.jpg"
    photo.write_bytes(encode_jpeg(cv2.resize(astronaut(), (1280, 720)), quality=75))
    for image in list(dataset.glob("assets/*")):
        image.unlink()
        image.hardlink_to(photo)
    answers = [row | {"answer": "A"} for row in read_rows(dataset / "labels.jsonl")]
    predictions = write_rows(root / "predictions.jsonl", answers)
    source = ["--model", "scripted"] if kind == "model" else ["--predictions", predictions]
    with ChatServer(lambda _: server.requests.clear() or "A") as server:
        result = subprocess.run(
            [sys.executable, "-c", MEASURED, "eval", "--dataset", dataset, *source, "--json"],
            env={"GROUNDQA_HOME": str(root), "OPENAI_BASE_URL": server.url},
            capture_output=True,
            text=True,
            check=True,
        )
    scores = json.loads(result.stdout)
    peak_mb = int(result.stderr.partition("VmHWM:")[2].split()[0]) / 1024
    report_mb = Path(scores["report"]).stat().st_size / 2**20
    print(
        f"{kind}, {frames:,} frames, {scores['wrong']:,} of {scores['total']:,} cases wrong: "
        f"peak {peak_mb:.0f} MB, report {report_mb:.1f} MB",
        flush=True,
    )
    return peak_mb


def main():
    for kind in sys.argv[1:] or ["predictions", "model"]:
        peaks_mb = []
        for frames in (1_000, 10_000):
            with TemporaryDirectory() as root:
                peaks_mb.append(measure(kind, frames, Path(root)))
        print(f"{kind}: ratio {(ratio := peaks_mb[1] / peaks_mb[0]):.2f}")
        if ratio > MAX_RATIO:
            sys.exit(f"over the limit of {MAX_RATIO}")


if __name__ == "__main__":
    main()
