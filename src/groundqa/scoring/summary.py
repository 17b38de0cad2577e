"""The last step: score whatever has been answered, overall and by family, object and distance."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, computed_field, model_validator

from groundqa.chat.catalog import Prices
from groundqa.dataset.balance import AnswerTally, Prompt
from groundqa.dataset.cases import AnswerType
from groundqa.files.durable import replacing, write_json
from groundqa.scoring import store
from groundqa.scoring.latency import LatencyTally
from groundqa.scoring.outcomes import OUTCOMES, Result, score_cases
from groundqa.scoring.point_misfit import PointMisfit, PointTally
from groundqa.scoring.scorers import READING_REVISION, Scorer, scorers_for
from groundqa.scoring.skill import Skill, SkillTally
from groundqa.scoring.statistics import cluster_images, clustered_mean
from groundqa.scoring.store import DatasetRecord, Setup

MAX_UNANSWERED_SHARE = 0.01  # a filter that refuses one image must not keep a model off the board
DISTANCE_EDGES_M = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
PAIRING_FIELDS = {"cluster_totals", "skill_sums", "skills"}  # of a Summary: stored, but not shown

Interval = tuple[float, float]


class Score(BaseModel):
    """Fields with a default are null in scores that the first release stored."""

    total: int
    correct: int
    wrong: int
    unparsed: int
    truncated: int
    errored: int
    missing: int
    accuracy: float
    interval: Interval | None
    standard_error: float | None
    clusters: int
    chance: float  # of picking a choice at random, and keeping to it through any rotations
    majority: float  # of always giving the family's commonest choice
    score: float | None = None  # as accuracy, but a number earns part of a point by being near
    skill: float | None = None  # null if no case is informative
    skill_interval: Interval | None = None
    informative: int | None = None
    text_only_accuracy: float | None = None
    spatial_skill: float | None = None  # skill over every ability but recognition
    spatial_skill_interval: Interval | None = None
    spatial_informative: int | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def incomplete(self) -> bool:
        """Whether too many cases are errored or missing for it to be ranked."""
        return self.errored + self.missing > MAX_UNANSWERED_SHARE * self.total


class Slice(BaseModel):
    """The mean score of some of the cases."""

    total: int
    score: float
    interval: Interval | None


class DistanceSlice(Slice):
    from_m: float
    to_m: float | None


class Usage(BaseModel):
    input_tokens: int
    output_tokens: int
    mean_latency_s: float | None
    median_latency_s: float | None = None
    p95_latency_s: float | None = None
    latency_samples: int = 0  # the requests that were timed, one at a time
    cost: float | None = None
    model_versions: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def latency_p50_s(self) -> float | None:
        return self.median_latency_s

    @computed_field  # type: ignore[prop-decorator]
    @property
    def latency_p95_s(self) -> float | None:
        return self.p95_latency_s

    @model_validator(mode="after")
    def _only_sampled_latency(self) -> Self:
        """What earlier releases stored as latency included our own queue."""
        if not self.latency_samples:
            self.mean_latency_s = self.median_latency_s = self.p95_latency_s = None
        return self


class Summary(Score, Usage):
    version: int = store.FORMAT_VERSION
    reading_revision: int = 0
    by_ability: dict[str, Score] = {}
    by_family: dict[str, Score]
    by_object: dict[str, Slice] = {}
    by_distance: list[DistanceSlice] = []
    by_recording: dict[str, Slice] = {}
    setup: Setup
    dataset: DatasetRecord
    frames: int | None = None
    too_many_images: int = 0  # the cases that are left out, since the model takes `max_images`
    max_images: int | None = None
    first_error: str | None
    reused: int = 0
    oldest_reused_at: datetime | None = None
    point_misfit: PointMisfit | None = None
    cluster_totals: list[tuple[int, int]] = Field(default=[], repr=False)  # (correct, cases)
    skill_sums: Skill | None = Field(default=None, repr=False)
    skills: dict[str, Skill] = Field(default={}, repr=False)  # "spatial", "skill" and abilities

    @property
    def is_by_older_rules(self) -> bool:
        """Whether it must be scored again before it is ranked beside a new one."""
        return self.reading_revision < READING_REVISION or not self.skills


class _SliceTally:
    """Scores are summed in tenths, which is exact."""

    def __init__(self) -> None:
        self._tenths: Counter[int] = Counter()
        self.cases: Counter[int] = Counter()

    def add(self, result: Result, cluster: int) -> None:
        self._tenths[cluster] += round(10 * result.score)
        self.cases[cluster] += 1

    def slice(self) -> Slice:
        estimate = clustered_mean([(self._tenths[c], 10 * n) for c, n in self.cases.items()])
        return Slice(total=self.cases.total(), score=estimate.mean, interval=estimate.interval)


class _ScoreTally(_SliceTally):
    def __init__(self, scorers: Mapping[AnswerType, Scorer]) -> None:
        super().__init__()
        self._outcomes: Counter[str] = Counter()
        self._correct: Counter[int] = Counter()
        self._labels = AnswerTally()
        self.gains = SkillTally(scorers)

    def add(self, result: Result, cluster: int) -> None:
        super().add(result, cluster)
        self._outcomes[result.outcome] += 1
        self._correct[cluster] += result.outcome == "correct"
        prompt = Prompt(result.family, result.question, result.choices)
        self._labels.add(prompt, result.answer.value)
        self.gains.add(result, result.settled, cluster)

    def cluster_totals(self) -> list[tuple[int, int]]:
        return [(self._correct[cluster], cases) for cluster, cases in sorted(self.cases.items())]

    def score(self, skill: Skill) -> Score:
        total, estimate = self.cases.total(), clustered_mean(self.cluster_totals())
        guesses = list(self._labels.guesses())
        choices_by_family: dict[str, Counter[object]] = defaultdict(Counter)
        for prompt, counts in self._labels.answers.items():
            if prompt.choices:
                choices_by_family[prompt.family].update(counts)
        return Score(
            total=total,
            **{outcome: self._outcomes[outcome] for outcome in OUTCOMES},
            accuracy=estimate.mean,
            **estimate.model_dump(exclude={"mean"}),
            chance=sum(prompt.chance * cases for prompt, cases, _ in guesses) / total,
            majority=sum(max(counts.values()) for counts in choices_by_family.values()) / total,
            score=self.slice().score,
            skill=skill.value,
            skill_interval=skill.bounded_interval,
            informative=skill.informative,
            text_only_accuracy=sum(right for _, _, right in guesses) / total,
        )


class _ReplyTally:
    """What the replies cost."""

    def __init__(self) -> None:
        self._tokens: Counter[str] = Counter()
        self._latency = LatencyTally()
        self._versions: set[str] = set()
        self.first_error: str | None = None

    def add(self, result: Result) -> None:
        for reply in filter(None, (attempt.reply for attempt in result.attempts)):
            self._tokens.update(input=reply.input_tokens, output=reply.output_tokens)
            self._latency.add(reply)
            self._versions.update(filter(None, [reply.model]))
            self.first_error = self.first_error or reply.error

    def usage(self, prices: Prices | None) -> Usage:
        tokens_in, tokens_out = self._tokens["input"], self._tokens["output"]
        usage = Usage(input_tokens=tokens_in, output_tokens=tokens_out, mean_latency_s=None)
        usage.model_versions = sorted(self._versions)
        if latencies_s := self._latency.latencies_s():
            usage.latency_samples = len(latencies_s)
            usage.mean_latency_s = float(np.mean(latencies_s))
            median, p95 = np.percentile(latencies_s, [50, 95]).tolist()
            usage.median_latency_s, usage.p95_latency_s = median, p95
        if prices and tokens_in + tokens_out:
            usage.cost = (tokens_in * prices.input + tokens_out * prices.output) / 1e6
        return usage


def summarise(folder: Path, on_result: Callable[[Result], object] = lambda _: None) -> Summary:
    """Score the stored replies. This writes nothing, and needs neither dataset nor model."""
    manifest = store.read_manifest(folder)
    scorers = scorers_for(folder, manifest.setup)
    clusters = cluster_images({q.image: q.place for q in store.read_questions(folder)})
    overall, replies, points = _ScoreTally(scorers), _ReplyTally(), PointTally(folder)
    families = defaultdict[str, _ScoreTally](lambda: _ScoreTally(scorers))
    abilities = defaultdict[str, _ScoreTally](lambda: _ScoreTally(scorers))
    spatial = SkillTally(scorers)
    objects, recordings = (defaultdict[str, _SliceTally](_SliceTally) for _ in range(2))
    distances = defaultdict[int, _SliceTally](_SliceTally)
    for result in score_cases(folder):
        on_result(result)
        replies.add(result)
        points.add(result)
        tallies = [overall, families[result.family], *(objects[name] for name in {*result.objects})]
        tallies.append(abilities[result.ability])
        if result.is_spatial:
            spatial.add(result, result.settled, clusters[result.image])
        if result.recording:
            tallies.append(recordings[result.recording])
        if result.range_m is not None:
            tallies.append(distances[bisect_right(DISTANCE_EDGES_M, result.range_m) - 1])
        for tally in tallies:
            tally.add(result, clusters[result.image])
    skill, edges_m = overall.gains.skill(), (*DISTANCE_EDGES_M, None)
    skills = {name: tally.gains.skill() for name, tally in abilities.items()}
    skills |= {"spatial": spatial.skill(), "skill": skill}
    score = overall.score(skill)
    score.spatial_skill = skills["spatial"].value
    score.spatial_skill_interval = skills["spatial"].bounded_interval
    score.spatial_informative = skills["spatial"].informative
    return Summary(
        **score.model_dump(),
        by_ability={name: t.score(skills[name]) for name, t in sorted(abilities.items())},
        skills=skills,
        **replies.usage(manifest.prices).model_dump(),
        **manifest.model_dump(include={"setup", "dataset", "reused", "oldest_reused_at"}),
        by_family={name: t.score(t.gains.skill()) for name, t in sorted(families.items())},
        by_object={name: tally.slice() for name, tally in sorted(objects.items())},
        by_recording={name: tally.slice() for name, tally in sorted(recordings.items())},
        by_distance=[
            DistanceSlice(**t.slice().model_dump(), from_m=DISTANCE_EDGES_M[n], to_m=edges_m[n + 1])
            for n, t in sorted(distances.items())
        ],
        frames=len(clusters),
        too_many_images=manifest.case_count - overall.cases.total(),
        max_images=store.image_limit(folder),
        first_error=replies.first_error,
        point_misfit=points.misfit(),
        reading_revision=READING_REVISION,
        cluster_totals=overall.cluster_totals(),
        skill_sums=skill,
    )


def score_evaluation(folder: Path) -> Summary:
    """Score the stored replies, and write results.jsonl and summary.json."""
    store.read_manifest(folder)  # before anything is written into a folder that is not ours
    with replacing(folder / store.RESULTS) as file:
        summary = summarise(folder, lambda result: file.write(result.json_line()))
    write_json(folder / store.SUMMARY, summary.model_dump(mode="json"))
    return summary


def read_summary(folder: Path) -> Summary:
    """The scores as they were last written, or worked out again if older rules gave them."""
    summary = store.read_document(folder / store.SUMMARY, Summary)
    return summarise(folder) if summary.is_by_older_rules else summary
