"""A dataset's evaluations in order of skill, with the verdict between any two."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from pydantic import BaseModel, Field

from groundqa.scoring.figures import skill_caveat, title_of, verdict_text
from groundqa.scoring.planning import is_current
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.statistics import Estimate, clustered_mean
from groundqa.scoring.summary import Score, Summary, Usage
from groundqa.scoring.verdicts import Verdict, judge_summaries


@dataclass(frozen=True)
class Entrant:
    summary: Summary
    report: str | None  # a URL
    owner: str | None = None


class Standing(Score, Usage):
    rank: int | None = Field(
        description="Null if incomplete or misread, or if too few cases are informative."
    )
    point_misfit: PointMisfit | None
    title: str
    model: str
    blind: bool
    max_tokens: int | None = Field(description="A reply's budget; null for predictions.")
    blind_accuracy: float | None = Field(description="Of the same model and settings, run blind.")
    owner: str | None
    report: str | None = Field(description="The report's URL, if you may open it.")
    by_family: dict[str, Score]
    gap: Estimate | None = Field(description="This accuracy minus the first row's, paired by case.")
    behind: bool = Field(description="Whether the first row has clearly more skill.")


class Matchup(Verdict):
    a: int = Field(description="A position in `standings`, before `b`.")
    b: int
    text: str


class Board(BaseModel):
    """Only like is ranked against like: the same cases and labels, asked the same way."""

    fingerprint: str
    split: str | None
    circular: bool
    total: int
    outdated: bool = Field(description="Whether the dataset's cases or labels have changed since.")
    caveat: str | None = Field(description="Why these cases can name no winner.")
    standings: list[Standing]
    matchups: list[Matchup]


def rank(entrants: Iterable[Entrant]) -> list[Board]:
    """One board for each state of the dataset, the current first. Give the oldest entrant first."""
    groups: dict[tuple[str, bool], list[Entrant]] = defaultdict(list)
    for entrant in entrants:
        groups[entrant.summary.dataset.fingerprint, entrant.summary.setup.circular].append(entrant)
    boards = map(_board, groups.values())
    return sorted(boards, key=lambda board: (board.outdated, board.circular, -board.total))


def _board(entrants: list[Entrant]) -> Board:
    rows = sorted(
        zip(entrants, _titles(entrants), strict=True), key=lambda row: _merit(row[0].summary)
    )
    summaries, titles = [entrant.summary for entrant, _ in rows], [title for _, title in rows]
    best = summaries[0]
    matchups = [
        Matchup(**verdict.model_dump(), a=a, b=b, text=verdict_text(verdict, titles[a], titles[b]))
        for a, b in combinations(range(len(rows)), 2)
        if (verdict := judge_summaries(summaries[a], summaries[b]))
    ]
    beaten = {matchup.b for matchup in matchups if matchup.a == 0 and matchup.better == "a"}
    standings = [
        _standing(entrant, title, summaries, position in beaten)
        for position, (entrant, title) in enumerate(rows)
    ]
    return Board(
        fingerprint=best.dataset.fingerprint,
        split=best.dataset.split,
        circular=best.setup.circular,
        total=best.total,
        outdated=not any(is_current(summary.dataset) for summary in summaries),
        caveat=skill_caveat(best),
        standings=standings,
        matchups=matchups,
    )


def _titles(entrants: list[Entrant]) -> list[str]:
    """Titles that name the settings in which the rows differ, and are numbered if still alike."""
    budgets = defaultdict(set)
    for entrant in entrants:
        budgets[entrant.summary.setup.model].add(entrant.summary.setup.max_tokens)
    titles, seen = [], Counter[str]()
    for setup in (entrant.summary.setup for entrant in entrants):
        title = title_of(setup) + f", {setup.max_tokens} tokens" * (len(budgets[setup.model]) > 1)
        seen[title] += 1
        titles.append(title + f" ({seen[title]})" * (seen[title] > 1))
    return titles


def _is_sound(summary: Summary) -> bool:
    """Whether the score is the model's own, and not lowered by how it was asked or read."""
    return not (summary.incomplete or summary.point_misfit)


def _is_ranked(summary: Summary) -> bool:
    return _is_sound(summary) and skill_caveat(summary) is None


def _merit(summary: Summary) -> tuple[bool, bool, float, float]:
    """Sorts the best first. A score from before skill was measured comes after those with one."""
    skill, score = summary.skill or 0, summary.score or summary.accuracy
    return not _is_sound(summary), summary.pairing is None, -skill, -score


def _are_paired(a: Summary, b: Summary) -> bool:
    """Whether their clusters are the same, as they are unless the frames' sources were edited."""
    return [cases for _, cases in a.cluster_totals] == [cases for _, cases in b.cluster_totals]


def _standing(entrant: Entrant, title: str, summaries: list[Summary], behind: bool) -> Standing:
    summary, best = entrant.summary, summaries[0]
    gap = None
    if summary is not best and _is_sound(summary) and _are_paired(summary, best):
        paired = zip(summary.cluster_totals, best.cluster_totals, strict=True)
        gap = clustered_mean([(own - top, cases) for (own, cases), (top, _) in paired], lowest=-1)
    as_blind = summary.setup.model_copy(update={"blind": True})
    blind = (s.accuracy for s in summaries if s.setup == as_blind and not s.incomplete)
    ahead = sum(_is_ranked(s) and (s.skill or 0) > (summary.skill or 0) for s in summaries)
    return Standing(
        **summary.model_dump(include={*Score.model_fields, *Usage.model_fields, "by_family"}),
        rank=ahead + 1 if _is_ranked(summary) else None,
        point_misfit=summary.point_misfit,
        title=title,
        model=summary.setup.model,
        blind=summary.setup.blind,
        max_tokens=None if summary.setup.predictions else summary.setup.max_tokens,
        blind_accuracy=next(blind, None),
        owner=entrant.owner,
        report=entrant.report,
        gap=gap,
        behind=behind,
    )
