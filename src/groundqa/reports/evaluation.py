"""One evaluation as a page: its scores, where the model is confused, and its failures."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from groundqa.durable import write_bytes, write_text
from groundqa.errors import FrameError
from groundqa.images import data_url, decode_image, encode_jpeg
from groundqa.reports.rendering import render
from groundqa.scoring import figures, store
from groundqa.scoring.asking import read_image
from groundqa.scoring.outcomes import OUTCOMES, Result
from groundqa.scoring.summary import Summary, score_evaluation

MAX_FAILURES = 500
MAX_TABLES_PER_FAMILY = 8
THUMBNAIL_PIXELS = 120_000


@dataclass
class _Confusion:
    choices: list[str]
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)  # (label, reply)


def write_report(path: Path, summary: Summary | None = None) -> Path:
    """Write report.html, scoring the stored replies afresh unless given their `summary`."""
    summary = summary or score_evaluation(path)
    failure_count = summary.total - summary.correct
    shown = set(random.Random(0).sample(range(failure_count), min(failure_count, MAX_FAILURES)))
    confusions: dict[str, dict[frozenset[str], _Confusion]] = defaultdict(dict)
    failures_by_image: dict[str, list[Result]] = defaultdict(list)
    failures_seen = 0
    for result in _results(path):
        tables, choices = confusions[result.family], frozenset(result.choices)
        if choices in tables or len(tables) < MAX_TABLES_PER_FAMILY:
            table = tables.setdefault(choices, _Confusion(result.choices))
            table.counts[result.answer, result.parsed] += 1
        if result.outcome != "correct":
            if failures_seen in shown:
                failures_by_image[result.image].append(result)
            failures_seen += 1
    page = render(
        "evaluation.html",
        summary=summary,
        figures=figures,
        failed_outcomes=OUTCOMES[1:],
        confusions=[
            (name, table) for name in sorted(confusions) for table in confusions[name].values()
        ],
        shown_count=len(shown),
        frames=(
            (_thumbnail(path, summary.dataset.path, failures[0]), failures)
            for failures in failures_by_image.values()
        ),
    )
    write_text(path / store.REPORT, page)
    return path / store.REPORT


def _results(folder: Path) -> Iterator[Result]:
    with (folder / store.RESULTS).open("rb") as file:
        yield from map(Result.model_validate_json, file)


def _thumbnail(folder: Path, dataset: Path, result: Result) -> str | None:
    """Kept in the evaluation, so that the page can be made again once the dataset is gone."""
    kept = folder / "thumbnails" / f"{result.image_sha256[:32]}.jpg"
    if kept.is_file():
        return data_url(kept.read_bytes())
    try:
        image = decode_image(read_image(dataset, result.image, result.image_sha256) or b"")
    except (FrameError, OSError):
        return None
    height, width = image.shape[:2]
    scale = min(1.0, (THUMBNAIL_PIXELS / (height * width)) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    small = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
    write_bytes(kept, encoded := encode_jpeg(small, quality=70))
    return data_url(encoded)
