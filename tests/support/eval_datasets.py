"""Small datasets written directly, for evaluating and exporting."""

import json

import cv2
import numpy as np

from groundqa.dataset.cases import load_cases
from groundqa.dataset.reviews import Review, add_reviews
from groundqa.files.images import encode_jpeg

QUESTIONS = {
    "presence": ("Is there a chair in the image?", ["yes", "no"]),
    "direction": ("Where is the chair in the image?", ["left", "center", "right"]),
    "count": ("How many chairs are visible?", ["0", "1-2", "3-4", "5-7", "8+"]),
}


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def frame_jpeg(frame):
    return encode_jpeg(np.random.default_rng(frame).integers(0, 256, (24, 32, 3), np.uint8))


def write_dataset(root, frames=4, questions=QUESTIONS):
    """Every question about every frame. Frame N's labels are choice N, counted round."""
    (root / "assets").mkdir(parents=True, exist_ok=True)
    cases, labels = [], []
    for frame in range(frames):
        image = f"assets/frame-{frame:06d}.jpg"
        (root / image).write_bytes(frame_jpeg(frame))
        for name, (question, choices) in questions.items():
            case_id = f"go2-{frame}-{name}"
            cases.append({"id": case_id, "image": image, "question": question, "choices": choices})
            labels.append({"id": case_id, "answer": choices[frame % len(choices)]})
    write_rows(root / "cases.jsonl", cases)
    write_rows(root / "labels.jsonl", labels)
    return root


def write_split(root, name, case_ids):
    (root / "splits").mkdir(exist_ok=True)
    (root / "splits" / f"{name}.txt").write_text("\n".join(case_ids) + "\n")


def add_measured_cases(root):
    """Add a number, a point and a two-image case to a dataset of two frames or more."""
    first, second = (f"assets/frame-{frame:06d}.jpg" for frame in range(2))
    mask = np.zeros((24, 32), np.uint8)
    mask[4:12, 8:16] = 255
    (root / "masks").mkdir(exist_ok=True)
    (root / "masks/point.png").write_bytes(cv2.imencode(".png", mask)[1].tobytes())
    number = {"answer_type": "number", "unit": "m"}
    cases = [
        {"id": "number", "image": first, "question": "How far is the chair?", **number},
        {"id": "point", "image": first, "question": "Point to the chair.", "answer_type": "point"},
        {
            "id": "pair",
            "image": second,
            "images": [first, second],
            "question": "How far?",
            **number,
        },
    ]
    labels = [
        {"id": "number", "answer": 2.5},
        {"id": "point", "answer": [12, 8], "mask": "masks/point.png"},
        {"id": "pair", "answer": 0.8},
    ]
    for name, rows in (("cases.jsonl", cases), ("labels.jsonl", labels)):
        write_rows(root / name, read_rows(root / name) + rows)
    return root


def review(root, case_id, verdict, correction=None, reviewer="ada", **fields):
    case = next(case for case in load_cases(root, generated=True) if case.id == case_id)
    fields |= dict(zip(("id", "question", "choices", "label"), case.subject, strict=True))
    fields |= {"verdict": verdict, "correction": correction, "reviewer": reviewer}
    add_reviews(root, [Review(**fields, reviewed_at="2026-01-01T00:00:00Z")])


def write_targets(root, count, half_side, size_wh):
    """Point cases, each with one box to hit. Gives their centres, in fractions of the image."""
    root.mkdir(parents=True)
    centres = np.random.default_rng(0).uniform(0.2, 0.8, (count, 2))
    cases, labels = [], []
    for n, centre in enumerate(centres):
        picture = np.zeros(size_wh[::-1], np.uint8)
        (left, top), (right, bottom) = (
            np.add.outer([-half_side, half_side], centre) * size_wh
        ).astype(int)
        picture[top:bottom, left:right] = 255
        cv2.imwrite(str(root / f"{n}.png"), picture)
        cases.append(
            {"id": str(n), "image": f"{n}.png", "question": "Point.", "answer_type": "point"}
        )
        labels.append({"id": str(n), "answer": (centre * size_wh).tolist(), "mask": f"{n}.png"})
    write_rows(root / "cases.jsonl", cases)
    write_rows(root / "labels.jsonl", labels)
    return centres
