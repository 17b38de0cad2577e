"""`groundqa serve`: one service in the foreground, as containers and Slurm jobs run it."""

import os
import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from groundqa.jobs.database import Database
    from groundqa.jobs.settings import ClusterSettings

app = typer.Typer(help="Run one service of a cluster. Each stops gracefully on SIGTERM.")

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


def _prepare(service: str) -> tuple["ClusterSettings", "Database"]:
    from groundqa.jobs.database import Database
    from groundqa.jobs.logs import configure_logging
    from groundqa.jobs.settings import ClusterSettings

    configure_logging(service)
    settings = ClusterSettings.from_env()
    return settings, Database.migrated(settings, patience_s=60)


@app.command()
def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """The HTTP API. Run any number."""
    from groundqa_api.app import create_app, serve

    serve(create_app(*_prepare("api")), host, port)


@app.command()
def scheduler() -> None:
    """Sends jobs to the broker fairly, and takes back those of dead workers. Run one or more."""
    from groundqa_worker.scheduler import Scheduler

    service, stop = Scheduler(*_prepare("scheduler")), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    service.run(stop)


@app.command()
def worker(
    slots: Annotated[int, typer.Option(min=1, max=256, help="Jobs to work on at once.")] = 2,
) -> None:
    """Makes frames. Run any number."""
    from groundqa.jobs.runs import RUN
    from groundqa_worker.frames import FrameWork
    from groundqa_worker.worker import run_worker

    settings, database = _prepare("worker")
    database.close()
    raise typer.Exit(run_worker(settings, {RUN: FrameWork}, slots))


@app.command()
def perception(
    host: Host = "127.0.0.1",
    port: Port = 8001,
    metrics_port: Port = 8002,
    run_dir: Annotated[
        Path | None, typer.Option(help="A scratch folder for this server alone.")
    ] = None,
) -> None:
    """Triton with the detector and the segmenter, over gRPC. Run one for each GPU."""
    import socket

    from groundqa.settings import Settings
    from groundqa_perception.launcher import triton_command

    run_dir = run_dir or Settings.from_env().home / "triton" / f"{socket.gethostname()}-{port}"
    command = triton_command(run_dir, port, metrics_port, host=host)
    os.chdir(command.cwd)
    os.execve(command.argv[0], command.argv, command.env)
