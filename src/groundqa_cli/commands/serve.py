"""`groundqa serve`: one service in the foreground, as containers and Slurm jobs run it."""

import signal
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from groundqa_common.db.database import Database
    from groundqa_common.queue.work import WorkKinds
    from groundqa_common.settings import ClusterSettings

app = typer.Typer(help="Run one service of a cluster. Each stops gracefully on SIGTERM.")

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


def _prepare(service: str) -> tuple["ClusterSettings", "Database"]:
    from groundqa_common.db.database import Database
    from groundqa_common.logs import configure_logging
    from groundqa_common.settings import ClusterSettings

    configure_logging(service)
    settings = ClusterSettings.from_env()
    return settings, Database.migrated(settings, patience_s=60)


def _work_kinds() -> "WorkKinds":
    from groundqa_api.app import API_TASKS
    from groundqa_eval.app import EVAL_TASKS, EVAL_WORK
    from groundqa_worker.frames import STAGE_WORK

    return {**STAGE_WORK, **EVAL_WORK, **API_TASKS, **EVAL_TASKS}


@app.command()
def api(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    with_eval: Annotated[
        bool, typer.Option("--with-eval", help="Serve the eval service's routes here too.")
    ] = False,
) -> None:
    """Serve the HTTP API and the dashboard. Run any number."""
    from groundqa_api.app import API_ROUTERS
    from groundqa_common.web.app import create_app, serve
    from groundqa_eval.app import EVAL_ROUTERS
    from groundqa_worker.housekeeping import Housekeeper
    from groundqa_worker.stand_in import StandIn

    settings, database = _prepare("api")
    Housekeeper(settings, database, _work_kinds()).start()
    (stand_in := StandIn(settings, database, _work_kinds())).start()
    routers = (*API_ROUTERS, *EVAL_ROUTERS)
    application = both = create_app(settings, database, routers, stand_in.wake)
    if not with_eval:
        # Behind a proxy the two services share one address, and so this one's /docs.
        application = create_app(settings, database, API_ROUTERS, stand_in.wake)
        application.openapi = both.openapi  # type: ignore[method-assign]
    serve(application, host, port)


@app.command("eval")
def eval_service(host: Host = "127.0.0.1", port: Port = 8003) -> None:
    """Serve evaluations, reports, tick logs and challenge scores. Run any number."""
    from groundqa_common.web.app import create_app, serve
    from groundqa_eval.app import EVAL_ROUTERS

    serve(create_app(*_prepare("eval"), EVAL_ROUTERS), host, port)


@app.command()
def scheduler() -> None:
    """Send jobs to the broker fairly, and take back those of dead workers. Run one or more."""
    from groundqa_worker.scheduler import Scheduler

    service, stop = Scheduler(*_prepare("scheduler")), threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    service.run(stop)


@app.command()
def worker(
    slots: Annotated[
        int, typer.Option(min=1, max=256, help="How many frames to work on at once.")
    ] = 2,
    remote_slots: Annotated[
        int,
        typer.Option(
            min=0,
            max=256,
            help="Further slots, for evaluations over an endpoint, merges and uploads.",
        ),
    ] = 4,
) -> None:
    """Make frames and ask the models under evaluation. Run any number."""
    from groundqa_common.db.tables import Pool
    from groundqa_worker.worker import run_worker

    settings, database = _prepare("worker")
    database.close()
    pools = {Pool.compute: slots, Pool.remote: remote_slots}
    raise typer.Exit(run_worker(settings, _work_kinds(), pools))


@app.command()
def perception(
    host: Host = "127.0.0.1",
    port: Port = 8001,
    metrics_port: Port = 8002,
    run_dir: Annotated[
        Path | None, typer.Option(help="A scratch folder for this server alone.")
    ] = None,
) -> None:
    """Serve the vision models with Triton, over gRPC. Run one for each GPU."""
    from groundqa_perception.serving import serve

    raise typer.Exit(serve(host, port, metrics_port, run_dir))
