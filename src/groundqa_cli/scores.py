"""What an evaluation and a comparison print."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from rich.table import Column

from groundqa.questions.abilities import is_spatial
from groundqa.scoring.comparison import Comparison
from groundqa.scoring.figures import (
    SIDES,
    decimal,
    dollars,
    percent,
    scope_text,
    skill_span,
    span,
    title_of,
    verdict_text,
)
from groundqa.scoring.outcomes import OUTCOMES
from groundqa.scoring.summary import Summary
from groundqa.scoring.verdicts import Lead
from groundqa_cli.terminal import print_table, say

_Row = TypeVar("_Row")


def print_scores(summary: Summary) -> None:
    say(title_of(summary.setup))
    if summary.errored + summary.missing < summary.total:
        _print_skills(summary)
    say(", ".join(f"{getattr(summary, outcome)} {outcome}" for outcome in OUTCOMES))
    if summary.score != summary.accuracy:
        say(f"score {percent(summary.score)}, with part of a point for a number that is near")
    if summary.input_tokens:
        rate = f"{dollars(summary.cost_per_1000)} for 1,000 questions"
        cost = "" if summary.cost is None else f", costing {dollars(summary.cost)}, or {rate}"
        say(f"tokens: {summary.input_tokens:,} in, {summary.output_tokens:,} out{cost}")
    if summary.latency_samples:
        say(
            f"latency: {summary.median_latency_s:.2f} s, and {summary.p95_latency_s:.2f} s at the "
            f"95th percentile, of {summary.latency_samples} requests timed one at a time"
        )
    if summary.model_versions:
        say(f"answered by: {', '.join(summary.model_versions)}")
    for finding in summary.findings:
        say(f"finding: {finding.text}", style="yellow")


def _print_skills(summary: Summary) -> None:
    if summary.spatial_skill is not None:
        say(
            f"spatial skill {decimal(summary.spatial_skill)} "
            f"({skill_span(summary.spatial_skill_interval)}), from {summary.spatial_informative} "
            "informative cases"
        )
    say(
        f"skill {decimal(summary.skill)} ({skill_span(summary.skill_interval)}), from "
        f"{summary.informative} informative cases in all; 0 ignores the image and 1 is perfect"
    )
    say(
        f"accuracy {percent(summary.accuracy)} ({span(summary.interval)}), where text alone "
        f"scores {percent(summary.text_only_accuracy)}"
    )
    say(scope_text(summary.holds_for))
    headings = ["cases", "skill", "95% interval", "accuracy", "text alone"]
    abilities = _recognition_last(summary.by_ability)
    for kind, scores in (
        ("ability", abilities),
        ("family", summary.by_family | {"overall": summary}),
    ):
        _print_table(
            [kind, *headings],
            (
                [name, s.total, decimal(s.skill), skill_span(s.skill_interval),
                 percent(s.accuracy), percent(s.text_only_accuracy)]
                for name, s in scores.items()
            ),
        )  # fmt: skip
    if summary.twins:
        _print_table(
            ["mirroring", "cases", "spatial skill", "95% interval"],
            (
                [title, s.total, decimal(s.spatial_skill), skill_span(s.spatial_skill_interval)]
                for side, title in SIDES.items()
                if (s := getattr(summary, side))
            ),
        )


def _recognition_last(by_ability: Mapping[str, _Row]) -> dict[str, _Row]:
    return dict(sorted(by_ability.items(), key=lambda item: not is_spatial(item[0])))


def print_comparison(comparison: Comparison) -> None:
    say(f"A: {title_of(comparison.a)}")
    say(f"B: {title_of(comparison.b)}")
    say(verdict_text(comparison))
    if comparison.spatial_difference is not None:
        say(
            f"spatial skill: A {decimal(comparison.spatial_a)}, B {decimal(comparison.spatial_b)}, "
            f"a difference of {decimal(comparison.spatial_difference, signed=True)} "
            f"({skill_span(comparison.spatial_interval, signed=True)})"
        )
    tables: dict[str, Mapping[str, Lead]] = {
        "ability": _recognition_last(comparison.by_ability),
        "family": comparison.by_family | {"overall": comparison},
        "mirroring": {
            title: lead for side, title in SIDES.items() if (lead := getattr(comparison, side))
        },
    }
    for kind, leads in tables.items():
        if leads:
            _print_table(
                [kind, "skill A", "skill B", "A - B", "95% interval"],
                (
                    [name, decimal(d.skill_a), decimal(d.skill_b),
                     decimal(d.skill_difference, signed=True),
                     skill_span(d.skill_interval, signed=True)]
                    for name, d in leads.items()
                ),
            )  # fmt: skip
    say(
        f"accuracy: A {percent(comparison.accuracy_a)}, B {percent(comparison.accuracy_b)}, a "
        f"difference of {100 * comparison.difference:+.1f} points; it rewards guessing too"
    )


def _print_table(headings: list[str], rows: Iterable[list[object]]) -> None:
    numbers = (Column(heading, justify="right", overflow="fold") for heading in headings[1:])
    print_table([Column(headings[0], overflow="fold"), *numbers], rows)
