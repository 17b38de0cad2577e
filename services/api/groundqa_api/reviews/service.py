"""The queues of cases to review, and the accuracy that the reviews show."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from groundqa.dataset.label_accuracy import label_accuracy
from groundqa.files.text import read_jsonl
from groundqa.scoring import store
from groundqa_api.questions.index import Entry
from groundqa_api.questions.indexing import Indexed
from groundqa_api.reviews.schemas import (
    Agreement,
    FamilyAccuracy,
    QueuedCase,
    ReviewSummary,
)
from groundqa_api.reviews.verdicts import own_review
from groundqa_common.db.tables import Batch


def sample(indexed: Indexed, seed: int, per_family: int, family: str | None) -> list[Entry]:
    """The families take turns, so that one who stops early has seen some of each."""
    columns = [
        islice(indexed.questions.shuffled(name, seed), per_family)
        for name in indexed.questions.cases_by_family()
        if family in (None, name)
    ]
    return list(filter(None, chain.from_iterable(zip_longest(*columns))))


def queue(indexed: Indexed, reviewer: str, entries: Iterable[Entry]) -> list[QueuedCase]:
    """The cases with this person's own verdicts, so that each reviewer judges them all, blind."""
    return [
        QueuedCase(
            id=entry.id,
            family=entry.family,
            start=f"{entry.frame}.{entry.position}",
            verdict=own.verdict if (own := own_review(indexed, entry.subject, reviewer)) else None,
        )
        for entry in entries
    ]


def disagreements(finished: Sequence[Batch]) -> tuple[list[str], list[str]]:
    """The two best models, and the ids of the cases that only one of them got right.

    Models are compared on one set of cases: the latest on which at least two were evaluated.
    """
    boards: dict[object, dict[str, Batch]] = {}
    for batch in reversed(finished):
        summary = batch.result or {}
        if not summary["setup"]["blind"] and Path(batch.output, store.RESULTS).exists():
            board = summary["dataset"]["fingerprint"], summary["setup"]["circular"]
            boards.setdefault(board, {}).setdefault(summary["setup"]["model"], batch)
    entrants = next((board for board in boards.values() if len(board) > 1), {})
    best = sorted(entrants, key=lambda model: _merit(entrants[model].result or {}), reverse=True)[
        :2
    ]
    if not best:
        return [], []
    first, second = (
        {
            row["id"]: row["outcome"] == "correct"
            for _, row in read_jsonl(Path(entrants[model].output, store.RESULTS))
            if row["outcome"] not in ("errored", "missing")
        }
        for model in best
    )
    return best, [id for id, correct in first.items() if second.get(id, correct) != correct]


def summarise(indexed: Indexed, seed: int) -> ReviewSummary:
    strata = indexed.questions.strata(is_whole=not indexed.frames_pending)
    states: Counter[str] = Counter()
    compared = split_cases = 0
    for kind in indexed.questions.kinds().values():
        split_cases += kind.count * (kind.review in ("right", "corrected"))
        if not kind.is_twin:  # whose verdict is its original's
            states[kind.review] += kind.count
            compared += kind.count * kind.compared
    verdicts = Counter({name: states[name] for name in ("right", "wrong", "unclear", "disputed")})
    verdicts["wrong"] += states["corrected"]
    agreed = compared - states["disputed"]
    return ReviewSummary(
        accuracy=label_accuracy(list(strata.values())),
        families={
            family: FamilyAccuracy(
                **vars(stratum),
                accuracy=label_accuracy([stratum]),
                next_case=indexed.questions.first_unjudged(family, seed),
            )
            for family, stratum in strata.items()
        },
        verdicts=+verdicts,
        agreement=Agreement(cases=compared, agreed=agreed, share=agreed / compared)
        if compared
        else None,
        split_cases=split_cases,
        frames_pending=indexed.frames_pending,
    )


def _merit(summary: dict[str, Any]) -> tuple[float, float]:
    return summary.get("skill") or 0, summary.get("score") or summary["accuracy"]
