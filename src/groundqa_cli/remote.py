"""`groundqa generate` on a server: submit, show progress, and print the summary."""

import re
from pathlib import Path
from typing import Any

import typer

from groundqa.client import Client
from groundqa.dataset.summary import RunSummary
from groundqa.errors import GroundQAError
from groundqa.spec import RunSpec
from groundqa_cli.progress import showing_stages
from groundqa_cli.summary import print_summary
from groundqa_cli.terminal import print_json, stderr, warn

_POLLS_BEFORE_EXPLAINING = 4  # every run waits for a moment, which is not news


def submit_and_follow(spec: RunSpec, server: str, *, as_json: bool) -> None:
    with Client(server) as client:
        run = client.submit(spec.model_dump(exclude_unset=True))
        run_id = run["id"]
        stderr.print(f"Submitted run {run_id}")
        for warning in run["warnings"]:
            warn(warning)
        try:
            run = follow(client, run_id)
        except KeyboardInterrupt:
            warn(f"The run goes on; `groundqa runs cancel {run_id}` stops it.")
            raise typer.Abort from None
    if as_json:
        outcome = {key: run[key] for key in ("id", "status", "frames", "output", "warnings")}
        print_json(outcome | (run["summary"] or {}))
    elif run["summary"]:
        print_summary(RunSummary.model_validate(run["summary"]), Path(run["output"]))
    check_succeeded(run)
    if run["summary"]["why_no_questions"]:
        raise typer.Exit(1)


def follow(client: Client, run_id: str) -> dict[str, Any]:
    """Show progress, and each reason for waiting once, until the run has ended."""
    explained: set[str] = set()
    polls_waiting = 0
    with showing_stages() as show:
        for run in client.follow(run_id):
            if run["stage"]:
                show(run["stage"], *_stage_counts(run["stage"], run["frames"]))
            reason = run["waiting"]
            polls_waiting = polls_waiting + 1 if reason else 0
            kind = re.sub(r"\d+", "", reason or "")  # a count of seconds makes no new reason
            if polls_waiting >= _POLLS_BEFORE_EXPLAINING and kind not in explained:
                explained.add(kind)
                warn(f"Waiting: {reason}")
    return run


def _stage_counts(stage: str, frames: dict[str, int]) -> tuple[int, int]:
    if stage == "observe":
        return frames["observed"] + frames["failed"], frames["total"]
    return (frames["done"], frames["observed"]) if stage == "ask" else (0, 1)


def check_succeeded(run: dict[str, Any]) -> None:
    if run["status"] != "succeeded":
        cause = f"failed: {run['error']}" if run["error"] else f"was {run['status']}"
        raise GroundQAError(f"run {run['id']} {cause}")
