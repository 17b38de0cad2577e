"""A dataset's evaluations in order, each with its paired difference from the best."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from groundqa.scoring.comparison import excludes_zero, summary_difference
from groundqa.scoring.figures import title_of
from groundqa.scoring.statistics import Estimate
from groundqa.scoring.summary import Score, Summary


@dataclass(frozen=True)
class Entrant:
    summary: Summary
    report: str | None  # a URL
    owner: str | None = None


class Standing(Score):
    title: str
    model: str
    blind: bool
    owner: str | None
    report: str | None = Field(description="The report's URL, if you may open it.")
    by_family: dict[str, Score]
    gap: Estimate | None = Field(description="This accuracy minus the best, paired by case.")
    behind: bool = Field(description="Whether the gap's interval excludes zero.")


class Board(BaseModel):
    """Only like is ranked against like: the same cases and labels, asked the same way."""

    fingerprint: str
    split: str | None
    circular: bool
    total: int
    standings: list[Standing]


def rank(entrants: Iterable[Entrant]) -> list[Board]:
    groups: dict[tuple[str, bool], list[Entrant]] = defaultdict(list)
    for entrant in sorted(entrants, key=lambda entrant: -entrant.summary.accuracy):
        groups[entrant.summary.dataset.fingerprint, entrant.summary.setup.circular].append(entrant)
    return sorted(map(_board, groups.values()), key=lambda board: (board.circular, -board.total))


def _board(entrants: list[Entrant]) -> Board:
    best = entrants[0].summary
    return Board(
        fingerprint=best.dataset.fingerprint,
        split=best.dataset.split,
        circular=best.setup.circular,
        total=best.total,
        standings=[_standing(entrant, best) for entrant in entrants],
    )


def _standing(entrant: Entrant, best: Summary) -> Standing:
    summary = entrant.summary
    gap = None if summary is best else summary_difference(summary, best)
    return Standing(
        **summary.model_dump(include={*Score.model_fields, "by_family"}),
        title=title_of(summary.setup),
        model=summary.setup.model,
        blind=summary.setup.blind,
        owner=entrant.owner,
        report=entrant.report,
        gap=gap,
        behind=gap is not None and excludes_zero(gap),
    )
