"""What lmms-eval calls to ask and score a GroundQA case.

Replies are read by GroundQA's own code, of which an export has a copy beside this file.
"""

import base64
import io
import sys
from pathlib import Path
from typing import Any

from PIL import Image

sys.path.append(str(Path(__file__).parent))  # lmms-eval loads this file by its path

from groundqa.scoring.replies.choices import read_choice
from groundqa.scoring.replies.counts import read_count
from groundqa.scoring.replies.points import read_point
from groundqa.scoring.replies.quantities import read_number

TOLERANCES = [step / 20 for step in range(1, 11)]  # 5%, 10%, ... 50%


def doc_to_visual(doc: dict[str, Any]) -> list[Image.Image]:
    return [image.convert("RGB") for image in doc.get("images") or [doc["image"]]]


def doc_to_text(doc: dict[str, Any], lmms_eval_specific_kwargs: object = None) -> str:
    return str(doc["prompt"])


def process_results(doc: dict[str, Any], results: list[str]) -> dict[str, float]:
    score = {"choice": _choice_score, "number": _number_score, "point": _point_score}
    return {"score": float(score[doc["answer_type"]](doc, results[0]))}


def _choice_score(doc: dict[str, Any], reply: str) -> float:
    return bool(read_choice(reply, doc["choices"], doc["question"]) == doc["answer"])


def _number_score(doc: dict[str, Any], reply: str) -> float:
    unit, question = doc["unit"], doc["question"]
    number = read_count(reply, question) if unit == "count" else read_number(reply, unit, question)
    if number is None:
        return 0
    error = abs(number / float(doc["answer"]) - 1)
    return sum(error <= limit + 1e-9 for limit in TOLERANCES) / len(TOLERANCES)


def _point_score(doc: dict[str, Any], reply: str) -> float:
    if not (point := read_point(reply, doc["question"])):
        return 0
    mask = Image.open(io.BytesIO(base64.b64decode(doc["mask_base64"]))).convert("RGB")
    # Under the default, a form that has a scale of its own is read on that scale.
    fractions = point.to_fractions(None if doc["unit"] == "pixels" else doc["unit"], mask.size)
    if not all(0 <= fraction <= 1 for fraction in fractions):
        return 0
    x, y = (
        min(int(f * side + 1e-6), side - 1) for f, side in zip(fractions, mask.size, strict=True)
    )
    return mask.getpixel((x, y)) != (0, 0, 0)
