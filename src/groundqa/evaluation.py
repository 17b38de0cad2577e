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
from groundqa.reports.leaderboard import write_leaderboard
from groundqa.scoring.answerers import (
    Answerer,
    FunctionAnswerer,
    ModelFunction,
    open_answerer,
    setup_of,
)
from groundqa.scoring.asking import answer_and_score
from groundqa.scoring.figures import decimal, percent, skill_span, title_of
from groundqa.scoring.planning import default_folder, plan_evaluation
from groundqa.scoring.predictions import predictions_setup
from groundqa.scoring.store import Manifest, Setup
from groundqa.scoring.summary import Summary, score_evaluation
from groundqa.settings import Settings

# Entered once the plan is known. It gives a function to call as each request is settled.
Watching = Callable[[Manifest], AbstractContextManager[Callable[[], None]]]


class Evaluation(Summary):
    """The scores, under the names that `groundqa eval --json` prints, and where the files are."""

    stray_predictions: int
    evaluation: Path
    report: Path
    leaderboard: Path | None

    def __str__(self) -> str:
        return (
            f"{title_of(self.setup)}: skill {decimal(self.skill)} "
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
    max_tokens: int | None = None,
    fresh: bool | None = None,
    output: str | os.PathLike[str] | None = None,
    concurrency: int | None = None,
) -> Evaluation:
    """Score a model on a dataset, and write its report. The options are `groundqa eval`'s.

    `model` is a model's name, or a function `model(prompt, images)` that takes the prompt's text
    and a list of RGB arrays, and returns a reply's text, a number or an (x, y) point. `name` is
    what the leaderboard calls such a function. Its code may have changed since the last call, so
    its stored replies are reused only with `fresh=False`. `prompt` is a template's text.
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
        )
    is_remote = isinstance(model, str) and not is_local(model)
    return evaluate_answerer(
        Target(Path(dataset), split, generated_labels, None if output is None else Path(output)),
        answerer,
        setup,
        fresh=callable(model) if fresh is None else fresh,
        concurrency=concurrency or (4 if is_remote else 1),
    )


@dataclass(frozen=True)
class Target:
    """Which cases are scored, and where the evaluation is kept."""

    dataset: Path
    split: str | None
    generated_labels: bool
    output: Path | None

    def plan(self, setup: Setup, source: str, **options: Any) -> tuple[Path, Manifest]:
        dataset, home = self.dataset.expanduser(), Settings.from_env().home
        folder = self.output or default_folder(home, dataset, self.split, setup, source)
        folder = folder.expanduser().absolute()
        return folder, plan_evaluation(
            folder,
            dataset,
            setup,
            split=self.split,
            generated_labels=self.generated_labels,
            **options,
        )

    def report(self, folder: Path, manifest: Manifest, summary: Summary) -> Evaluation:
        name = summary.dataset.path.name
        return Evaluation(
            **summary.__dict__,
            stray_predictions=manifest.stray_predictions,
            evaluation=folder,
            report=write_report(folder, summary),
            leaderboard=None if self.output else write_leaderboard(folder.parent, name),
        )


def evaluate_answerer(
    target: Target,
    answerer: Answerer,
    setup: Setup,
    *,
    fresh: bool,
    concurrency: int,
    watching: Watching = lambda _: nullcontext(lambda: None),
) -> Evaluation:
    folder, manifest = target.plan(setup, answerer.source, prices=answerer.prices, fresh=fresh)
    with watching(manifest) as on_progress:
        summary = answer_and_score(
            folder, answerer, concurrency=concurrency, on_progress=on_progress
        )
    return target.report(folder, manifest, summary)


def evaluate_predictions(
    target: Target, path: Path, *, blind: bool, points: PointFormat | None
) -> Evaluation:
    path = path.expanduser()
    setup, source = predictions_setup(path, blind=blind, points=points)
    folder, manifest = target.plan(setup, source, predictions=path)
    return target.report(folder, manifest, score_evaluation(folder))
