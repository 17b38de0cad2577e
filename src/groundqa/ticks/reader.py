"""Reading a log question by question, with a note for everything that is missing from it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import fmean

from groundqa.errors import InputError
from groundqa.ticks import layout
from groundqa.ticks.discovery import find_sessions, question_folders
from groundqa.ticks.marks import TickMark, find_marks
from groundqa.ticks.records import Output, Tick, parse_tick, read_rows, some
from groundqa.ticks.session import Session, Submission, read_session

EXPLORATION_TITLE = "Exploration (no question open)"
MAX_QUESTIONS = 5_000


@dataclass(frozen=True)
class QuestionLog:
    session: Session
    name: str
    text: str
    folder: Path  # the paths in records are relative to this
    report_folder: Path
    ticks: list[Tick]
    prediction: Submission | None
    notes: list[str]

    @property
    def is_exploration(self) -> bool:
        return self.name == layout.EXPLORATION_FOLDER

    @property
    def type(self) -> str:
        if self.is_exploration:
            return ""
        recorded = (tick.question_type for tick in self.ticks if tick.question_type)
        return next(recorded, layout.question_type_of(self.text))

    @property
    def final_answer(self) -> Output | None:
        """The prediction, which can differ from every tick; failing that, the last answer."""
        if self.prediction:
            return self.prediction.output
        outputs = (tick.output for tick in reversed(self.ticks) if tick.output)
        return next((output for output in outputs if output.answers(self.type)), None)

    @cached_property
    def marks(self) -> list[list[TickMark]]:
        return find_marks(
            self.ticks, self.type, self.prediction.output if self.prediction else None
        )

    @property
    def latency_ms(self) -> tuple[float, float, float] | None:
        """Minimum, mean and maximum."""
        values = [tick.inference_ms for tick in self.ticks if tick.inference_ms is not None]
        return (min(values), fmean(values), max(values)) if values else None

    def file(self, relative: str) -> Path | None:
        """The file that a record names, unless it is missing or outside this question's folder."""
        try:
            path = Path(os.path.realpath(self.folder / relative.replace("\\", "/")))
            return path if path.is_relative_to(self.folder) and path.is_file() else None
        except (OSError, ValueError):
            return None


def read_questions(logs: Path | Sequence[Path], query: str | None = None) -> Iterator[QuestionLog]:
    """The questions under `logs` whose text or folder name holds `query`, in any case."""

    def wanted(name: str, text: str) -> bool:
        return any((query or "").casefold() in value.casefold() for value in (name, text))

    paths = [logs] if isinstance(logs, Path) else logs
    sessions = find_sessions(paths)
    _refuse_too_many(sum(map(len, sessions.values())))
    matched = 0
    for session_folder, folders in sessions.items():
        for question in _read_session_questions(read_session(session_folder), folders, wanted):
            matched += 1
            _refuse_too_many(matched)
            question.notes.extend(_what_is_missing(question))
            yield question
    if not matched:
        place = paths[0] if len(paths) == 1 else "these logs"
        raise InputError(f"no question in {place} holds {query!r}; try a shorter text")


def _refuse_too_many(questions: int) -> None:
    if questions > MAX_QUESTIONS:
        raise InputError(
            f"the log is over the limit of {MAX_QUESTIONS:,} questions; give a part of it"
        )


def _read_session_questions(
    session: Session, folders: list[Path], wanted: Callable[[str, str], bool]
) -> Iterator[QuestionLog]:
    # Which prediction is a question's depends on its neighbours, even if they are not wanted.
    neighbours = dict.fromkeys([*question_folders(session.folder), *folders])
    texts = {folder: _question_text(folder, session) for folder in neighbours}
    namesakes = defaultdict(list)
    for folder, text in texts.items():
        namesakes[text].append(folder.name)
    for folder in folders:
        if folder == session.folder:
            yield from (flat for flat in _read_flat(session) if wanted(flat.name, flat.text))
        elif wanted(folder.name, texts[folder]):
            yield _read_folder(session, folder, texts[folder], namesakes[texts[folder]])


def _question_text(folder: Path, session: Session) -> str:
    """Folder names are cut short, so the text comes from the records where they have it."""
    if folder.name == layout.EXPLORATION_FOLDER:
        return EXPLORATION_TITLE
    for tick in islice(read_rows(folder / layout.TICKS_FILE, parse_tick, []), 10):
        if tick.question_text:
            return tick.question_text
    slug = folder.name.split("_", 2)[-1]
    alike = session.questions_by_slug.get(slug, set())
    return next(iter(alike)) if len(alike) == 1 else slug.replace("_", " ")


def _read_folder(session: Session, folder: Path, text: str, namesakes: list[str]) -> QuestionLog:
    notes: list[str] = []
    ticks = list(read_rows(folder / layout.TICKS_FILE, parse_tick, notes))
    prediction = session.prediction_for(text, folder.name, namesakes, notes)
    return QuestionLog(session, folder.name, text, folder, folder, ticks, prediction, notes)


def _read_flat(session: Session) -> list[QuestionLog]:
    """A flat log has no folders, so a question ends where the next text begins."""
    folder = session.folder
    notes = [f"the layout is flat: {layout.TICKS_FILE} is not in a question folder"]
    runs: list[tuple[str, list[Tick]]] = []
    for tick in read_rows(folder / layout.TICKS_FILE, parse_tick, notes):
        if not runs or tick.question_text not in ("", runs[-1][0]):
            runs.append((tick.question_text, []))
        runs[-1][1].append(tick)
    _refuse_too_many(len(runs))
    runs = runs or [("", [])]
    names = [layout.question_folder_name(n, text) for n, (text, _) in enumerate(runs, 1)]
    namesakes = defaultdict(list)
    for name, (text, _) in zip(names, runs, strict=True):
        namesakes[text].append(name)
    questions = []
    for name, (text, ticks) in zip(names, runs, strict=True):
        own_notes = notes.copy()
        prediction = session.prediction_for(text, name, namesakes[text], own_notes)
        report_folder = folder if len(runs) == 1 else folder / name
        title = text or "No question recorded"
        questions.append(
            QuestionLog(session, name, title, folder, report_folder, ticks, prediction, own_notes)
        )
    return questions


def _what_is_missing(question: QuestionLog) -> list[str]:
    labels: dict[str, list[str]] = defaultdict(list)
    first_causes: dict[str, str] = {}
    for tick in question.ticks:
        if tick.image_path and not question.file(tick.image_path):
            labels["the image is missing from the log"].append(tick.label)
        if not all(map(question.file, tick.cloud_paths.values())):
            labels["a point cloud is missing from the log"].append(tick.label)
        if tick.lost_before:
            labels["the logger could not write the records just before"].append(tick.label)
        for part, cause in islice(tick.problems.items(), 20):
            cause = first_causes.setdefault(part, cause)
            labels[f"{part[:40]} not saved as given: {cause[:200]}"].append(tick.label)
    notes = [f"{some('tick', ticks)}: {what}" for what, ticks in islice(labels.items(), 20)]
    return notes if question.ticks else ["no ticks were logged for this question"]
