"""Merging, opening, evaluating, exporting and reviewing large datasets.

    python -m benchmarks.large_datasets [SCALE ...]

At scale 1, 380,000 cases are merged, opened and planned: five on each picture of 160 by 120 pixels
of smooth noise. 20,000 are scored and exported: ten on each picture of 640 by 480, of which one is
a point with a mask of its own. The default is 0.1. Times are this process's processor time.
"""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pytest

from groundqa.dataset import reviews
from groundqa.dataset.cases import Case, Choice, Number, Point, iter_cases, write_cases
from groundqa.dataset.exports.export import FORMATS, export_dataset
from groundqa.dataset.exports.selection import Selection
from groundqa.dataset.merge import merge_datasets
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.files.durable import write_jsonl
from groundqa.files.images import encode_jpeg
from groundqa.scoring.comparison import compare_evaluations
from groundqa.scoring.planning import plan_evaluation
from groundqa.scoring.store import Setup
from groundqa_api.questions.indexing import build_index
from tests.support.api import LocalApi

MERGED_FRAMES, SCORED_FRAMES, SHARED_PICTURES = 76_000, 2_000, 100
NAMES = ("chair", "table", "sofa", "lamp", "bed")
SIDES = ("left", "center", "right")


def timed(call, *arguments, **options):
    started = time.process_time()
    result = call(*arguments, **options)
    return time.process_time() - started, result


def write_picture(root, frame, seed, size_wh):
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    picture = cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC)
    (root / (path := f"assets/frame-{frame:06d}.jpg")).write_bytes(encode_jpeg(picture, 80))
    return path


def case(root, frame, picture, family, name, question, answer):
    about = {"objects": (name,), "recording": root.name, "frame_index": frame, "range_m": 2.5}
    return Case(f"frame-{frame:06d}-{name}-{family}", (picture,), question, answer, family, **about)


def presence_cases(root, frame, picture, rng):
    for name, is_absent in zip(NAMES, rng.integers(2, size=5), strict=True):
        answer = Choice(("yes", "no")[is_absent], ("yes", "no"))
        yield case(root, frame, picture, "presence", name, f"Is there a {name}?", answer)


def write_source(root, seeds):
    (root / "assets").mkdir(parents=True)
    rng = np.random.default_rng(0)
    pictures = (write_picture(root, frame, seed, (160, 120)) for frame, seed in enumerate(seeds))
    write_cases(
        root, (c for n, at in enumerate(pictures) for c in presence_cases(root, n, at, rng))
    )
    return root


def write_scored(root, frames):
    """A dataset, with `predictions.jsonl` from a model that is right two times in three."""
    for folder in ("assets", "masks"):
        (root / folder).mkdir(parents=True)
    rng, cases = np.random.default_rng(0), []
    for frame in range(frames):
        picture, name = write_picture(root, frame, frame, (640, 480)), NAMES[frame % 5]
        x, y, radius = rng.integers((60, 60, 20), (580, 420, 120)).tolist()
        mask = cv2.circle(np.zeros((480, 640), np.uint8), (x, y), radius, 255, -1)
        cv2.imwrite(str(root / (path := f"masks/{frame}.png")), mask)
        asked = [("point_to_object", name, f"Point to the {name}.", Point((x, y), path))]
        for name in NAMES[:2]:
            side, metres = Choice(rng.choice(SIDES).item(), SIDES), round(rng.uniform(0.5, 8), 2)
            asked += [("horizontal_direction", name, f"Where is the {name}?", side)]
            asked += [("object_distance", name, f"How far is the {name}?", Number(metres))]
        cases += presence_cases(root, frame, picture, rng)
        cases += (case(root, frame, picture, *one) for one in asked)
    write_cases(root, cases)
    # Fifty cases on, the same question is asked of another picture.
    sources = (cases[(n + 50 * (n % 3 == 0)) % len(cases)] for n in range(len(cases)))
    replies = (str(one.answer.value) + " m" * isinstance(one.answer, Number) for one in sources)
    rows = ({"id": one.id, "answer": reply} for one, reply in zip(cases, replies, strict=True))
    write_jsonl(root / "predictions.jsonl", rows)
    return root


def write_reviews(root, count):
    (root / reviews.REVIEWS).parent.mkdir(exist_ok=True)
    with (root / reviews.REVIEWS).open("w") as file:
        for case, _ in zip(iter_cases(root, generated=True), range(count), strict=False):
            row = dict(zip(("id", "question", "choices", "label"), case.subject, strict=True))
            row |= {"verdict": "right", "reviewer": "bo", "reviewed_at": "2026-01-01T00:00:00Z"}
            file.write(json.dumps(row) + "\n")


def measure_merged(folder, root, frames):
    half = frames // 2
    train = write_source(folder / "train", range(half))
    test = write_source(folder / "test", range(half - SHARED_PICTURES, frames - SHARED_PICTURES))
    seconds, record = timed(merge_datasets, [train], root, [test])
    print(f"{record.case_count:,} cases: merge {seconds:.1f} s ({record.leaked_images} leaks)")
    print(f"  first opening {timed(build_index, root)[0]:.1f} s")
    print(f"  planning {timed(plan_evaluation, folder / 'plan', root, Setup(model='m'))[0]:.1f} s")


def measure_scored(folder, frames):
    root = write_scored(folder / "scored", frames)
    target, path = Target(root, None, False, folder / "evaluation"), root / "predictions.jsonl"
    seconds, scores = timed(evaluate_predictions, target, path, blind=False, points=None)
    print(f"{scores.total:,} cases: predictions {seconds:.1f} s (skill {scores.skill:.3f})")
    other = shutil.copytree(target.output, folder / "other")
    print(f"  compare {timed(compare_evaluations, target.output, other)[0]:.1f} s")
    for name in FORMATS:
        seconds, _ = timed(export_dataset, Selection(root), name, folder / name)
        print(f"  export {name} {seconds:.1f} s")


def measure_reviews(ada, root, case_count):
    [listed] = ada.get("/datasets", params={"output": root.name}).json()["items"]
    path = f"/datasets/{listed['id']}"
    while ada.get(f"{path}/overview").json()["frames_pending"]:
        pass
    cases = ada.get(f"{path}/reviews/sample").json()["items"]
    for count in (1_000, case_count):
        write_reviews(root, count)
        reading_s = timed(ada.get, f"{path}/overview")[0]
        verdicts = [{"id": case["id"], "verdict": "right"} for case in cases]
        verdict_s = [timed(ada.post, f"{path}/reviews", json=one)[0] for one in verdicts]
        print(
            f"{count:,} reviews: a verdict {1000 * statistics.median(verdict_s):.0f} ms, "
            f"the estimate {1000 * timed(ada.get, f'{path}/reviews')[0]:.0f} ms, "
            f"reading the file once {reading_s:.1f} s"
        )


def main():
    cv2.setNumThreads(1)
    with TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        ada = LocalApi(patch, home=Path(home)).sign_in("ada")
        for scale in map(float, sys.argv[1:] or [0.1]):
            folder, frames = Path(home, str(scale)), round(scale * MERGED_FRAMES)
            root = Path(home, f"users/ada/datasets/{frames}")
            measure_merged(folder, root, frames)
            measure_scored(folder, round(scale * SCORED_FRAMES))
            if scale <= 0.1:  # every frame must be indexed first, which takes minutes at scale 1
                measure_reviews(ada, root, 5 * frames)


if __name__ == "__main__":
    main()
