"""What an evaluation and a comparison print."""

from collections.abc import Iterable

from rich.table import Column, Table

from groundqa.scoring.comparison import Comparison
from groundqa.scoring.figures import percent, points, span, title_of
from groundqa.scoring.outcomes import OUTCOMES
from groundqa.scoring.summary import Summary
from groundqa_cli.terminal import printable, say, stdout


def print_scores(summary: Summary) -> None:
    say(title_of(summary.setup))
    _print_table(
        ["family", "cases", "accuracy", "95% interval", "chance", "majority"],
        (
            [name, s.total, percent(s.accuracy), span(s.interval)]
            + [percent(baseline) for baseline in (s.chance, s.majority)]
            for name, s in (summary.by_family | {"overall": summary}).items()
        ),
    )
    say(", ".join(f"{getattr(summary, outcome)} {outcome}" for outcome in OUTCOMES))
    if summary.input_tokens:
        say(f"tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out")


def print_comparison(comparison: Comparison) -> None:
    say(f"A: {title_of(comparison.a)}")
    say(f"B: {title_of(comparison.b)}")
    _print_table(
        ["family", "cases", "A", "B", "A - B", "95% interval"],
        (
            [name, d.total, *map(percent, (d.accuracy_a, d.accuracy_b)), points(d.difference),
             span(d.interval, signed=True)]
            for name, d in (comparison.by_family | {"overall": comparison}).items()
        ),
    )  # fmt: skip
    if comparison.significant:
        say(f"{'A' if comparison.difference > 0 else 'B'} is better: the interval excludes zero.")
    else:
        say("These cases cannot tell the two apart.")


def _print_table(headings: list[str], rows: Iterable[list[object]]) -> None:
    numbers = (Column(heading, justify="right", overflow="fold") for heading in headings[1:])
    table = Table(Column(headings[0], overflow="fold"), *numbers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    stdout.print(table)
