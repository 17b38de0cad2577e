"""The last step: score whatever has been answered, overall and by family."""

from collections import Counter, defaultdict
from pathlib import Path

from pydantic import BaseModel

from groundqa.durable import json_line, replacing, write_json
from groundqa.scoring import store
from groundqa.scoring.outcomes import OUTCOMES, Result, score_cases
from groundqa.scoring.statistics import cluster_images, clustered_mean
from groundqa.scoring.store import DatasetRecord, Setup


class Score(BaseModel):
    total: int
    correct: int
    wrong: int
    unparsed: int
    truncated: int
    errored: int
    missing: int
    accuracy: float
    interval: tuple[float, float] | None
    standard_error: float | None
    clusters: int
    chance: float  # of picking a choice at random, and keeping to it through any rotations
    majority: float  # of always giving the family's commonest label


class Summary(Score):
    version: int = store.FORMAT_VERSION
    by_family: dict[str, Score]
    setup: Setup
    dataset: DatasetRecord
    input_tokens: int
    output_tokens: int
    mean_latency_s: float | None
    first_error: str | None
    cluster_totals: list[tuple[int, int]]  # (correct, cases), from which two models are paired


class _Tally:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)
        self.cases: Counter[int] = Counter()
        self.correct: Counter[int] = Counter()
        self.choice_counts: Counter[int] = Counter()

    def add(self, result: Result, cluster: int) -> None:
        self.outcomes[result.outcome] += 1
        self.labels[result.family][result.answer] += 1
        self.cases[cluster] += 1
        self.correct[cluster] += result.outcome == "correct"
        self.choice_counts[len(result.choices)] += 1

    def cluster_totals(self) -> list[tuple[int, int]]:
        return [(self.correct[cluster], cases) for cluster, cases in sorted(self.cases.items())]

    def score(self) -> Score:
        total, estimate = self.cases.total(), clustered_mean(self.cluster_totals())
        return Score(
            total=total,
            **{outcome: self.outcomes[outcome] for outcome in OUTCOMES},
            accuracy=estimate.mean,
            **estimate.model_dump(exclude={"mean"}),
            chance=sum(cases / choices for choices, cases in self.choice_counts.items()) / total,
            majority=sum(max(labels.values()) for labels in self.labels.values()) / total,
        )


def score_evaluation(folder: Path) -> Summary:
    """Write results.jsonl and summary.json. Needs neither the dataset nor the model."""
    manifest = store.read_manifest(folder)
    clusters = cluster_images(question.image for question in store.read_questions(folder))
    overall, families = _Tally(), defaultdict[str, _Tally](_Tally)
    input_tokens = output_tokens = timed = 0
    latency_s, first_error = 0.0, None
    with replacing(folder / store.RESULTS) as file:
        for result in score_cases(folder):
            file.write(json_line(result.model_dump()))
            overall.add(result, clusters[result.image])
            families[result.family].add(result, clusters[result.image])
            for reply in filter(None, (attempt.reply for attempt in result.attempts)):
                input_tokens += reply.input_tokens
                output_tokens += reply.output_tokens
                latency_s += reply.latency_s or 0
                timed += reply.latency_s is not None
                first_error = first_error or reply.error
    summary = Summary(
        **overall.score().model_dump(),
        by_family={family: tally.score() for family, tally in sorted(families.items())},
        setup=manifest.setup,
        dataset=manifest.dataset,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        mean_latency_s=latency_s / timed if timed else None,
        first_error=first_error,
        cluster_totals=overall.cluster_totals(),
    )
    write_json(folder / store.SUMMARY, summary.model_dump(mode="json"))
    return summary


def read_summary(folder: Path) -> Summary:
    """The scores as they were last written."""
    return store.read_document(folder / store.SUMMARY, Summary)
