"""`groundqa eval` and `groundqa compare`."""

import itertools
import math
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from groundqa import steps
from groundqa.chat.points import LEAST_MAX_PIXELS, PointFormat
from groundqa.errors import GroundQAError, InputError
from groundqa_cli.terminal import JsonFlag, print_json, say, warn

if TYPE_CHECKING:
    from groundqa.evaluation import Evaluation
    from groundqa.scoring.comparison import Comparison
    from groundqa.scoring.store import Manifest

app = typer.Typer()

REGRESSION_EXIT_CODE = 3
_Option = typer.Option


@app.command("eval")
def evaluate(
    dataset: Annotated[Path, _Option(help="The dataset's folder.")],
    model: Annotated[
        str | None, _Option(help="A model at an endpoint, or hf:NAME to run one here.")
    ] = None,
    predictions: Annotated[
        Path | None, _Option(help="Score answers made elsewhere: a JSONL, CSV, TSV or xlsx file.")
    ] = None,
    blind: Annotated[bool, _Option("--blind", help="Withhold the images.")] = False,
    circular: Annotated[
        bool, _Option("--circular", help="Ask each question in every rotation of its choices.")
    ] = False,
    split: Annotated[
        str | None, _Option(help="Only the cases in this split. A,B gives those that are in both.")
    ] = None,
    generated_labels: Annotated[
        bool, _Option("--generated-labels", help="Ignore reviewers' corrections.")
    ] = False,
    prompt: Annotated[
        Path | None, _Option(help="A text file with {question}, {choices} and {instruction}.")
    ] = None,
    points: Annotated[
        PointFormat | None, _Option(help="How the model writes a point. Default: pixels.")
    ] = None,
    max_pixels: Annotated[
        int | None,
        _Option(min=LEAST_MAX_PIXELS, help="The model sees, and points in, images shrunk to this."),
    ] = None,
    fresh: Annotated[
        bool, _Option("--fresh", help="Ask every case again, even if the last try is unfinished.")
    ] = False,
    reuse: Annotated[
        bool,
        _Option("--reuse", help="Keep a finished evaluation's replies, and ask the rest."),
    ] = False,
    output: Annotated[
        Path | None, _Option(help="The evaluation's folder. Default: under $GROUNDQA_HOME/evals.")
    ] = None,
    concurrency: Annotated[int, _Option(min=1, max=256, help="Requests at once.")] = 4,
    max_tokens: Annotated[
        int | None, _Option(min=1, help="A reply's budget. Default: 1024, or 64 for hf: models.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a model, or its predictions, on a dataset. Repeat the command to resume."""
    if (model is None) == (predictions is None):
        raise InputError("give either --model NAME or --predictions FILE")
    if predictions and (circular or prompt):
        flag = "--circular" if circular else "--prompt"
        raise InputError(f"{flag} changes how a model is asked, so it needs --model")

    from groundqa.chat.catalog import is_local
    from groundqa.dataset.prompts import MAX_TEMPLATE_CHARS
    from groundqa.evaluation import Target, evaluate_answerer, evaluate_predictions
    from groundqa.files.text import read_text
    from groundqa.scoring.answerers import open_answerer, setup_of
    from groundqa.scoring.rounds import ReusePolicy
    from groundqa.settings import Settings
    from groundqa_cli.progress import showing_steps

    policy = ReusePolicy(fresh, reuse)
    target = Target(dataset, split, generated_labels, output)
    if predictions:
        with showing_steps():
            evaluation = evaluate_predictions(
                target, predictions, blind=blind, points=points, max_pixels=max_pixels
            )
        if evaluation.stray_predictions and not split:
            warn(
                f"predictions left out for an id not in the dataset: {evaluation.stray_predictions}"
            )
        if evaluation.missing == evaluation.total:
            warn(f"{predictions} is empty, or holds no answer to any of these cases")
    else:
        answerer = open_answerer(model or "", Settings.from_env())
        template = read_text(prompt.expanduser(), MAX_TEMPLATE_CHARS) if prompt else None
        setup = setup_of(
            answerer,
            blind=blind,
            circular=circular,
            max_tokens=max_tokens,
            prompt=template,
            points=points,
            max_pixels=max_pixels,
        )
        if fresh:
            warn("starting afresh; to resume after a stop, repeat the command without --fresh")
        at_once = 1 if is_local(setup.model) else concurrency
        with showing_steps():
            evaluation = evaluate_answerer(
                target, answerer, setup, policy=policy, concurrency=at_once, watching=_watching
            )
    _show(evaluation, as_json)


@contextmanager
def _watching(manifest: "Manifest", is_asking_again: bool) -> Iterator[Callable[[], None]]:
    from groundqa.scoring.figures import reuse_text

    if manifest.oldest_reused_at:
        warn(f"{reuse_text(manifest.reused, manifest.oldest_reused_at)}; --fresh asks again")
    elif is_asking_again:
        warn("asking again, as the model may have changed; --reuse scores the stored replies")
    stops = (signal.SIGINT, signal.SIGTERM)

    def stop(*_: object) -> None:
        for number in stops:
            signal.signal(number, signal.SIG_DFL)
        warn("keeping the replies on their way; repeat the command to resume (Ctrl-C stops now)")
        raise KeyboardInterrupt

    for number in stops:
        signal.signal(number, stop)
    settled = itertools.count()

    def advance() -> None:
        steps.begin("Asking", next(settled), manifest.request_count)

    advance()
    yield advance


def _show(evaluation: "Evaluation", as_json: bool) -> None:
    from groundqa.scoring.advice import warnings_of
    from groundqa.scoring.rounds import is_finished
    from groundqa.scoring.summary import PAIRING_FIELDS
    from groundqa_cli.scores import print_scores

    if as_json:
        hidden = PAIRING_FIELDS | (set() if evaluation.leaderboard else {"leaderboard"})
        print_json(evaluation.model_dump(mode="json", exclude=hidden))
    else:
        print_scores(evaluation)
        for name in ("evaluation", "report", "leaderboard"):
            if path := getattr(evaluation, name):
                say(f"{name}: {path}")
    if evaluation.errored == evaluation.total:
        raise GroundQAError(f"no case was answered: {evaluation.first_error}")
    for warning in warnings_of(evaluation):
        warn(warning.with_flags)
    if count := evaluation.errored:
        repeat = "repeat the command" + " with --reuse" * is_finished(evaluation.evaluation)
        warn(f"errored: {count}; {repeat} to ask those again: {evaluation.first_error}")


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(help="An evaluation's folder.")],
    b: Annotated[Path, typer.Argument(help="Another, of the same dataset.")],
    by: Annotated[
        str | None,
        _Option(help="spatial, skill or an ability. Default: spatial, if enough cases test it."),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        _Option(
            "--fail-on-regression", help="Exit 3 if B is clearly worse, overall or in any ability."
        ),
    ] = False,
    keep_own_cases: Annotated[
        bool, _Option("--keep-own-cases", help="Count the cases that A or B helped to choose.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Tell which of two evaluated models has more spatial skill, or that it is too close."""
    from groundqa.scoring.comparison import compare_evaluations
    from groundqa.scoring.figures import regression_lines, verdict_text
    from groundqa_cli.progress import showing_steps
    from groundqa_cli.scores import print_comparison

    with showing_steps():
        comparison = compare_evaluations(a, b, by=by, keep_own_cases=keep_own_cases)
    _warn_of_caveats(comparison)
    if as_json:
        print_json(comparison.model_dump(mode="json"))
    else:
        print_comparison(comparison)
    if fail_on_regression:
        for line in regression_lines(comparison):
            (warn if as_json else say)(line)
        if comparison.regressions:
            raise typer.Exit(REGRESSION_EXIT_CODE)
        if comparison.undecided not in (None, "too_close"):  # or a broken run would pass the check
            raise InputError(f"no regression could have been seen. {verdict_text(comparison)}")
        if (comparison.max_images_b or math.inf) < (comparison.max_images_a or math.inf):
            raise InputError(
                "no regression could have been seen in the cases that only B refused; raise its "
                "endpoint's limit on images, and evaluate it again with --reuse"
            )


def _warn_of_caveats(comparison: "Comparison") -> None:
    from groundqa.scoring.advice import misfit_advice

    if comparison.outdated:
        warn("the dataset's cases or labels have changed since; `eval --reuse` scores the new ones")
    if comparison.own_cases:
        warn(
            "cases left out because A or B helped to choose them, as the dataset's author, oracle "
            f"or verifier: {comparison.own_cases}; --keep-own-cases counts them"
        )
    if comparison.left_out:
        warn(f"cases left out because only one evaluation has them: {comparison.left_out}")
    for side, most in (("A", comparison.max_images_a), ("B", comparison.max_images_b)):
        if most:
            warn(f"{side} refused the cases with more images than {most}, which are left out")
    if comparison.unanswered:
        warn(f"cases errored or missing on a side, counted as not correct: {comparison.unanswered}")
    for side, misfit in (("A", comparison.point_misfit_a), ("B", comparison.point_misfit_b)):
        if misfit:
            warn(f"{side}: {misfit_advice(misfit).with_flags}")
