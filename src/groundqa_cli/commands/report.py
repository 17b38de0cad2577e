"""`groundqa report` and `groundqa replay`: results as HTML, and a tick log played again."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_columns, print_json, say, warn

if TYPE_CHECKING:
    from groundqa.ticks.reader import QuestionLog

app = typer.Typer()

Query = Annotated[
    str | None, typer.Option("--question", "-q", help="Only questions that hold this text.")
]


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(help="A dataset, an evaluation, or tick logs.")],
    query: Query = None,
    gt: Annotated[
        Path | None,
        typer.Option(
            "--gt",
            "--map",
            "--object-list",
            help="Judge a tick log's answers by challenge ground truth, a dataset's map or an "
            "object list.",
        ),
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
            + ", or as --map to judge a log's answers by its map" * _is_dataset(path)
        )
    elif gt:
        raise InputError(f"--gt is for tick logs, and {path} is not one; leave it out")
    elif _is_dataset(path):
        from groundqa.reports import dataset
        from groundqa_cli.progress import showing_steps

        with showing_steps():
            pages = dataset.write_report(path, query)
        for written in pages:
            say(written)
    elif query:
        raise InputError(f"-q is for datasets and tick logs, and {path} is neither; leave it out")
    else:
        from groundqa.reports import evaluation
        from groundqa_cli.progress import showing_steps

        with showing_steps():
            page = evaluation.write_report(path)
        say(page)


def _is_dataset(path: Path) -> bool:
    return (path / "cases.jsonl").exists() or (path / "audit").is_dir()


def _report_ticks(paths: list[Path], query: str | None, gt: Path | None) -> None:
    from groundqa.challenge.scene import OBJECT_LIST
    from groundqa.ticks.discovery import NotATickLog
    from groundqa.ticks.report.pages import write_index, write_reports
    from groundqa.ticks.report.verdicts import load_reference
    from groundqa_cli.progress import showing_steps

    if not gt and len(paths) == 1 and (paths[0] / OBJECT_LIST).is_file():
        warn(f"Judging by {(gt := paths[0] / OBJECT_LIST)}")
    with showing_steps():
        truth, warnings = load_reference(gt) if gt else (None, [])
    for warning in warnings:
        warn(warning)
    reports = []
    try:
        for written in write_reports(paths, query, truth):
            reports.append(written)
            say(written.path)
            if verdict := written.verdict:  # not on standard output, which holds only paths
                warn(f"  {written.question} Answer: {written.answer or 'none'}.")
                warn(f"  {verdict.label}. {verdict.detail}")
            for note in filter(None, (written.other_submission, *written.notes)):
                warn(f"  note: {note}")
    except NotATickLog:
        raise InputError(
            f"{paths[0]} is not a dataset, an evaluation or a tick log; give the folder of one"
        ) from None
    if len(reports) > 1 and len(paths) == 1 and not query:
        say(write_index(paths[0], reports))


@app.command()
def replay(
    logs: Annotated[list[Path], typer.Argument(help="Questions, sessions or folders of sessions.")],
    query: Query = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Send each tick's prompts and image to this model."),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For that model's replies and the report.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask every tick again.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Print a tick log's ticks, or with --model, compare another model's outputs with them."""
    if model is not None:
        _replay_with(model, logs, query, output, fresh=fresh, as_json=as_json)
    elif output or fresh or as_json:
        raise InputError("--output, --fresh and --json are for a replay with a model; add --model")
    else:
        _print_log(logs, query)


def _replay_with(
    model: str,
    logs: list[Path],
    query: str | None,
    output: Path | None,
    *,
    fresh: bool,
    as_json: bool,
) -> None:
    from groundqa.ticks.replay.run import replay
    from groundqa_cli.progress import showing_steps

    with showing_steps():
        found = replay(logs, model, output=output, question=query, fresh=fresh)
    if found.errored:
        warn(
            f"Ticks that failed, and that the same command asks again: {found.errored:,}. "
            f"The first: {found.first_error}"
        )
    if found.reused:
        warn(f"Stored replies reused: {found.reused:,}. If {model} has changed, add --fresh.")
    if as_json:
        print_json(vars(found) | {"report": str(found.report), "output": str(found.output)})
        return
    compared = found.ticks - found.errored
    say(f"{model} differs from the log on {found.changed:,} of {compared:,} ticks.")
    if None not in (medians_ms := (found.median_ms, found.logged_median_ms)):
        say("Median latency: {:.0f} ms, against {:.0f} ms logged.".format(*medians_ms))
    say(f"The robot's path stays the logged one: {model} did not steer.")
    say(found.report)


def _print_log(logs: list[Path], query: str | None) -> None:
    from groundqa.ticks.reader import read_questions

    session = None
    for question in read_questions(logs, query):
        if question.session is not session:
            session = question.session
            _print_heading(", ".join(session.facts), session.notes)
            say("")
        _print_heading(f"{question.name}: {question.text}", question.notes)
        if question.ticks:
            _print_ticks(question)
        if latency := question.latency_ms:
            say("Latency: min {:.1f} ms, mean {:.1f} ms, max {:.1f} ms".format(*latency))
        if not question.is_exploration:
            answer = question.final_answer
            source = "" if question.prediction else " (no prediction was written)"
            say(f"Final answer: {answer.summary if answer else 'none'}{source}")
        say("")


def _print_heading(heading: str, notes: list[str]) -> None:
    say(heading, style="bold")
    for note in notes:
        say(f"note: {note}", style="yellow")


def _print_ticks(question: "QuestionLog") -> None:
    """One unwrapped line a tick, so that the table can be searched with grep."""
    rows = [("tick", "time (s)", "kind", "output", "latency (ms)", "rationale")]
    for tick, marks in zip(question.ticks, question.marks, strict=True):
        output = tick.output
        # Prompts change on most ticks; the HTML report shows how.
        flags = [f"[{mark.text}]" for mark in marks if mark.kind != "prompt"]
        rows.append(
            (
                tick.label,
                "-" if tick.time_s is None else f"{tick.time_s:.2f}",
                output.kind[:24] if output else "none",
                output.summary[:60] if output else "-",
                "-" if tick.inference_ms is None else f"{tick.inference_ms:.1f}",
                " ".join([*flags, output.rationale if output else ""]),
            )
        )
    print_columns(rows, ">><<>")
