"""`groundqa report`: HTML for a dataset, an evaluation or a tick log."""

from pathlib import Path
from typing import Annotated

import typer

from groundqa.errors import InputError
from groundqa_cli.terminal import say, warn

app = typer.Typer()


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(help="A dataset, an evaluation, or tick logs.")],
    query: Annotated[
        str | None, typer.Option("--question", "-q", help="Only questions that hold this text.")
    ] = None,
    gt: Annotated[
        Path | None, typer.Option(help="Challenge ground truth, to judge a tick log's answers.")
    ] = None,
) -> None:
    """Write self-contained HTML reports, and print their paths."""
    from groundqa.scoring.store import is_evaluation

    path = next((path for path in paths if _is_dataset(path) or is_evaluation(path)), None)
    if path is None:
        _report_ticks(paths, query, gt)
    elif len(paths) > 1:
        raise InputError(
            f"only tick logs can be given together, and {path} is not one; give it alone"
        )
    elif gt:
        raise InputError(f"--gt is for tick logs, and {path} is not one; leave it out")
    elif _is_dataset(path):
        from groundqa.reports import dataset

        for written in dataset.write_report(path, query):
            say(written)
    elif query:
        raise InputError(f"-q is for datasets and tick logs, and {path} is neither; leave it out")
    else:
        from groundqa.reports import evaluation

        say(evaluation.write_report(path))


def _is_dataset(path: Path) -> bool:
    return (path / "cases.jsonl").exists() or (path / "audit").is_dir()


def _report_ticks(paths: list[Path], query: str | None, gt: Path | None) -> None:
    from groundqa.challenge.truth import load_truth
    from groundqa.reports.ticks import write_index, write_reports
    from groundqa.ticks.discovery import NotATickLog

    truth = load_truth(gt) if gt else None
    for warning in truth.warnings if truth else ():
        warn(warning)
    reports = []
    try:
        for written in write_reports(paths, query, truth):
            reports.append(written)
            say(written.path)
            for note in written.notes:
                warn(f"  note: {note}")
    except NotATickLog:
        raise InputError(
            f"{paths[0]} is not a dataset, an evaluation or a tick log; give the folder of one"
        ) from None
    if len(reports) > 1 and len(paths) == 1 and not query:
        say(write_index(paths[0], reports))
