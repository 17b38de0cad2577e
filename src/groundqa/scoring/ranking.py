"""A dataset's evaluations in order of spatial skill, with a choice and the verdict on any two."""

import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, takewhile
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from groundqa.chat.points import CONVENTIONS, PointFormat
from groundqa.scoring.choosing import Decision, decide, fewest_left_out, judge_among, why_unranked
from groundqa.scoring.figures import (
    decimal,
    dollars,
    measure_name,
    seconds,
    skill_caveat,
    skill_span,
    title_of,
    verdict_text,
)
from groundqa.scoring.limits import Limits
from groundqa.scoring.planning import is_current
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.statistics import Estimate, clustered_mean
from groundqa.scoring.store import Setup
from groundqa.scoring.summary import Profile, Summary, leading_measure
from groundqa.scoring.verdicts import Verdict, judge_summaries

MAX_COMPARED = 20  # rows that are compared with each other. The rest are, with the first alone
_COMMIT = re.compile("[0-9a-f]{40}")
_OUTDATED = (
    "This board is for an earlier state of the dataset, whose cases or labels have changed since."
)
_AS_GENERATED = (
    "This board is for an earlier state of the dataset: its labels as generated, without what "
    "reviewers have corrected since."
)


@dataclass(frozen=True)
class Entrant:
    summary: Summary
    report: str | None  # a URL
    owner: str | None = None
    series: str | None = None  # shared by the tries of one request, of which one is shown
    place: str | None = None  # tells it from another of the same model and settings


class Standing(Profile):
    key: str = Field(description="Stays the same when other rows come and go.")
    rank: int | None = Field(description="Null if `unranked`, or if too few cases are informative.")
    unranked: str | None = Field(description="Why its score cannot stand beside the others.")
    later_try_incomplete: bool = Field(description="Whether this is the last complete try of more.")
    too_many_images: int = Field(description="Cases left out, as the model takes fewer images.")
    point_misfit: PointMisfit | None
    title: str
    facts: list[str] = Field(description="Its owner, losses, settings, latency and cost, in words.")
    model: str
    blind: bool
    points: PointFormat | None = Field(description="Null if no case asks for a point.")
    prompt: str | None = Field(description="The template, unless it is the default.")
    max_tokens: int | None = Field(description="A reply's budget; null for predictions.")
    blind_accuracy: float | None = Field(description="Of the same model and settings, run blind.")
    owner: str | None
    report: str | None = Field(description="The report's URL, if you may open it.")
    gap: Estimate | None = Field(description="This accuracy minus the first row's, paired by case.")
    behind: bool = Field(description="Whether the first row is clearly ahead, given so many rows.")


class Matchup(Verdict):
    a: int = Field(description="A position in `standings`, before `b`.")
    b: int
    text: str
    figures: str = Field(description="The difference and its interval, in words, if they count.")


class Board(BaseModel):
    """Only like is ranked against like: the same cases and labels, asked the same way."""

    fingerprint: str
    split: str | None
    circular: bool
    total: int
    by: Literal["spatial", "skill"] = Field(description="The skill that the rows are ranked by.")
    outdated: bool = Field(description="Whether the dataset's cases or labels have changed since.")
    notice: str | None = Field(description="In what way it is `outdated`.")
    caveat: str | None = Field(description="Why these cases can name no winner.")
    decision: Decision = Field(description="The choice within the limits, by the rows' keys.")
    standings: list[Standing]
    matchups: list[Matchup]


class _Row(NamedTuple):
    entrant: Entrant
    key: str
    title: str
    later_try_incomplete: bool

    @property
    def summary(self) -> Summary:
        return self.entrant.summary


def rank(entrants: Iterable[Entrant], limits: Limits | None = None) -> list[Board]:
    """One board for each state of the dataset, the current first. Give the oldest entrant first."""
    groups: dict[tuple[str, bool], dict[str, list[Entrant]]] = defaultdict(dict)
    for number, entrant in enumerate(entrants):
        group = groups[entrant.summary.dataset.fingerprint, entrant.summary.setup.circular]
        group.setdefault(entrant.series or str(number), []).append(entrant)
    boards = (_board(_rows(group), limits or Limits()) for group in groups.values())
    return sorted(boards, key=lambda board: (board.outdated, board.circular, -board.total))


def _rows(tries: dict[str, list[Entrant]]) -> list[_Row]:
    """Each request's last complete try, or else its last."""
    shown = [
        next((one for one in reversed(own) if not one.summary.incomplete), own[-1])
        for own in tries.values()
    ]
    return [
        _Row(
            entrant,
            hashlib.sha256(os.fsencode(series)).hexdigest()[:12],
            title,
            entrant is not own[-1],
        )
        for (series, own), entrant, title in zip(tries.items(), shown, _titles(shown), strict=True)
    ]


def _board(rows: list[_Row], limits: Limits) -> Board:
    left_out = fewest_left_out(row.summary for row in rows)
    fullest = min(
        (row.summary for row in rows if row.summary.too_many_images >= left_out),
        key=lambda one: (one.is_by_older_rules, -one.total),
    )
    by = leading_measure(fullest)
    rows = sorted(rows, key=lambda row: _merit(row.summary, by, left_out))
    summaries = [row.summary for row in rows]
    pairs = [*combinations(range(min(len(rows), MAX_COMPARED)), 2)]
    pairs += [(0, b) for b in range(MAX_COMPARED, len(rows))]
    matchups = [matchup for a, b in pairs if (matchup := _matchup(rows, a, b))]
    notice = _notice(summaries)
    titles = {row.key: row.title for row in rows}
    return Board(
        fingerprint=fullest.dataset.fingerprint,
        split=fullest.dataset.split,
        circular=fullest.setup.circular,
        total=fullest.total + fullest.too_many_images,
        by=by,
        outdated=notice is not None,
        notice=notice,
        caveat=skill_caveat(fullest),
        decision=decide({row.key: row.summary for row in rows}, limits, titles),
        standings=[_standing(row, summaries, by, left_out) for row in rows],
        matchups=matchups,
    )


def _matchup(rows: list[_Row], a: int, b: int) -> Matchup | None:
    if not (verdict := judge_summaries(rows[a].summary, rows[b].summary)):
        return None
    first, second, figures = rows[a].title, rows[b].title, ""
    if verdict.undecided in (None, "too_close"):
        lead, interval = verdict.skill_difference, verdict.skill_interval
        if verdict.by == "spatial":
            lead, interval = verdict.spatial_difference, verdict.spatial_interval
        figures = (
            f"{measure_name(verdict.by).capitalize()} of {first} minus that of {second}: "
            f"{decimal(lead, signed=True)} ({skill_span(interval, signed=True)})."
        )
    text = verdict_text(verdict, first, second)
    return Matchup(**verdict.model_dump(), a=a, b=b, text=text, figures=figures)


def _notice(summaries: list[Summary]) -> str | None:
    """Only the corrected labels are current, whichever an evaluation asked for."""
    records = [summary.dataset for summary in summaries]
    if any(is_current(one.model_copy(update={"generated_labels": False})) for one in records):
        return None
    return _AS_GENERATED if any(map(is_current, records)) else _OUTDATED


def _titles(entrants: list[Entrant]) -> list[str]:
    """Titles that name the settings in which the rows differ, or else where each is from."""
    setups = [entrant.summary.setup for entrant in entrants]
    titles = [_title(setup, [s for s in setups if s.model == setup.model]) for setup in setups]
    alike, seen, numbered = Counter(titles), Counter[str](), []
    for entrant, title in zip(entrants, titles, strict=True):
        named = f"{title} ({entrant.place})" if entrant.place and alike[title] > 1 else title
        seen[named] += 1
        numbered.append(named + f" ({seen[named]})" * (seen[named] > 1))
    return numbered


def _title(setup: Setup, siblings: list[Setup]) -> str:
    prompts = {one.prompt for one in siblings if one.prompt}
    columns = zip(*map(str.split, prompts), strict=False)
    shared = len([*takewhile(lambda words: len({*words}) == 1, columns)])
    if setup.prompt and shared and len(prompts) > 1:  # a title has room for only a few words
        setup = setup.model_copy(update={"prompt": "…" + " ".join(setup.prompt.split()[shared:])})
    has_budgets = len({one.max_tokens for one in siblings}) > 1
    return title_of(setup) + f", {setup.max_tokens} tokens" * has_budgets


def _is_ranked(summary: Summary, left_out: int) -> bool:
    return not (why_unranked(summary, left_out) or skill_caveat(summary))


def _merit(summary: Summary, by: str, left_out: int) -> tuple[bool, float, float]:
    """Sorts the best first."""
    skill, score = summary.skill_in(by).value or 0, summary.score or summary.accuracy
    return why_unranked(summary, left_out) is not None, -skill, -score


def _standing(row: _Row, summaries: list[Summary], by: str, left_out: int) -> Standing:
    summary, setup, best = row.summary, row.summary.setup, summaries[0]
    unranked = why_unranked(summary, left_out)
    ranked = [one for one in summaries if _is_ranked(one, left_out)]
    gap = verdict = None
    if summary is not best and not unranked and summary.pairing == best.pairing:
        paired = zip(summary.cluster_totals, best.cluster_totals, strict=True)
        gap = clustered_mean([(own - top, cases) for (own, cases), (top, _) in paired], lowest=-1)
        verdict = judge_among(best, summary, len(ranked))
    as_blind = setup.model_copy(update={"blind": True})
    alike = (one for one in summaries if one.too_many_images == summary.too_many_images)
    blind = (one.accuracy for one in alike if one.setup == as_blind and not one.incomplete)
    skill = summary.skill_in(by).value or 0
    ahead = sum((other.skill_in(by).value or 0) > skill for other in ranked)
    points = setup.points or ("pixels" if "pointing" in summary.by_ability else None)
    shared = Standing.model_fields.keys() & Summary.model_fields.keys()
    return Standing(
        **{name: getattr(summary, name) for name in shared},
        facts=_facts(row, points, is_ranked=not unranked),
        key=row.key,
        rank=ahead + 1 if _is_ranked(summary, left_out) else None,
        unranked=unranked,
        later_try_incomplete=row.later_try_incomplete,
        title=row.title,
        model=setup.model,
        blind=setup.blind,
        points=points,
        prompt=setup.prompt if row.entrant.report else None,  # a report is private, and so is this
        max_tokens=None if setup.predictions else setup.max_tokens,
        blind_accuracy=next(blind, None),
        owner=row.entrant.owner,
        report=row.entrant.report,
        gap=gap,
        behind=verdict is not None and verdict.better == "a",
    )


def _facts(row: _Row, points: PointFormat | None, *, is_ranked: bool) -> list[str]:
    summary, owner = row.summary, row.entrant.owner
    facts = ["a later try is incomplete"] if row.later_try_incomplete else []
    facts += [f"by {owner}"] if owner else []
    versions = (one for one in summary.model_versions[:3] if one != summary.setup.model)
    facts += [one[:7] if _COMMIT.fullmatch(one) else one for one in versions]
    for outcome in ("errored", "missing", "truncated", "unparsed"):
        if count := getattr(summary, outcome):
            facts.append(f"{count:,} {outcome}")
    if summary.too_many_images and is_ranked:  # or else `unranked` says so
        facts.append(f"{summary.too_many_images:,} with too many images left out")
    if not summary.setup.predictions:
        facts.append(f"up to {summary.setup.max_tokens:,} tokens")
    if points:
        facts.append(f"points as {CONVENTIONS[points].description}")
    if summary.latency_samples:
        typical, slow = seconds(summary.latency_p50_s), seconds(summary.latency_p95_s)
        facts.append(f"{typical} a reply, {slow} at the 95th percentile")
    if summary.cost_per_1000 is not None:
        facts.append(f"{dollars(summary.cost_per_1000)} for 1,000 questions")
    return facts
