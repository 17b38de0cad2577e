"""`groundqa challenge gt` and `groundqa challenge score`."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from groundqa.errors import InputError
from groundqa_cli.terminal import JsonFlag, print_columns, print_json, printable, say, stdout, warn

if TYPE_CHECKING:
    from groundqa.challenge.scoring import RunScore

app = typer.Typer(help="Make ground truth for the CMU VLA challenge, and score runs against it.")

_WARNINGS_SHOWN = 10
_MOST_WRAPPED_ROWS = 200  # Rich takes about a millisecond to lay out each


def _warn_of(warnings: list[str]) -> None:
    for warning in warnings[:_WARNINGS_SHOWN]:
        warn(warning)
    if len(warnings) > _WARNINGS_SHOWN:
        warn(f"and {len(warnings) - _WARNINGS_SHOWN} more")


@app.command()
def gt(
    questions: Annotated[
        Path, typer.Option(metavar="FILE", help="The challenge's questions.json.")
    ],
    scenes: Annotated[
        Path, typer.Option(metavar="DIR", help="Holds SCENE.zip or SCENE/object_list.txt.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The truth file to write (JSONL).")],
    vla3d: Annotated[
        Path | None, typer.Option(metavar="DIR", help="VLA-3D's colours, rooms and scene graphs.")
    ] = None,
    overrides: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A review file with answers filled in.")
    ] = None,
) -> None:
    """Answer the questions from scene data; what is in doubt goes to a review file."""
    from groundqa.challenge.generation import write_truth

    summary = write_truth(questions, scenes, out, vla3d_dir=vla3d, overrides_path=overrides)
    for entry in (*summary.answered, *summary.flagged):
        solution = entry.solution
        outcome = f"review: {solution.explanation}" if solution.answer is None else solution.answer
        say(f"{entry.question.scene}: {entry.question.text} -> {outcome}")
    for warning in [*summary.warnings, *summary.damaged_scenes[1:]]:
        warn(warning)
    if summary.missing_scenes:
        warn(f"Scenes missing from {scenes}: {', '.join(summary.missing_scenes)}")
    say(
        f"Wrote {len(summary.answered)} of {summary.scoreable} scoreable questions to {out} "
        f"({summary.overridden} from overrides; {summary.instructions} instructions skipped)."
    )
    if summary.flagged:
        say(
            f'{len(summary.flagged)} to review in {summary.review_path}: fill in "answer", then '
            "run again with that file as --overrides."
        )
    if summary.damaged_scenes:
        raise InputError(summary.damaged_scenes[0])


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _table(texts: list[str], numbers: list[str]) -> Table:
    return Table(
        *(Column(heading, overflow="fold") for heading in texts),
        *(Column(heading, justify="right", overflow="fold") for heading in numbers),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )


def _print_questions(result: RunScore) -> None:
    texts, numbers = ["Question", "Truth", "Result"], ["IoU", "Oriented", "Points"]
    rows = [
        (
            printable(f"{row.scene}: {row.question}" if row.scene else row.question),
            printable(row.expected),
            row.status.replace("_", " ") + (f" ({row.predicted})" if row.error else ""),
            _figure(row.iou),
            _figure(row.oriented_iou),
            f"{row.points}/{row.max_points}",
        )
        for row in result.questions
    ]
    if len(rows) > _MOST_WRAPPED_ROWS:
        # The question goes last, where its length moves no other column.
        print_columns([(*rest, question) for question, *rest in (texts + numbers, *rows)], "<<>>>")
        return
    table = _table(texts, numbers)
    for cells in rows:
        table.add_row(*cells)
    stdout.print(table)


def _scene_table(document: dict[str, Any]) -> Table:
    table = _table(["Scene"], ["Unanswered", "Accuracy", "Mean IoU", "Oriented", "Points"])
    for scene, row in [*document["by_scene"].items(), ("Total", document)]:
        boxes = row.get("object_reference", {})
        table.add_row(
            printable(scene),
            str(row["unanswered"]),
            _figure(row.get("numerical", {}).get("accuracy")),
            _figure(boxes.get("mean_iou")),
            _figure(boxes.get("mean_oriented_iou")),
            f"{row['points']}/{row['max_points']}",
            style="bold" if row is document else None,
        )
    return table


def _print_score(result: RunScore) -> None:
    document = result.to_json()
    _print_questions(result)
    stdout.print(_scene_table(document))
    for section in filter(document.get, ("numerical", "object_reference")):
        figures = document[section]
        listed = ", ".join(f"{key} {_figure(figures[key])}" for key in figures if key != "n")
        say(f"{section} (n={figures['n']}): {listed}")
    say(result.coverage)
    say(document["note"])


@app.command()
def score(
    gt: Annotated[Path, typer.Option(metavar="FILE", help="Truth: ours, or VLA-3D's JSONL.")],
    pred: Annotated[
        list[Path], typer.Option(metavar="PATH...", help="predictions.jsonl files or log folders.")
    ],
    # An option takes one value, so the rest of `--pred a b c` arrives as arguments.
    more_pred: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a run by question, by scene and in total."""
    from groundqa.challenge.scoring import score_run
    from groundqa.files.durable import write_text
    from groundqa.reports.rendering import render

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so {report} should end in .html")
    gc.set_threshold(100_000)  # all that is read stays in use, so collections would free nothing
    result = score_run(gt, [*pred, *(more_pred or [])])
    if report:
        write_text(
            report, render("challenge.html", title="Challenge score", score=result.to_json())
        )
    if as_json:
        print_json(result.to_json())
    elif not result.why_nothing_matched:
        _print_score(result)
    _warn_of(result.warnings)
    _warn_of(
        [
            f'Not scored: "{row.question}": {row.cause}'
            + (f'; the closest is "{row.closest}"' if row.closest else "")
            for row in result.unmatched
        ]
    )
    if result.rivalry:
        warn(result.rivalry)
    elif result.repeats:
        warn(f"Repeated predictions: {result.repeats}; the last answer to a question counts.")
    if result.why_nothing_matched:
        raise InputError(result.why_nothing_matched)
    if report and not as_json:
        say(f"Wrote {report}")
