"""The last step: score whatever has been answered, overall and by ability, object and distance."""

import hashlib
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field, computed_field, model_validator

from groundqa import steps
from groundqa.chat.catalog import Prices, is_local
from groundqa.dataset.balance import MIN_INFORMATIVE, AnswerTally, LabelValue, Prompt
from groundqa.files.durable import replacing, write_json
from groundqa.questions.abilities import is_spatial
from groundqa.scoring import store
from groundqa.scoring.findings.finding import Finding
from groundqa.scoring.findings.tally import FindingTally
from groundqa.scoring.latency import LatencyTally
from groundqa.scoring.outcomes import OUTCOMES, Result
from groundqa.scoring.point_misfit import PointMisfit
from groundqa.scoring.scorers import READING_REVISION
from groundqa.scoring.sheet import Mask, Sheet
from groundqa.scoring.sheet_making import make_sheet
from groundqa.scoring.skill import HoldsFor, Skill, main_clusters, measure_skills
from groundqa.scoring.statistics import Interval, cluster_totals, clustered_mean
from groundqa.scoring.store import DatasetRecord, Setup

MAX_UNANSWERED_SHARE = 0.01  # a filter that refuses one image must not keep a model off the board
DISTANCE_EDGES_M = (0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# Of a Summary: stored, but not shown.
PAIRING_FIELDS = {"cluster_totals", "skills", "skill_sums", "pairing"}
PAIRING_FIELDS |= {"measures_with_points", "measures_with_own_cases"}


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
    cost_per_1000: float | None = None  # in US dollars, of a thousand requests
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


class Measured(NamedTuple):
    """A skill, with its interval and its number of informative cases."""

    value: float | None
    interval: Interval | None
    informative: int


class Profile(Score, Usage):
    """What a model can do and what it costs, as reports and leaderboards both show it."""

    by_ability: dict[str, Score] = {}
    by_family: dict[str, Score]
    originals: Score | None = None  # the cases that are not twins, where there are twins
    twins: Score | None = None
    twinned: Score | None = None  # the twins' own originals, to set beside them
    findings: list[Finding] = []

    @property
    def measures(self) -> list[str]:
        """Spatial skill, its abilities, and lastly recognition."""
        return ["spatial", *sorted(self.by_ability, key=lambda name: not is_spatial(name))]

    def skill_in(self, measure: str) -> Measured:
        """The measure is "spatial", "skill" for all the cases, or an ability."""
        if measure == "spatial":
            return _spatial_skill(self)
        if score := self if measure == "skill" else self.by_ability.get(measure):
            return Measured(score.skill, score.skill_interval, score.informative or 0)
        return Measured(None, None, 0)

    def skill_on(self, side: str) -> Measured:
        """Spatial skill on "originals", "twinned" or "twins"."""
        score = getattr(self, side)
        return _spatial_skill(score) if score else Measured(None, None, 0)


def _spatial_skill(score: Score) -> Measured:
    return Measured(
        score.spatial_skill, score.spatial_skill_interval, score.spatial_informative or 0
    )


class Summary(Profile):
    version: int = store.FORMAT_VERSION
    reading_revision: int = 0
    places: int | None = None
    holds_for: HoldsFor | None = None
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
    skills: dict[str, Skill] = Field(default={}, repr=False)  # "spatial", "skill" and abilities
    pairing: str | None = Field(default=None, repr=False)  # a hash of the cases and their clusters
    measures_with_points: list[str] = Field(default=[], repr=False)
    measures_with_own_cases: list[str] = Field(default=[], repr=False)

    @property
    def is_by_older_rules(self) -> bool:
        """Whether it must be scored again before it is ranked beside a new one."""
        return self.reading_revision < READING_REVISION or not (self.skills and self.pairing)


def leading_measure(score: Score) -> Literal["spatial", "skill"]:
    """What models are ranked by: spatial skill, wherever enough spatial cases are informative."""
    return "spatial" if (score.spatial_informative or 0) >= MIN_INFORMATIVE else "skill"


class _ReplyTally:
    """What the replies cost."""

    def __init__(self) -> None:
        self._tokens: Counter[str] = Counter()
        self._latency = LatencyTally()
        self._versions: set[str] = set()
        self._counted = 0  # the replies that came with their tokens
        self.first_error: str | None = None

    def add(self, result: Result) -> None:
        for reply in filter(None, (attempt.reply for attempt in result.attempts)):
            self._tokens.update(input=reply.input_tokens, output=reply.output_tokens)
            self._counted += bool(reply.input_tokens + reply.output_tokens)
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
            usage.cost_per_1000 = 1000 * usage.cost / self._counted
        return usage


class _CaseTally:
    """What a summary needs of the cases that a sheet does not hold."""

    def __init__(self) -> None:
        self.labels: dict[tuple[Prompt, LabelValue], int] = {}
        self.label_numbers = array("i")
        self.objects = defaultdict[str, list[int]](list)  # the cases' positions
        self.recordings = defaultdict[str, list[int]](list)
        self.distances = defaultdict[int, list[int]](list)

    def add(self, result: Result) -> None:
        position = len(self.label_numbers)
        label = Prompt(result.family, result.question, result.choices), result.answer.value
        self.label_numbers.append(self.labels.setdefault(label, len(self.labels)))
        for name in set(result.objects):
            self.objects[name].append(position)
        if result.recording:
            self.recordings[result.recording].append(position)
        if result.range_m is not None:
            self.distances[bisect_right(DISTANCE_EDGES_M, result.range_m) - 1].append(position)


class _Scores:
    """The scores of any of a sheet's scopes: its measures, its families, and twins or not."""

    def __init__(self, sheet: Sheet, tally: _CaseTally) -> None:
        self._sheet, self._labels = sheet, list(tally.labels)
        self._label_numbers = np.array(tally.label_numbers)
        self._scopes = sheet.scopes()
        spatial = self._scopes["measure", "spatial"]
        parts = {(*key, "all"): mask for key, mask in self._scopes.items()}
        parts |= {(*key, "spatial"): mask & spatial for key, mask in self._scopes.items()}
        self._skills = {key: one for key, (one,) in measure_skills([sheet], parts).items()}
        self.clusters = main_clusters(sheet)

    def skill(self, measure: str) -> Skill:
        return self._skills["measure", measure, "all"]

    def correct_totals(self, scope: Mask) -> list[tuple[int, int]]:
        return cluster_totals(self._sheet.with_outcome("correct")[scope], self.clusters[scope])

    def slice(self, rows: Mask | list[int]) -> Slice:
        tenths = self._sheet.cases["tenths"][rows]  # which sum exactly
        totals = cluster_totals(tenths, self.clusters[rows])
        estimate = clustered_mean([(score, 10 * cases) for score, cases in totals])
        return Slice(total=len(tenths), score=estimate.mean, interval=estimate.interval)

    def score(self, kind: str, name: str) -> Score:
        scope = self._scopes[kind, name]
        skill, spatial = (self._skills[kind, name, part] for part in ("all", "spatial"))
        total, estimate = int(scope.sum()), clustered_mean(self.correct_totals(scope))
        outcomes = np.bincount(self._sheet.cases["outcome"][scope], minlength=len(OUTCOMES))
        labels, choices_by_family = AnswerTally(), defaultdict[str, Counter[object]](Counter)
        for number, times in Counter(self._label_numbers[scope].tolist()).items():
            prompt, label = self._labels[number]
            labels.add(prompt, label, times)
            if prompt.choices:
                choices_by_family[prompt.family][label] += times
        guesses = list(labels.guesses())
        return Score(
            total=total,
            **dict(zip(OUTCOMES, outcomes.tolist(), strict=True)),
            accuracy=estimate.mean,
            **estimate.model_dump(exclude={"mean"}),
            chance=sum(prompt.chance * cases for prompt, cases, _ in guesses) / total,
            majority=sum(max(counts.values()) for counts in choices_by_family.values()) / total,
            score=self.slice(scope).score,
            skill=skill.value,
            skill_interval=skill.interval,
            informative=skill.informative,
            text_only_accuracy=sum(right for _, _, right in guesses) / total,
            spatial_skill=spatial.value,
            spatial_skill_interval=spatial.interval,
            spatial_informative=spatial.informative,
        )

    def of_each(self, kind: str) -> dict[str, Score]:
        return {name: self.score(kind, name) for own, name in self._scopes if own == kind}


def summarise(folder: Path) -> Summary:
    """Score the stored replies. This writes nothing, and needs neither dataset nor model."""
    return _score(folder, lambda _: None)[0]


def _score(folder: Path, on_result: Callable[[Result], object]) -> tuple[Summary, Sheet]:
    manifest = store.read_manifest(folder)
    replies, cases, habits = _ReplyTally(), _CaseTally(), FindingTally()

    def add(result: Result, cluster: int) -> None:
        on_result(result)
        replies.add(result)
        cases.add(result)
        habits.add(result, cluster)

    sheet = make_sheet(folder, add)
    steps.begin("Working out the intervals")
    scores, measures, edges_m = _Scores(sheet, cases), sheet.measures(), (*DISTANCE_EDGES_M, None)
    overall, clusters = scores.score("measure", "skill"), sheet.cases["clusters"]

    def measures_with(chosen: Mask) -> list[str]:
        return [name for name, scope in measures.items() if chosen[scope].any()]

    summary = Summary(
        **overall.model_dump(),
        **replies.usage(manifest.prices).model_dump(),
        **manifest.model_dump(include={"setup", "dataset", "reused", "oldest_reused_at"}),
        **{name: score.model_dump() for name, score in scores.of_each("side").items()},
        by_ability={name: scores.score("measure", name) for name in sheet.abilities()},
        by_family=scores.of_each("family"),
        by_object={name: scores.slice(rows) for name, rows in sorted(cases.objects.items())},
        by_recording={name: scores.slice(rows) for name, rows in sorted(cases.recordings.items())},
        by_distance=[
            DistanceSlice(
                **dict(scores.slice(rows)), from_m=DISTANCE_EDGES_M[n], to_m=edges_m[n + 1]
            )
            for n, rows in sorted(cases.distances.items())
        ],
        findings=habits.findings(sheet.notes.point_misfit),
        frames=scores.skill("skill").frames,
        places=len(np.unique(clusters["place"])),
        holds_for=scores.skill(leading_measure(overall)).holds_for,
        too_many_images=manifest.case_count - overall.total,
        max_images=store.image_limit(folder),
        first_error=replies.first_error,
        point_misfit=sheet.notes.point_misfit,
        reading_revision=READING_REVISION,
        cluster_totals=scores.correct_totals(measures["skill"]),
        skills={name: scores.skill(name) for name in measures},
        pairing=hashlib.sha256(sheet.cases["identity"].tobytes() + clusters.tobytes()).hexdigest(),
        measures_with_points=measures_with(sheet.is_point),
        measures_with_own_cases=measures_with(sheet.cases["is_own"]),
    )
    if is_local(manifest.setup.model):
        summary.cost_per_1000 = 0.0  # it runs here, for no fee
    return summary, sheet


def score_evaluation(folder: Path) -> Summary:
    """Score the stored replies, and write results.jsonl, the score sheet and summary.json."""
    store.read_manifest(folder)  # before anything is written into a folder that is not ours
    with replacing(folder / store.RESULTS) as file:
        summary, sheet = _score(folder, lambda result: file.write(result.json_line()))
    sheet.write(folder)
    write_json(folder / store.SUMMARY, summary.model_dump(mode="json"))
    return summary


def read_summary(folder: Path) -> Summary:
    """The scores as they were last written, or worked out again if older rules gave them."""
    summary = store.read_document(folder / store.SUMMARY, Summary)
    return summarise(folder) if summary.is_by_older_rules else summary
