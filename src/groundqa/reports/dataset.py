"""A dataset's report: each question over its image, with the evidence drawn."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from groundqa import steps
from groundqa.dataset import layout
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.cases import iter_cases
from groundqa.dataset.edits import cases_by_image
from groundqa.dataset.evidence import frame_of, marks_by_image, number_pictures, read_audit
from groundqa.dataset.object_map import read_map
from groundqa.dataset.provenance import origin_of, sources_of
from groundqa.dataset.records import GroundTruth, read_record
from groundqa.dataset.summary import Guessability, RunRecord
from groundqa.errors import FrameError, InputError
from groundqa.files import durable
from groundqa.files.images import data_url, decode_image, encode_jpeg
from groundqa.files.text import read_lines
from groundqa.questions.registry import rejection_reasons
from groundqa.reports.map_drawing import draw_map
from groundqa.reports.plan_drawing import plan_url
from groundqa.reports.rendering import render

FRAMES_PER_PAGE = 100
_PICTURE_WIDTH_PX, _EARLIER_WIDTH_PX = 960, 640


_Reader = Callable[[], GroundTruth]


@dataclass(frozen=True)
class _Frame:
    title: str
    truth: GroundTruth
    picture: str


def write_report(root: Path, query: str | None = None) -> list[Path]:
    """Write `report.html`, and further pages for a long dataset. `query` filters by question.

    The first page draws the map, if there is one.
    """
    frames, heading = _contents(root)
    recording_map = read_map(root)
    if query:
        frames = [frame for frame in frames if _matching(frame[2](), query).questions]
        if not frames:
            raise InputError(f"no question in {root} holds {query!r}; try other text")
    starts = range(0, max(len(frames), 1), FRAMES_PER_PAGE)
    names = ["report.html", *(f"report-{number}.html" for number in range(2, len(starts) + 1))]
    for name, start in steps.counted("Writing the pages", list(zip(names, starts, strict=True))):
        shown = [
            _Frame(title, _matching(read(), query), picture_url(root / image, _PICTURE_WIDTH_PX))
            for title, image, read in frames[start : start + FRAMES_PER_PAGE]
        ]
        page = render(
            "dataset.html",
            name=root.resolve().name,
            **heading,
            map_drawing=draw_map(recording_map) if recording_map.path and not start else None,
            frames=shown,
            earlier_pictures=_earlier_pictures(root, shown),
            marks_by_image=marks_by_image,
            plan_url=plan_url,
            pages=names,
            this_page=name,
            meanings=rejection_reasons(),
            as_text=lambda step: json.dumps(step, ensure_ascii=False),
        )
        durable.write_text(root / name, page)
    return [root / name for name in names]


def _contents(root: Path) -> tuple[list[tuple[str, str, _Reader]], dict[str, Any]]:
    """Each frame's title, image and reader, and what the top of a page shows."""
    run = None
    if origin_of(root) == "generated":
        if not (root / layout.RUN_RECORD).exists():
            raise InputError(f"{root} has no {layout.RUN_RECORD}; finish `groundqa generate` first")
        run = read_record(RunRecord, root / layout.RUN_RECORD)
    by_image, tally = cases_by_image(iter_cases(root, generated=True)), AnswerTally()
    for case in chain.from_iterable(by_image.values()):
        tally.add(Prompt(case.family, case.question, case.choices), case.answer.value)

    def read(number: int, image: str) -> GroundTruth:
        return frame_of(root, number, image, by_image[image], read_audit(root, image)[0])

    def title(number: int, image: str) -> str:
        is_own = run and image == layout.image_path(number)
        return f"Frame {number}" if is_own else image.removeprefix("assets/")

    frames: list[tuple[str, str, _Reader]] = [
        (title(number, image), image, partial(read, number, image))
        for number, image in number_pictures(root, by_image).items()
    ]
    truths = (frame() for *_, frame in steps.counted("Reading the evidence", frames))
    rejections = Counter(one.reason for truth in truths for one in truth.questions if one.reason)
    ids = {case.id for cases in by_image.values() for case in cases}
    split = layout.split_path(root, "balanced")
    balanced = ids.intersection(id for _, id in read_lines(split)) if split.exists() else ()
    families = sorted({prompt.family for prompt in tally.answers})
    summary = {
        "frame_count": len(frames),
        "accepted_question_count": len(ids),
        "rejected_question_count": rejections.total(),
        "rejections": dict(rejections.most_common()),
        "families": {family: Guessability.of(tally, family) for family in families},
        "full": Guessability.of(tally),
        "balanced": {"case_count": len(balanced)},
        "why_no_questions": run.summary.why_no_questions if run and not ids else None,
        "failed_frames": run.summary.failed_frames if run else {},
    }
    return frames, {"run": run, "sources": sources_of(root), "summary": summary}


def _earlier_pictures(root: Path, frames: list[_Frame]) -> dict[str, tuple[int, str]]:
    """By path, the number and content of each picture that a case shows before its own."""
    paths = (path for f in frames for one in f.truth.questions for path in one.images[:-1])
    return {
        path: (number, picture_url(root / path, _EARLIER_WIDTH_PX))
        for number, path in enumerate(dict.fromkeys(paths))
    }


def _matching(truth: GroundTruth, query: str | None) -> GroundTruth:
    wanted = (query or "").casefold()
    truth.questions = [one for one in truth.questions if wanted in one.question.casefold()]
    return truth


def picture_url(path: Path, width_px: int) -> str:
    try:
        image = decode_image(path.read_bytes())
    except (FileNotFoundError, FrameError):
        raise InputError(f"{path} is missing or damaged; run `groundqa validate`") from None
    scale = min(width_px / image.shape[1], 1)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return data_url(encode_jpeg(np.asarray(small, np.uint8), quality=80))
