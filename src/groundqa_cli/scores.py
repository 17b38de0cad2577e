"""What an evaluation and a comparison print."""

from collections.abc import Iterable

from rich.table import Column

from groundqa.scoring.comparison import Comparison
from groundqa.scoring.figures import decimal, percent, skill_span, span, title_of, verdict_text
from groundqa.scoring.outcomes import OUTCOMES
from groundqa.scoring.ranking import Board
from groundqa.scoring.summary import Summary
from groundqa_cli.terminal import print_table, say


def print_scores(summary: Summary) -> None:
    say(title_of(summary.setup))
    if summary.errored + summary.missing < summary.total:
        say(
            f"skill {decimal(summary.skill)} ({skill_span(summary.skill_interval)}), from "
            f"{summary.informative} informative cases; 0 ignores the image and 1 is perfect"
        )
        say(
            f"accuracy {percent(summary.accuracy)} ({span(summary.interval)}), where text alone "
            f"scores {percent(summary.text_only_accuracy)}"
        )
        _print_table(
            ["family", "cases", "skill", "95% interval", "accuracy", "text alone"],
            (
                [name, s.total, decimal(s.skill), skill_span(s.skill_interval),
                 percent(s.accuracy), percent(s.text_only_accuracy)]
                for name, s in (summary.by_family | {"overall": summary}).items()
            ),
        )  # fmt: skip
    say(", ".join(f"{getattr(summary, outcome)} {outcome}" for outcome in OUTCOMES))
    if summary.score != summary.accuracy:
        say(f"score {percent(summary.score)}, with part of a point for a number that is near")
    if summary.input_tokens:
        cost = "" if summary.cost is None else f", costing {summary.cost:.4g}"
        say(f"tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out{cost}")
    if summary.latency_samples:
        say(
            f"latency: {summary.median_latency_s:.2f} s, and {summary.p95_latency_s:.2f} s at the "
            f"95th percentile, of {summary.latency_samples} requests timed one at a time"
        )
    if summary.model_versions:
        say(f"answered by: {', '.join(summary.model_versions)}")


def print_comparison(comparison: Comparison) -> None:
    say(f"A: {title_of(comparison.a)}")
    say(f"B: {title_of(comparison.b)}")
    say(verdict_text(comparison))
    _print_table(
        ["family", "cases", "skill A", "skill B", "A - B", "95% interval"],
        (
            [name, d.total, decimal(d.skill_a), decimal(d.skill_b),
             decimal(d.skill_difference, signed=True), skill_span(d.skill_interval, signed=True)]
            for name, d in (comparison.by_family | {"overall": comparison}).items()
        ),
    )  # fmt: skip
    say(
        f"accuracy: A {percent(comparison.accuracy_a)}, B {percent(comparison.accuracy_b)}, a "
        f"difference of {100 * comparison.difference:+.1f} points; it rewards guessing too"
    )


def print_board(board: Board) -> None:
    _print_table(
        ["model", "skill", "95% interval", "accuracy"],
        (
            [row.title, decimal(row.skill), skill_span(row.skill_interval), percent(row.accuracy)]
            for row in board.standings
        ),
    )
    say("Skill is 0 for any model that ignores the image, and 1 for a perfect one.")
    for matchup in board.matchups:
        say(matchup.text)


def _print_table(headings: list[str], rows: Iterable[list[object]]) -> None:
    numbers = (Column(heading, justify="right", overflow="fold") for heading in headings[1:])
    print_table([Column(headings[0], overflow="fold"), *numbers], rows)
