"""One evaluation as a page: its skill, where the model fails, and each failure."""

import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from groundqa import steps
from groundqa.errors import FrameError
from groundqa.files.durable import write_bytes, write_text
from groundqa.files.images import data_url, decode_image, encode_jpeg
from groundqa.reports.plots import distance_plot
from groundqa.reports.rendering import render
from groundqa.scoring import figures, store
from groundqa.scoring.advice import warnings_of
from groundqa.scoring.asking import read_image
from groundqa.scoring.findings.estimates import distance_estimate
from groundqa.scoring.outcomes import OUTCOMES, Result, read_results
from groundqa.scoring.summary import Summary, score_evaluation
from groundqa.scoring.targets import read_target

MAX_FAILURES = 500
MAX_FAILURES_IF_INCOMPLETE = 100  # each needs its image decoded, and Cancel waits for that
MAX_TABLES_PER_FAMILY = 8
MAX_OUTLINES = 50
THUMBNAIL_PIXELS = 120_000
THUMBNAIL_THREADS = 4


@dataclass
class _Confusion:
    choices: tuple[str, ...]
    counts: Counter[tuple[object, object]] = field(default_factory=Counter)  # (label, reply)


def write_report(path: Path, summary: Summary | None = None) -> Path:
    """Write report.html, scoring the stored replies afresh unless given their `summary`."""
    summary = summary or score_evaluation(path)
    shown = _sample_failures(summary)
    confusions: dict[str, dict[frozenset[str], _Confusion]] = defaultdict(dict)
    failures_by_image: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    seen: Counter[bool] = Counter()
    estimates = []
    for result in steps.counted("Writing the report", read_results(path), summary.total):
        if estimate := distance_estimate(result):
            estimates.append(estimate)
        tables, choices = confusions[result.family], frozenset(result.choices)
        if choices and (choices in tables or len(tables) < MAX_TABLES_PER_FAMILY):
            table = tables.setdefault(choices, _Confusion(result.choices))
            table.counts[result.answer.value, result.parsed] += 1
        if result.outcome != "correct":
            is_missing = result.outcome == "missing"
            if (is_missing, seen[is_missing]) in shown:
                # A point case has a picture to itself, since its target is drawn on it.
                picture = result.mask_sha256 and result.id, *result.hashed_images
                failures_by_image[picture].append(result)
            seen[is_missing] += 1
    images = {image for [first, *_] in failures_by_image.values() for image in first.hashed_images}
    with ThreadPoolExecutor(THUMBNAIL_THREADS) as pool:
        made = pool.map(lambda image: _thumbnail(path, summary.dataset.path, *image), images)
        thumbnails = dict(zip(images, made, strict=True))
    page = render(
        "evaluation.html",
        summary=summary,
        figures=figures,
        distances=distance_plot(estimates, summary.findings),
        warnings=warnings_of(summary),
        failed_outcomes=OUTCOMES[1:],
        confusions=[
            (name, table) for name in sorted(confusions) for table in confusions[name].values()
        ],
        shown_count=len(shown),
        frames=(
            (
                [(name, thumbnails[name, sha256]) for name, sha256 in failures[0].hashed_images],
                _target_outline(path, failures[0]),
                failures,
            )
            for failures in failures_by_image.values()
        ),
    )
    write_text(path / store.REPORT, page)
    return path / store.REPORT


def _sample_failures(summary: Summary) -> set[tuple[bool, int]]:
    """The failures to show: whether each is a missing case, and its number among its kind.

    Missing cases only fill the room that is left, or after a cancel they would hide every reply.
    """
    room = MAX_FAILURES_IF_INCOMPLETE if summary.incomplete else MAX_FAILURES
    asked = summary.total - summary.correct - summary.missing
    shown: set[tuple[bool, int]] = set()
    for is_missing, count in ((False, asked), (True, summary.missing)):
        numbers = random.Random(0).sample(range(count), min(count, room - len(shown)))
        shown.update((is_missing, number) for number in numbers)
    return shown


def _target_outline(folder: Path, result: Result) -> str | None:
    """A point case's mask as SVG path data, in the image's pixels."""
    if not result.mask_sha256:
        return None
    mask = read_target(store.mask_path(folder, result.mask_sha256)).mask()
    contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    scale = np.divide(result.size_wh, mask.shape[::-1])
    largest = sorted(contours, key=cv2.contourArea, reverse=True)[:MAX_OUTLINES]
    rings = ((cv2.approxPolyDP(contour, 1, closed=True)[:, 0] + 0.5) * scale for contour in largest)
    return "".join("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in ring) + "Z" for ring in rings)


def _thumbnail(folder: Path, dataset: Path, name: str, sha256: str) -> str | None:
    """Kept in the evaluation, so that the page can be made again once the dataset is gone."""
    kept = folder / "thumbnails" / f"{sha256[:32]}.jpg"
    if kept.is_file():
        return data_url(kept.read_bytes())
    try:
        image = decode_image(read_image(dataset, name, sha256) or b"")
    except (FrameError, OSError):
        return None
    height, width = image.shape[:2]
    scale = min(1.0, (THUMBNAIL_PIXELS / (height * width)) ** 0.5)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    way = cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA  # the first is several times quicker
    small = np.asarray(cv2.resize(image, size, interpolation=way), np.uint8)
    write_bytes(kept, encoded := encode_jpeg(small, quality=70))
    return data_url(encoded)
