"""A dataset's evaluations, ranked, as a page."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel

from groundqa.errors import InputError
from groundqa.files.durable import write_json, write_text
from groundqa.reports.plots import tradeoff_plots
from groundqa.reports.rendering import render
from groundqa.scoring import figures, store
from groundqa.scoring.limits import Limits
from groundqa.scoring.planning import dataset_folder
from groundqa.scoring.ranking import Board, Entrant, rank
from groundqa.scoring.rounds import EARLIER
from groundqa.scoring.summary import read_summary

PAGE = "leaderboard.html"
_ELSEWHERE = "elsewhere"  # holds a pointer to each evaluation that has a folder of its user's own


class _Pointer(BaseModel):
    version: int = store.FORMAT_VERSION
    folder: Path


def render_leaderboard(dataset_name: str, boards: Iterable[Board]) -> str:
    return render(
        "leaderboard.html",
        dataset_name=dataset_name,
        boards=[(board, tradeoff_plots(board)) for board in boards],
        figures=figures,
    )


def enter(folder: Path, evaluation: Path) -> None:
    """Put an evaluation that lies elsewhere on the leaderboard in `folder`."""
    if (evaluation := evaluation.resolve()).parent != folder.resolve():
        name = hashlib.sha256(os.fsencode(evaluation)).hexdigest()[:16]
        pointer = _Pointer(folder=evaluation).model_dump(mode="json")
        write_json(folder / _ELSEWHERE / f"{name}.json", pointer)


def boards_in(folder: Path, limits: Limits | None = None) -> list[Board]:
    """Rank the scored evaluations that lie directly in `folder`, or were entered there."""
    evaluations = [path.parent for path in folder.glob(f"*/{store.SUMMARY}")]
    for path in folder.glob(f"{_ELSEWHERE}/*.json"):
        # One unreadable neighbour must not fail this evaluation.
        with suppress(InputError, OSError):
            evaluation = store.read_document(path, _Pointer).folder
            record = store.read_manifest(evaluation).dataset  # it may be of another dataset by now
            if dataset_folder(Path(), record.path, record.split).name == folder.name:
                evaluations.append(evaluation)
    entrants = (
        one for path in sorted(evaluations, key=_written_at) for one in _tries(path, folder)
    )
    return rank(entrants, limits)


def write_leaderboard(folder: Path, dataset_name: str, boards: list[Board] | None = None) -> Path:
    write_text(folder / PAGE, render_leaderboard(dataset_name, boards or boards_in(folder)))
    return folder / PAGE


def _tries(evaluation: Path, folder: Path) -> Iterator[Entrant]:
    """The last try, after the last complete one of the same cases if it is itself incomplete."""
    entrants: list[Entrant] = []
    for path in (evaluation, *sorted(evaluation.glob(f"{EARLIER}/*"), reverse=True)):
        with suppress(InputError, OSError):
            report = quote(os.fsencode(os.path.relpath(path / store.REPORT, folder)))
            place = None if evaluation.parent == folder else evaluation.name
            entrant = Entrant(read_summary(path), report, series=str(evaluation), place=place)
            cases = entrant.summary.dataset.fingerprint
            if not entrants or cases == entrants[0].summary.dataset.fingerprint:
                entrants.append(entrant)
        if not (entrants and entrants[-1].summary.incomplete):
            break
    return reversed(entrants)


def _written_at(evaluation: Path) -> float:
    with suppress(FileNotFoundError):  # another process is evaluating there again
        return (evaluation / store.SUMMARY).stat().st_mtime
    return 0.0
