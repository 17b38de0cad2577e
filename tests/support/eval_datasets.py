"""Small datasets written directly, for evaluating and exporting."""

import json

import numpy as np

from groundqa.images import encode_jpeg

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
