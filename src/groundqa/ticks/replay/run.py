"""A whole replay in this process."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa import steps
from groundqa.chat.catalog import resolve_model
from groundqa.chat.client import ChatModel
from groundqa.errors import InputError, Outage
from groundqa.files import durable
from groundqa.scoring.asking import OUTAGE_IMAGES, is_endpoints_fault
from groundqa.settings import Settings
from groundqa.ticks.discovery import find_sessions, log_folder
from groundqa.ticks.layout import slugify
from groundqa.ticks.reader import read_questions
from groundqa.ticks.replay.asking import TickAsker, keep_failure
from groundqa.ticks.replay.comparison import ReplayTally, compare
from groundqa.ticks.replay.store import REPLIES, TickRequest, name_for, open_folder
from groundqa.ticks.report.pages import REPORT_FILE, render_index, render_report

_PAGES = "questions"

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Replay:
    """What a replay found. `changed` counts the ticks whose output differs from the logged one."""

    ticks: int
    changed: int
    errored: int
    report: Path
    output: Path
    reused: int  # replies that an earlier call had stored
    first_error: str | None
    logged_median_ms: float | None
    median_ms: float | None


def replay(
    log: PathLike | Sequence[PathLike],
    model: str,
    *,
    output: PathLike | None = None,
    question: str | None = None,
    fresh: bool = False,
) -> Replay:
    """Send each tick's prompts and image to a model, and report where it differs from the log.

    The robot's path stays the logged one. The same call resumes, and asks again the ticks that
    failed; with `fresh` it asks them all. `question` keeps the questions that hold that text.
    """
    given = [log] if isinstance(log, str | os.PathLike) else log
    logs, settings = [log_folder(Path(path).expanduser()) for path in given], Settings.from_env()
    total = sum(len(one.ticks) for one in read_questions(logs, question))
    asker = TickAsker(ChatModel(resolve_model(model, settings)), settings)
    group = name_for(logs[0].name, list(map(str, logs)))
    default = settings.home / "replays" / group / asker.setup.folder_name
    folder = Path(output or default).expanduser().resolve()
    if any(folder.is_relative_to(session) for session in find_sessions(logs)):
        raise InputError(f"{folder} is inside the log, which stays as it is; give another output")
    with _alone_in(folder):
        open_folder(folder, asker.setup)
        if fresh:
            shutil.rmtree(folder / REPLIES, ignore_errors=True)
        requests = (
            TickRequest(folder, one, index)
            for one in read_questions(logs, question)
            for index in range(len(one.ticks))
        )
        reused = _ask_all(asker, steps.counted("Replaying", requests, total))
        tally, report = _write_reports(folder, logs, question, model)
    found = tally.summary()
    del found["missing"]
    return Replay(**found, report=report, output=folder, reused=reused)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    if folder.is_file():
        raise InputError(f"{folder} is a file; give a folder as the output")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is replaying into {folder}; let it finish") from None
    with held:
        yield


def _ask_all(asker: TickAsker, requests: Iterator[TickRequest]) -> int:
    """Return how many had a reply already. A few failures in a row are the endpoint's."""
    reused = new_failures = 0
    for request in requests:
        if (stored := request.stored_reply()) and not stored.error:
            reused += 1
            continue
        try:
            asker.ask(request)
            new_failures = 0
        except Outage as outage:
            new_failures += stored is None  # or ticks that always fail would block every resume
            keep_failure(request, outage)
            if is_endpoints_fault(outage) or new_failures >= OUTAGE_IMAGES:
                raise Outage(
                    f"{outage}; the replies are kept, so run the same command again to go on",
                    retry_after_s=outage.retry_after_s,
                ) from None
    return reused


def _write_reports(
    folder: Path, logs: list[Path], query: str | None, model: str
) -> tuple[ReplayTally, Path]:
    """`report.html` is the player of a lone question, or else a list of the questions' players."""
    shutil.rmtree(folder / _PAGES, ignore_errors=True)
    tally, rows = ReplayTally(), []
    for number, question in enumerate(read_questions(logs, query), 1):
        tally.add(question, replayed := compare(question, folder, model))
        report, page = render_report(question, None, replayed)
        rows.append((report, link := f"{_PAGES}/{number:03d}_{slugify(question.text)}.html"))
        durable.write_text(folder / link, page)
    if len(rows) == 1:
        (folder / link).replace(folder / REPORT_FILE)
        (folder / _PAGES).rmdir()
    else:
        durable.write_text(folder / REPORT_FILE, render_index(rows))
    return tally, folder / REPORT_FILE
