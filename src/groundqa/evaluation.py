"""A whole evaluation in one process, from the steps that the eval service runs as jobs."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from groundqa.chat.catalog import is_local
from groundqa.chat.points import PointFormat
from groundqa.dataset.opening import Dataset
from groundqa.errors import InputError, refusing_invalid
from groundqa.reports.evaluation import write_report
from groundqa.reports.leaderboard import enter, write_leaderboard
from groundqa.scoring.answerers import (
    Answerer,
    FunctionAnswerer,
    ModelFunction,
    open_answerer,
    setup_of,
)
from groundqa.scoring.asking import answer_and_score
from groundqa.scoring.figures import decimal, percent, skill_span, title_of
from groundqa.scoring.latency import turns_at
from groundqa.scoring.planning import (
    dataset_folder,
    default_folder,
    earlier_manifest,
    plan_evaluation,
)
from groundqa.scoring.predictions import predictions_setup
from groundqa.scoring.rounds import NEXT, ReusePolicy, replace_with_next, round_within
from groundqa.scoring.store import Manifest, Setup
from groundqa.scoring.summary import Summary, score_evaluation
from groundqa.settings import Settings

# Entered with the plan, and whether it asks again what was asked before. It gives a function to
# call as each request is settled.
Watching = Callable[[Manifest, bool], AbstractContextManager[Callable[[], None]]]


class Evaluation(Summary):
    """The scores, under the names that `groundqa eval --json` prints, and where the files are."""

    stray_predictions: int
    evaluation: Path
    report: Path
    leaderboard: Path | None

    def __fspath__(self) -> str:
        return str(self.evaluation)

    def __str__(self) -> str:
        spatial = f"{decimal(self.spatial_skill)} ({skill_span(self.spatial_skill_interval)})"
        return (
            f"{title_of(self.setup)}: spatial skill {spatial}, skill {decimal(self.skill)} "
            f"({skill_span(self.skill_interval)}), accuracy {percent(self.accuracy)}"
        )


def evaluate(
    dataset: str | os.PathLike[str],
    model: str | ModelFunction,
    *,
    name: str | None = None,
    split: str | None = None,
    generated_labels: bool = False,
    blind: bool = False,
    circular: bool = False,
    prompt: str | None = None,
    points: PointFormat | None = None,
    max_pixels: int | None = None,
    max_tokens: int | None = None,
    fresh: bool | None = None,
    reuse: bool = False,
    output: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
) -> Evaluation:
    """Score a model on a dataset, and write its report. The options are `groundqa eval`'s.

    `model` is a model's name, or a function `model(prompt, images)` that takes the prompt's text
    and a list of RGB arrays, and returns a reply's text, a number or an (x, y) point. `name` is
    what the leaderboard calls such a function. Its code may have changed since the last call, so
    an unfinished evaluation of it resumes only with `fresh=False`. `prompt` is a template's text.
    """
    if isinstance(dataset, Dataset):  # it has chosen its cases already
        split = ",".join(filter(None, (dataset.split, split))) or None
        generated_labels = generated_labels or dataset.generated_labels
    answerer: Answerer
    if isinstance(model, str):
        answerer = open_answerer(model, Settings.from_env())
    elif callable(model):
        answerer = FunctionAnswerer(model, name)
    else:
        raise InputError("the model must be a name, or a function of the prompt and the images")
    with refusing_invalid():
        setup = setup_of(
            answerer,
            blind=blind,
            circular=circular,
            max_tokens=max_tokens,
            prompt=prompt,
            points=points,
            max_pixels=max_pixels,
        )
    is_remote = isinstance(model, str) and not is_local(model)
    return evaluate_answerer(
        Target(Path(dataset), split, generated_labels, None if output is None else Path(output)),
        answerer,
        setup,
        policy=ReusePolicy(callable(model) and not reuse if fresh is None else fresh, reuse),
        concurrency=concurrency or (4 if is_remote else 1),
    )


@dataclass(frozen=True)
class Target:
    """Which cases are scored, and where the evaluation is kept."""

    dataset: Path
    split: str | None
    generated_labels: bool
    output: Path | None

    def folder(self, setup: Setup, source: str) -> Path:
        dataset, home = self.dataset.expanduser(), Settings.from_env().home
        folder = self.output or default_folder(home, dataset, self.split, setup, source)
        return folder.expanduser().absolute()

    def plan(self, folder: Path, setup: Setup, **options: Any) -> Manifest:
        return plan_evaluation(
            folder,
            self.dataset.expanduser(),
            setup,
            split=self.split,
            generated_labels=self.generated_labels,
            **options,
        )

    def report(self, folder: Path, manifest: Manifest, summary: Summary) -> Evaluation:
        return Evaluation(
            **summary.__dict__,
            stray_predictions=manifest.stray_predictions,
            evaluation=folder,
            report=write_report(folder, summary),
            leaderboard=None if folder.name == NEXT else self._enter_on_leaderboard(folder),
        )

    def _enter_on_leaderboard(self, evaluation: Path) -> Path | None:
        dataset = self.dataset.expanduser().resolve()
        folder = dataset_folder(Settings.from_env().home, dataset, self.split).absolute()
        try:
            enter(folder, evaluation)
            return write_leaderboard(folder, dataset.name)
        except OSError:  # with `output`, the home need not be writable
            return None


def evaluate_answerer(
    target: Target,
    answerer: Answerer,
    setup: Setup,
    *,
    policy: ReusePolicy,
    concurrency: int,
    watching: Watching = lambda *_: nullcontext(lambda: None),
) -> Evaluation:
    folder = target.folder(setup, answerer.source)
    with round_within(folder, policy, answerer.weights) as asked_into:
        earlier_manifest(folder, setup)  # another model's result must not be replaced
        manifest = target.plan(asked_into, setup, prices=answerer.prices, weights=answerer.weights)
        try:
            turns = turns_at(Settings.from_env().home, answerer.queue)
        except OSError:  # with `output`, the home need not be writable
            turns = turns_at(folder, answerer.queue)
        with watching(manifest, asked_into != folder) as on_progress:
            summary = answer_and_score(
                asked_into, answerer, concurrency=concurrency, turns=turns, on_progress=on_progress
            )
        if asked_into != folder and summary.errored < summary.total:
            replace_with_next(folder)
            asked_into = folder
        return target.report(asked_into, manifest, summary)


def evaluate_predictions(
    target: Target,
    path: Path,
    *,
    blind: bool,
    points: PointFormat | None,
    max_pixels: int | None = None,
) -> Evaluation:
    path = path.expanduser()
    setup, source = predictions_setup(path, blind=blind, points=points)
    setup.max_pixels = max_pixels
    folder = target.folder(setup, source)
    manifest = target.plan(folder, setup, predictions=path)
    return target.report(folder, manifest, score_evaluation(folder))
