"""`groundqa runs`"""

from datetime import timedelta
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Column

import groundqa  # its `Client` is loaded on first use, so other commands start quickly
from groundqa_cli.terminal import JsonFlag, print_json, print_table, say

app = typer.Typer(help="Watch and control runs on a server. The token is GROUNDQA_TOKEN.")

RunId = Annotated[str, typer.Argument(metavar="ID")]
Server = Annotated[
    str | None, typer.Option(help="Default: GROUNDQA_SERVER, else this machine's `groundqa up`.")
]
_FAILURES_SHOWN = 5


def _status(run: dict[str, Any]) -> str:
    if run["ending_as"]:
        return f"{run['ending_as']}, writing out"
    return f"running: {run['stage']}" if run["status"] == "running" else str(run["status"])


def _frames(run: dict[str, Any]) -> str:
    frames = run["frames"]
    text = "{done}/{total}".format(**frames)
    if frames["observed"] > frames["done"]:
        text += f", {frames['observed']} observed"
    return text + (f", {frames['failed']} failed" if frames["failed"] else "")


def _print_run(run: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(run)
        return
    rate, left_s = run["frames_per_s"], run["time_left_s"]
    lines = {
        "Run": f"{run['id']} ({run['owner']}{', shared' if run['shared'] else ''})",
        "Status": _status(run),
        "Frames": _frames(run),
        "Rate": rate and f"{rate:.3g} frames/s, {timedelta(seconds=round(left_s))} left",
        "Waiting": run["waiting"],
        "Error": run["error"],
        "Questions": run["summary"] and str(run["summary"]["accepted_question_count"]),
        "Recording": run["spec"]["recording"],
        "Dataset": run["output"],
    }
    for label, text in lines.items():
        if text:
            say(f"{label:<10} {text}")


@app.command("list")
def list_runs(
    status: Annotated[str | None, typer.Option(help="Only those with this status.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many to show.")] = 50,
    server: Server = None,
    as_json: JsonFlag = False,
) -> None:
    """List runs, newest first."""
    runs = list(islice(groundqa.Client(server).runs(status=status), limit))
    if as_json:
        print_json(runs)
    elif runs:
        rows = (
            (run["id"], run["owner"], _status(run), _frames(run), Path(run["output"]).name)
            for run in runs
        )
        print_table([Column("ID", min_width=16), "Owner", "Status", "Frames", "Dataset"], rows)
    else:
        say("No runs.")


@app.command()
def show(run_id: RunId, server: Server = None, as_json: JsonFlag = False) -> None:
    """Show a run's progress, why it waits, and why frames failed."""
    client = groundqa.Client(server)
    run = client.run(run_id)
    _print_run(run, as_json)
    if run["frames"]["failed"] and not as_json:
        for frame in islice(client.frames(run_id, status="failed"), _FAILURES_SHOWN):
            say(f"  frame {frame['index']}: {frame['error']}")


@app.command()
def cancel(run_id: RunId, server: Server = None, as_json: JsonFlag = False) -> None:
    """Stop a run's models. The frames that they have observed are kept and written out."""
    _print_run(groundqa.Client(server).cancel(run_id), as_json)


@app.command()
def retry(run_id: RunId, server: Server = None, as_json: JsonFlag = False) -> None:
    """Queue a run's failed or cancelled frames again."""
    _print_run(groundqa.Client(server).retry(run_id), as_json)


@app.command()
def download(
    run_id: RunId,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, or a folder to put NAME.zip in.")
    ] = None,
    server: Server = None,
) -> None:
    """Save a run's dataset as a zip, and print its path."""
    say(groundqa.Client(server).download(run_id, (output or Path()).expanduser()))


@app.command()
def share(
    run_id: RunId,
    stop: Annotated[bool, typer.Option("--stop", help="Make it private again.")] = False,
    server: Server = None,
    as_json: JsonFlag = False,
) -> None:
    """Let every user read, review and evaluate a run's dataset."""
    _print_run(groundqa.Client(server).share(run_id, not stop), as_json)


@app.command()
def delete(run_id: RunId, server: Server = None) -> None:
    """Delete a run that has ended, and its dataset unless another run also wrote to it."""
    groundqa.Client(server).delete(run_id)
    say(f"Deleted run {run_id}")
