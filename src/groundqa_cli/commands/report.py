"""`groundqa report`: HTML for a dataset, an evaluation or a tick log."""

from pathlib import Path
from typing import Annotated

import typer

from groundqa.errors import InputError
from groundqa_cli.terminal import say, warn

app = typer.Typer()


@app.command()
def report(
    path: Annotated[Path, typer.Argument(help="A dataset, an evaluation or a tick log.")],
    query: Annotated[
        str | None, typer.Option("--question", "-q", help="Only questions that hold this text.")
    ] = None,
    gt: Annotated[
        Path | None, typer.Option(help="Challenge ground truth, to judge a tick log's answers.")
    ] = None,
) -> None:
    """Write self-contained HTML reports, and print their paths."""
    from groundqa.scoring.store import is_evaluation

    is_dataset = (path / "cases.jsonl").exists() or (path / "audit").is_dir()
    if not is_dataset and not is_evaluation(path):
        _report_ticks(path, query, gt)
    elif gt:
        raise InputError(f"--gt is for tick logs, and {path} is not one; leave it out")
    elif is_dataset:
        from groundqa.reports import dataset

        for written in dataset.write_report(path, query):
            say(written)
    elif query:
        raise InputError(f"-q is for datasets and tick logs, and {path} is neither; leave it out")
    else:
        from groundqa.reports import evaluation

        say(evaluation.write_report(path))


def _report_ticks(path: Path, query: str | None, gt: Path | None) -> None:
    from groundqa.challenge.truth import load_truth
    from groundqa.reports.ticks import write_index, write_reports
    from groundqa.ticks.discovery import NotATickLog

    truth = load_truth(gt) if gt else None
    for warning in truth.warnings if truth else ():
        warn(warning)
    reports = []
    try:
        for written in write_reports(path, query, truth):
            reports.append(written)
            say(written.path)
            for note in written.notes:
                warn(f"  note: {note}")
    except NotATickLog:
        raise InputError(
            f"{path} is not a dataset, an evaluation or a tick log; give the folder of one"
        ) from None
    if len(reports) > 1 and not query:
        say(write_index(path, reports))
