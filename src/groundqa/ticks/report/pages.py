"""A self-contained report.html for each question of a tick log."""

import errno
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from groundqa.errors import InputError
from groundqa.files.durable import write_text
from groundqa.reports.rendering import render
from groundqa.ticks.discovery import log_folder
from groundqa.ticks.reader import QuestionLog, read_questions
from groundqa.ticks.replay.comparison import ReplayedQuestion
from groundqa.ticks.report.data import clip, playback_data
from groundqa.ticks.report.overhead import COST_COLORS, LIDAR_COLOR
from groundqa.ticks.report.verdicts import Reference, TickVerdict, verdict_of

REPORT_FILE = "report.html"
# Not index.html: a folder of logs may well hold one of the user's own.
INDEX_FILE = "tick-reports.html"
_TEMPLATES = "groundqa.ticks.report"


@dataclass(frozen=True)
class QuestionReport:
    path: Path
    session: str
    name: str
    question: str
    tick_count: int
    answer: str | None
    other_submission: str | None  # how that answer differs from the ticks' last
    verdict: TickVerdict | None
    marked_ticks: dict[str, int]  # by kind of mark
    notes: list[str]
    replay: dict[str, Any] | None = None  # its model, its counts of ticks and its last answer


def write_reports(
    logs: Path | Sequence[Path], query: str | None = None, truth: Reference | None = None
) -> Iterator[QuestionReport]:
    """Write the report of each question under `logs` that matches `query`, yielding as it goes."""
    for question in read_questions(logs, query):
        report, page = render_report(question, verdict_of(question, truth))
        _write_page(report.path, page)
        yield report


def write_index(path: Path, reports: Sequence[QuestionReport]) -> Path:
    """A page in the log's folder that lists its reports, with relative links."""
    root = log_folder(path)
    # As bytes, because a folder's name need not be valid Unicode.
    rows = [(report, quote(bytes(report.path.relative_to(root)))) for report in reports]
    _write_page(root / INDEX_FILE, render_index(rows))
    return root / INDEX_FILE


def render_index(rows: Sequence[tuple[QuestionReport, str]]) -> str:
    """A page that lists reports, each with its relative link."""
    judged = any(report.verdict for report, _ in rows)
    replay = next((report.replay for report, _ in rows), None)
    return render("ticks_index.html", _TEMPLATES, rows=rows, judged=judged, replay=replay)


def _write_page(path: Path, page: str) -> None:
    try:
        write_text(path, page)
    except OSError as error:
        # Usually a log that a container wrote as root.
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        raise InputError(
            f"cannot write {path}: {error.strerror}; change the log's owner, or report on a copy"
        ) from None


def summarise(question: QuestionLog, verdict: TickVerdict | None) -> QuestionReport:
    """What the records alone say: no image or cloud is opened."""
    answer = question.final_answer
    kinds = (kind for marks in question.marks for kind in {mark.kind for mark in marks})
    others = (mark.text for marks in question.marks for mark in marks if mark.kind == "submitted")
    return QuestionReport(
        path=question.report_folder / REPORT_FILE,
        session=question.session.folder.name,
        name=question.name,
        question=clip(question.text, 1000),
        tick_count=len(question.ticks),
        answer=clip(answer.summary, 100) if answer else None,
        other_submission=next(map(clip, others), None),
        verdict=verdict,
        marked_ticks=dict(Counter(kinds)),
        notes=[*question.session.notes, *question.notes],
    )


def render_report(
    question: QuestionLog, verdict: TickVerdict | None, replayed: ReplayedQuestion | None = None
) -> tuple[QuestionReport, str]:
    """The summary, with notes on damaged images and clouds added, and the page."""
    report = summarise(question, verdict)
    if replayed:
        answer = replayed.last_answer(question.type)
        last = {"model": replayed.model, "answer": answer and clip(answer.summary, 100)}
        report = replace(report, replay=replayed.counts | last)
    data = playback_data(question, replayed, report.notes) | {
        "true_box": verdict and verdict.true_box
    }
    times_s = [tick.time_s for tick in question.ticks if tick.time_s is not None]
    settings = json.dumps(question.session.description, indent=2, ensure_ascii=False)
    page = render(
        "ticks.html",
        _TEMPLATES,
        report=report,
        question=question,
        duration_s=max(times_s) - min(times_s) if times_s else None,
        replay_ms=replayed.latencies_ms if replayed else [],
        settings=clip(settings, 100_000),
        data=data,
        lidar_color=LIDAR_COLOR,
        cost_colors=COST_COLORS,
    )
    return report, page
