"""A dataset's evaluations, ranked, as a page."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from groundqa.errors import InputError
from groundqa.files.durable import write_text
from groundqa.reports.rendering import render
from groundqa.scoring import figures, store
from groundqa.scoring.ranking import Board, Entrant, rank
from groundqa.scoring.summary import read_summary


def render_leaderboard(dataset_name: str, boards: list[Board]) -> str:
    return render("leaderboard.html", dataset_name=dataset_name, boards=boards, figures=figures)


def write_leaderboard(folder: Path, dataset_name: str) -> Path:
    """Rank the scored evaluations that lie directly in `folder`."""
    entrants = []
    for path in sorted(folder.glob(f"*/{store.SUMMARY}"), key=_written_at):
        # One unreadable neighbour must not fail this evaluation.
        with suppress(InputError, OSError):
            report = f"{quote(path.parent.name)}/{store.REPORT}"
            entrants.append(Entrant(read_summary(path.parent), report))
    page = folder / "leaderboard.html"
    write_text(page, render_leaderboard(dataset_name, rank(entrants)))
    return page


def _written_at(path: Path) -> float:
    with suppress(FileNotFoundError):  # another process is evaluating there again
        return path.stat().st_mtime
    return 0.0
