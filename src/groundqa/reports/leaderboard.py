"""A dataset's evaluations, ranked, each with its paired difference from the best."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from groundqa.durable import write_text
from groundqa.errors import InputError
from groundqa.reports.rendering import render
from groundqa.scoring import figures, store
from groundqa.scoring.comparison import excludes_zero, summary_difference
from groundqa.scoring.summary import Summary, read_summary


def render_leaderboard(dataset_name: str, entries: Iterable[tuple[Summary, str]]) -> str:
    """Each entry is a summary and its report's URL. Only like is ranked against like."""
    boards: dict[tuple[str, bool], list[tuple[Summary, str]]] = defaultdict(list)
    for summary, url in sorted(entries, key=lambda entry: -entry[0].accuracy):
        boards[summary.dataset.fingerprint, summary.setup.circular].append((summary, url))
    return render(
        "leaderboard.html",
        dataset_name=dataset_name,
        boards=sorted(boards.values(), key=lambda b: (b[0][0].setup.circular, -b[0][0].total)),
        figures=figures,
        difference=summary_difference,
        excludes_zero=excludes_zero,
    )


def write_leaderboard(folder: Path, dataset_name: str) -> Path:
    """Rank the scored evaluations that lie directly in `folder`."""
    entries = []
    for path in sorted(folder.glob(f"*/{store.SUMMARY}")):
        with suppress(InputError):  # one unreadable neighbour must not fail this evaluation
            entries.append((read_summary(path.parent), f"{quote(path.parent.name)}/{store.REPORT}"))
    page = folder / "leaderboard.html"
    write_text(page, render_leaderboard(dataset_name, entries))
    return page
