"""Keeping an uploaded log, and drawing each of its reports when it is first asked for."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

from starlette.datastructures import UploadFile

from groundqa.challenge.mapped.building import scene_of_dataset
from groundqa.challenge.scoring import skipped_input
from groundqa.challenge.truth import Truth
from groundqa.errors import blaming
from groundqa.files import durable
from groundqa.ticks.archive import unpack_log
from groundqa.ticks.reader import QuestionLog, read_questions
from groundqa.ticks.replay.comparison import ReplayedQuestion
from groundqa.ticks.report.pages import QuestionReport, render_report, summarise
from groundqa.ticks.report.verdicts import (
    NOT_JUDGED,
    Reference,
    TickVerdict,
    load_reference,
    verdict_of,
)
from groundqa_common import datasets
from groundqa_common.errors import NoRoom, NotFound
from groundqa_common.web.areas import size_on_disk
from groundqa_common.web.dependencies import Resources
from groundqa_eval.tick_logs.schemas import TickLog
from groundqa_eval.tick_logs.shelf import Shelf
from groundqa_eval.tick_logs.transfer import (
    errors_without_folders,
    name_of_several,
    plain_name,
    save,
    without_folders,
)

LOG_FOLDER = "log"
_REPORTS_FOLDER, _MAPS_FOLDER = "reports", "maps"


class LogShelf(Shelf):
    kind = "tick-logs"


def store(shelf: Shelf, name: str, zipped: BinaryIO, gt: UploadFile | None) -> TickLog:
    """Every record is read now, so that a log that is kept is one that opens."""
    with shelf.draft() as draft, shelf.draft() as scratch, errors_without_folders(draft, scratch):
        with blaming("gt"):
            reference, warnings = (
                load_reference(save(gt, scratch / plain_name(gt))) if gt else (None, [])
            )
        log = draft / LOG_FOLDER
        unpack_log(zipped, log, check_room=shelf.room().take)
        reports = _judged(log, reference)
        doubts = _doubts(reference, warnings, reports)
        summary = {
            "name": name or _default_name(reports),
            "warnings": [without_folders(text, scratch) for text in doubts],
            "size_bytes": size_on_disk(log),
            "question_count": len(reports),
            "tick_count": sum(report.tick_count for report in reports),
        }
        return show(shelf, shelf.keep(draft, summary, _details(shelf, draft, reports)))


def judge_by_map(server: Resources, shelf: Shelf, id: str, dataset_id: str) -> TickLog:
    """Replace the log's verdicts. They are kept, so they outlast the dataset."""
    with (
        blaming("dataset_id"),
        datasets.reading(server.database, shelf.user, [dataset_id]) as [root],
    ):
        scene = scene_of_dataset(root)
    with errors_without_folders(folder := shelf.folder(id)):
        reports = _judged(folder / LOG_FOLDER, scene)
    with shelf.locked():
        details = _details(shelf, shelf.folder(id), reports)
        shelf.amend(id, {"warnings": [], "judged_by": root.name}, details)
        shelf.remove(folder / _REPORTS_FOLDER)
    return show(shelf, id)


def _judged(log: Path, reference: Reference | None) -> list[QuestionReport]:
    return [summarise(one, verdict_of(one, reference)) for one in _questions(log, log)]


def _details(shelf: Shelf, folder: Path, reports: list[QuestionReport]) -> dict[str, Any]:
    """Maps go to files of their own, so that the details stay quick to read."""
    questions, room = [], shelf.room()
    for report in reports:
        entry = asdict(report)
        entry["path"] = report.path.relative_to(folder / LOG_FOLDER).as_posix()
        if entry["verdict"] and (svg := entry["verdict"].pop("map_svg")):
            room.take(len(svg))
            entry["map"] = f"{_MAPS_FOLDER}/{_digest(svg)}.svg"
            durable.write_text(folder / entry["map"], svg)
        questions.append(entry)
    return {"questions": questions}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _questions(log: Path, folder: Path, query: str | None = None) -> Iterator[QuestionLog]:
    """A zip may hold no session's folder, and the server's name for the log is not a session's."""
    for question in read_questions(folder, query):
        if question.session.folder == log:
            yield replace(question, session=replace(question.session, folder=Path()))
        else:
            yield question


def _default_name(reports: list[QuestionReport]) -> str:
    sessions = list(dict.fromkeys(report.session for report in reports if report.session))
    return name_of_several(sessions or [report.question[:120] for report in reports])


def _doubts(
    reference: Reference | None, warnings: list[str], reports: list[QuestionReport]
) -> list[str]:
    if not isinstance(reference, Truth):
        return warnings
    doubts = skipped_input(warnings)
    if all(report.verdict is None or report.verdict.label == NOT_JUDGED for report in reports):
        doubts.append("The ground truth judges none of this log's questions; is it for this scene?")
    return doubts


def show(shelf: Shelf, id: str) -> TickLog:
    details = shelf.details(id)
    for number, question in enumerate(details["questions"], 1):
        question |= {"number": number, "report_url": f"/tick-logs/{id}/reports/{number}"}
        if name := question.get("map"):
            question["map_url"] = f"/tick-logs/{id}/maps/{number}?version={Path(name).stem}"
    return TickLog.model_validate(details)


def own_report(shelf: Shelf, id: str, number: int) -> bytes:
    return report(shelf, id, number, shelf.folder(id) / _REPORTS_FOLDER, lambda _: None)


def report(
    shelf: Shelf,
    id: str,
    number: int,
    kept_in: Path | None,
    replay_of: Callable[[QuestionLog], ReplayedQuestion | None],
) -> bytes:
    """A question's page, which is drawn only once if it has a folder to be kept in."""
    entry, folder = _entry(shelf, id, number), shelf.folder(id)
    drawn = kept_in and kept_in / f"{number}-{_digest(entry)}.html"
    with suppress(FileNotFoundError):
        if drawn:
            return drawn.read_bytes()
    svg = map_of(shelf, id, number) if "map" in entry else None
    verdict = TickVerdict(**entry["verdict"], map_svg=svg) if entry["verdict"] else None
    question = stored_question(folder, entry["path"], entry["name"])
    page = render_report(question, verdict, replay_of(question))[1].encode(
        errors="backslashreplace"
    )
    # Renamed into place, so that a log deleted meanwhile is not brought back as an empty folder.
    with shelf.draft() as draft, suppress(FileNotFoundError, NoRoom):
        if drawn:
            shelf.room().take(len(page))
            durable.write_bytes(draft / drawn.name, page)
            drawn.parent.mkdir(exist_ok=True)
            (draft / drawn.name).replace(drawn)
    return page


def map_of(shelf: Shelf, id: str, number: int) -> str:
    if not (name := _entry(shelf, id, number).get("map")):
        raise NotFound("this question was not judged on a map")
    return str((shelf.folder(id) / name).read_text("utf-8"))


def _entry(shelf: Shelf, id: str, number: int) -> dict[str, Any]:
    questions = shelf.details(id)["questions"]
    if not 1 <= number <= len(questions):
        raise NotFound(f"this log's reports are numbered 1 to {len(questions)}")
    return dict(questions[number - 1])


def stored_question(kept: Path, report_path: str, name: str) -> QuestionLog:
    """One question of the log in this folder of the shelf."""
    log = kept / LOG_FOLDER
    folder = (log / report_path).parent
    with errors_without_folders(kept):
        # The questions of a flat log have no folders of their own.
        for question in _questions(log, folder if folder.is_dir() else folder.parent, name):
            if question.report_folder == folder:
                return question
    raise NotFound(f"the log no longer holds {name}; upload it again")
