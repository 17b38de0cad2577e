"""The built-in sample through a stack of its own, from the recording to a leaderboard."""

import os
import shlex
import shutil
import statistics
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from groundqa.chat.catalog import catalog_path
from groundqa.client import Client
from groundqa.dataset import layout
from groundqa.dataset.cases import Case, load_cases
from groundqa.dataset.summary import RunSummary
from groundqa.errors import GroundQAError, InputError
from groundqa.evaluation import Target, evaluate_predictions
from groundqa.files import durable
from groundqa.reports.dataset import write_report
from groundqa.sample import SAMPLE_SPEC, write_sample_recording
from groundqa.scoring import store
from groundqa.scoring.ranking import Board, Entrant, rank
from groundqa.scoring.summary import read_summary
from groundqa_cli.decisions import print_board
from groundqa_cli.remote import check_succeeded, follow
from groundqa_cli.stack.local import only_stack_of, running_stack
from groundqa_cli.terminal import say, stderr, warn
from groundqa_common.settings import ClusterSettings

DEMO_MODEL = "hf:HuggingFaceTB/SmolVLM-500M-Instruct"  # the verifier, so it is downloaded already
GUESSER = "commonest-answer"
REPORT, GUESSER_REPORT = "evaluation.html", f"{GUESSER}.html"

_MARK = ".groundqa-demo"  # in a folder whose content the next demo may replace
_DATASET = (*layout.LISTS, layout.AUDIT, "assets", "masks", "splits")
_OUTPUT = (*_DATASET, "report.html", REPORT, GUESSER_REPORT)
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
        durable.write_text(catalog_path(settings), f'[models."{DEMO_MODEL}"]\n')
        with (
            running_stack(settings, port=0, slots=1) as stack,  # each slot would load the model
            Client(stack.url, stack.admin_token) as client,
        ):
            run = _generate(client, recording, output)
            has_cases = run["summary"]["accepted_question_count"]
            board = _evaluate(client, run, output, home) if evaluate and has_cases else None
    page, *_ = write_report(output, board=board)
    say(f"Open this page to see every label over its evidence: {page}")
    say(f"The same data in the dashboard: GROUNDQA_HOME={shlex.quote(str(home))} groundqa up")


def _generate(client: Client, recording: Path, output: Path) -> dict[str, Any]:
    stderr.print("Measuring the answers in twelve views of one photograph.")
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


def _evaluate(client: Client, run: dict[str, Any], output: Path, home: Path) -> Board:
    evaluation = client.evaluate(run["id"], DEMO_MODEL)
    with stderr.status("Asking SmolVLM."):
        [evaluation] = deque(client.follow_evaluation(evaluation["id"]), maxlen=1)
    if evaluation["status"] != "succeeded":
        raise GroundQAError(f"the dataset is made, but not evaluated: {evaluation['error']}")
    client.download_report(evaluation["id"], output / REPORT)
    [scores] = home.glob(f"users/**/{store.SUMMARY}")

    dataset, guesses = Path(run["output"]), home / f"{GUESSER}.jsonl"
    durable.write_jsonl(guesses, _commonest_answers(load_cases(dataset)))
    target = Target(dataset, None, False, home / GUESSER)
    guessed = evaluate_predictions(target, guesses, blind=False, points="unit")
    shutil.copyfile(guessed.report, output / GUESSER_REPORT)

    [board] = rank([Entrant(read_summary(scores.parent), REPORT), Entrant(guessed, GUESSER_REPORT)])
    say(f"{GUESSER} never looks at an image. It gives each question its usual answer.")
    print_board(board)
    return board


def _commonest_answers(cases: list[Case]) -> Iterator[dict[str, object]]:
    """The best that can be done from the text alone. For a point, that is the image's middle."""
    answers: defaultdict[str, list[Any]] = defaultdict(list)
    for case in cases:
        answers[case.question].append(
            (0.5, 0.5) if case.answer.type == "point" else case.answer.value
        )
    return ({"id": case.id, "answer": statistics.mode(answers[case.question])} for case in cases)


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
