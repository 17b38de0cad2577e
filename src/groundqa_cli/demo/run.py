"""The built-in sample through a stack of its own, from the recording to a choice."""

import os
import shlex
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from groundqa.chat.catalog import catalog_path
from groundqa.client import Client
from groundqa.dataset import layout
from groundqa.dataset.cases import load_cases
from groundqa.dataset.summary import RunSummary
from groundqa.errors import GroundQAError, InputError
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.files import durable
from groundqa.reports.dataset import write_report
from groundqa.sample import SAMPLE_SPEC, write_sample_recording
from groundqa.scoring import store
from groundqa_cli.decisions import print_board
from groundqa_cli.demo.baselines import answer_by_boxes, commonest_answers
from groundqa_cli.demo.page import (
    CANDIDATES,
    DETECTOR,
    EVALS,
    GUESSER,
    HEAD_START,
    PAGE,
    SMOLVLM,
    board_of,
    write_page,
)
from groundqa_cli.remote import check_succeeded, follow
from groundqa_cli.stack.local import only_stack_of, running_stack
from groundqa_cli.terminal import say, stderr, warn
from groundqa_common.settings import ClusterSettings
from groundqa_perception.connect import open_perception

_MARK = ".groundqa-demo"  # in a folder whose content the next demo may replace
_DATASET = (*layout.LISTS, layout.AUDIT, "assets", "masks", "splits")
_OUTPUT = (*_DATASET, "report.html", PAGE, *(one.report for one in CANDIDATES))
_SHARED_STATE = ("DATABASE_URL", "BROKER_URL", "RECORDING_DIRS", "SERVER", "TOKEN")


def run_demo(output: Path, home: Path, *, evaluate: bool) -> None:
    """Leave the dataset and its pages in `output`, and the stack's own state in `home`."""
    _claim(output, [output / name for name in _OUTPUT], "choose another --output")
    with only_stack_of(home):
        state = [path for path in home.iterdir() if path.name not in (_MARK, "up.lock", "cache")]
        _claim(home, state, "move it away")
        _remove(state)
    with _environment_of(home) as settings:
        recording = write_sample_recording(settings.recording_folders[0] / "sample.db")
        durable.write_text(catalog_path(settings), f'[models."{SMOLVLM.model}"]\n')
        with (
            running_stack(settings, port=0, slots=1) as stack,  # each slot would load the model
            Client(stack.url, stack.admin_token) as client,
        ):
            run = _generate(client, recording, output)
            evaluate &= run["summary"]["accepted_question_count"] > 0
            if evaluate:
                served = settings.model_copy(update={"triton_url": stack.triton_url})
                _evaluate_baselines(Path(run["output"]), served)
                _evaluate_smolvlm(client, run["id"], home)
    page, *_ = write_report(output)
    if evaluate:
        page = _choose(output, home)
    say(f"\nOpen this page: {page}")
    say(f"The same data in the dashboard: GROUNDQA_HOME={shlex.quote(str(home))} groundqa up")


def _generate(client: Client, recording: Path, output: Path) -> dict[str, Any]:
    stderr.print("Measuring the answers along a short walk through a garage.")
    run = follow(client, client.submit({"recording": recording.name, **SAMPLE_SPEC})["id"])
    check_succeeded(run)
    _remove([output / name for name in _OUTPUT])
    shutil.copytree(run["output"], output, dirs_exist_ok=True)
    summary = RunSummary.model_validate(run["summary"])
    say(
        f"{summary.accepted_question_count} questions have a measured answer, and "
        f"{summary.rejected_question_count} were rejected because the evidence left a doubt."
    )
    if summary.why_no_questions:
        warn(f"No questions: {summary.why_no_questions}")
    return run


def _evaluate_baselines(dataset: Path, settings: ClusterSettings) -> None:
    cases, perception = load_cases(dataset), open_perception(settings)
    with stderr.status("Asking the two baselines."):
        by_boxes = [answer_by_boxes(one.question, dataset / one.image, perception) for one in cases]
        guesses = commonest_answers(dataset, cases)
        for candidate, answers in ((DETECTOR, by_boxes), (GUESSER, guesses)):
            path = settings.home / f"{candidate.model}.jsonl"
            rows = ({"id": c.id, "answer": a} for c, a in zip(cases, answers, strict=True))
            durable.write_jsonl(path, rows)
            target = Target(dataset, None, False, settings.home / EVALS / candidate.folder)
            evaluate_predictions(target, path, blind=False, points=None)


def _evaluate_smolvlm(client: Client, run_id: str, home: Path) -> None:
    evaluation = client.evaluate(run_id, SMOLVLM.model)
    with stderr.status("Asking SmolVLM."):
        [evaluation] = deque(client.follow_evaluation(evaluation["id"]), maxlen=1)
    if evaluation["status"] != "succeeded":
        raise GroundQAError(f"the dataset is made, but not evaluated: {evaluation['error']}")
    [scores] = home.glob(f"users/**/{store.SUMMARY}")
    folder = shutil.copytree(scores.parent, home / EVALS / SMOLVLM.folder)
    client.download_report(evaluation["id"], folder / store.REPORT)


def _choose(output: Path, home: Path) -> Path:
    """Print the choice, and return the page that shows it."""
    for one in CANDIDATES:
        shutil.copyfile(home / EVALS / one.folder / store.REPORT, output / one.report)
        say(f"\n{one.model}: {one.description}")
    board = board_of(home / EVALS)
    say("")
    print_board(board)
    say(HEAD_START)
    return write_page(output, home, board)


def _claim(folder: Path, replaced: list[Path], advice: str) -> None:
    if not (folder / _MARK).exists() and (taken := next(filter(Path.exists, replaced), None)):
        raise InputError(f"the demo would replace {taken}; {advice}")
    durable.write_text(folder / _MARK, "`groundqa demo` replaces what it wrote in this folder.\n")


def _remove(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


@contextmanager
def _environment_of(home: Path) -> Iterator[ClusterSettings]:
    """The stack's children read the environment, which must not lead them to the user's server."""
    original = dict(os.environ)
    for name in (*(f"GROUNDQA_{n}" for n in _SHARED_STATE), "OPENAI_BASE_URL", "OPENAI_API_KEY"):
        os.environ.pop(name, None)
    os.environ["GROUNDQA_HOME"] = str(home)
    try:
        yield ClusterSettings.from_env()
    finally:
        os.environ.clear()
        os.environ.update(original)
