"""Merging, reviewing and exporting a large dataset.

    python -m benchmarks.large_datasets [FRAMES ...]

The pictures are 160 by 120 pixels of smooth noise, with five cases each. Times are this process's
processor time, and the API runs in it.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pytest

from groundqa.dataset import reviews
from groundqa.dataset.cases import iter_cases
from groundqa.dataset.exports.selection import Selection
from groundqa.dataset.merge import merge_datasets
from groundqa.files.images import encode_jpeg
from groundqa_api.datasets.downloads import ZipResponse, exported_files
from groundqa_common.db.tables import Dataset
from tests.support.api import LocalApi
from tests.support.eval_datasets import write_dataset

FRAMES = [int(count) for count in sys.argv[1:]] or [2_000]
REVIEWS = (1_000, 5 * FRAMES[-1])
SHARED_PICTURES = 100
QUESTIONS = {name: (f"Is there a {name} in the image?", ["yes", "no"]) for name in "bcdgk"}


def timed(call, *arguments, **options):
    started = time.process_time()
    result = call(*arguments, **options)
    return time.process_time() - started, result


def write_source(root, seeds):
    write_dataset(root, len(seeds), QUESTIONS)
    for frame, seed in enumerate(seeds):
        coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
        picture = cv2.resize(coarse, (160, 120), interpolation=cv2.INTER_CUBIC)
        (root / f"assets/frame-{frame:06d}.jpg").write_bytes(encode_jpeg(picture, 80))
    return root


def write_reviews(root, count):
    (root / reviews.REVIEWS).parent.mkdir(exist_ok=True)
    with (root / reviews.REVIEWS).open("w") as file:
        for case, _ in zip(iter_cases(root, generated=True), range(count), strict=False):
            row = dict(zip(("id", "question", "choices", "label"), case.subject, strict=True))
            row |= {"verdict": "right", "reviewer": "bo", "reviewed_at": "2026-01-01T00:00:00Z"}
            file.write(json.dumps(row) + "\n")


def main():
    cv2.setNumThreads(1)
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        api = LocalApi(patch, home=Path(folder))
        ada = api.sign_in("ada")
        for frames in FRAMES:
            half = frames // 2
            train = write_source(Path(folder, f"train-{frames}"), range(half))
            first = half - SHARED_PICTURES
            test = write_source(Path(folder, f"test-{frames}"), range(first, first + half))
            root = Path(folder, f"users/ada/datasets/{frames}")
            seconds, record = timed(merge_datasets, [train], root, [test])
            print(f"merge of {frames:,} frames: {seconds:.1f} s, {record.leaked_images} leaks")

        [listed] = ada.get("/datasets", params={"output": root.name}).json()["items"]
        dataset = api.do(lambda session: session.get_one(Dataset, listed["id"]))
        files = exported_files(api.app.state.resources, dataset, "hf", Selection(root))
        print(f"export: first bytes after {timed(ZipResponse, files, 'export')[0]:.1f} s")
        files.close()

        path = f"/datasets/{listed['id']}"
        print(f"first look: {timed(ada.get, f'{path}/overview')[0]:.1f} s")
        while ada.get(f"{path}/overview").json()["frames_pending"]:
            pass
        cases = ada.get(f"{path}/reviews/sample").json()["items"]
        for count in REVIEWS:
            write_reviews(root, count)
            reading_s = timed(ada.get, f"{path}/overview")[0]
            verdicts = [{"id": case["id"], "verdict": "right"} for case in cases]
            verdict_s = [timed(ada.post, f"{path}/reviews", json=one)[0] for one in verdicts]
            print(
                f"{count:,} reviews: a verdict {1000 * statistics.median(verdict_s):.0f} ms, "
                f"the estimate {1000 * timed(ada.get, f'{path}/reviews')[0]:.0f} ms, "
                f"reading the file once {reading_s:.1f} s"
            )


if __name__ == "__main__":
    main()
