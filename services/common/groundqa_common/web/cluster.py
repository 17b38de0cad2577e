"""/healthz, /readyz, /metrics, /cluster and /me"""

import shutil
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from groundqa import __version__
from groundqa.errors import Outage
from groundqa_common.db.tables import UserRole
from groundqa_common.queue import presence, progress
from groundqa_common.queue.presence import WorkerState
from groundqa_common.queue.progress import UserShare
from groundqa_common.web import disk
from groundqa_common.web.areas import UserArea, size_on_disk
from groundqa_common.web.dependencies import CurrentUser, Server
from groundqa_common.web.metrics import Metrics
from groundqa_common.web.perception import ServerHealth

router = APIRouter(tags=["cluster"])


class Health(BaseModel):
    status: str = "ok"
    version: str = __version__


class Cluster(BaseModel):
    problem: str | None = Field(description="Why nothing can run.")
    workers: list[WorkerState]
    perception: list[ServerHealth] = Field(description="Empty if workers run the models.")
    users: list[UserShare] = Field(description="Those with work under way.")


class Me(BaseModel):
    name: str
    role: UserRole
    weight: float
    limits: dict[str, int]


class DiskUse(BaseModel):
    total_bytes: int
    free_bytes: int
    quota_bytes: int | None = Field(description="The most that you may hold.")
    datasets: dict[str, int] = Field(description="Bytes, by name.")
    recordings: dict[str, int] = Field(description="Bytes of your uploads, by name.")


@router.get("/healthz")
async def health() -> Health:
    """This process answers. Runs can be queued even while the rest of the cluster is down."""
    return Health()


@router.get("/readyz")
def readiness(server: Server) -> Health:
    """503 unless a run could advance now, which includes a real inference."""
    # Anyone may ask, so the answers name no host. /cluster has more.
    try:
        with server.database.read() as session:
            problem = presence.why_nothing_runs(session)
    except Outage:
        problem = "the database is unavailable"
    if problem:
        raise Outage(problem.partition(":")[0])
    if not disk.has_free_space(server.settings, server.settings.home / "users"):
        raise Outage("the disk is full")
    servers = server.perception.health()
    if servers and all(one.problem for one in servers):
        raise Outage("no perception server answers")
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(server: Server, user: CurrentUser) -> Response:
    """For Prometheus. Any user's token will do, but only an admin's shows addresses."""
    return Response(generate_latest(Metrics(server, user)), media_type=CONTENT_TYPE_LATEST)


@router.get("/cluster")
def get_cluster(server: Server, user: CurrentUser) -> Cluster:
    perception = server.perception.health_for(user)
    with server.database.read() as session:
        return Cluster(
            problem=presence.why_nothing_runs(session),
            workers=presence.live_workers(session),
            perception=perception,
            users=progress.user_shares(session),
        )


@router.get("/me")
def get_me(server: Server, user: CurrentUser) -> Me:
    limits = server.settings.model_dump(
        include={"max_active_runs", "max_frames_per_run", "max_upload_mb"}
    )
    return Me(name=user.name, role=user.role, weight=user.weight, limits=limits)


@router.get("/me/disk")
def get_disk_use(server: Server, user: CurrentUser) -> DiskUse:
    """It visits every file, so ask when needed rather than polling."""
    area = UserArea(server.settings, user)
    area.root.mkdir(parents=True, exist_ok=True)
    quota_mb = disk.quota_mb(server.settings, user)
    return DiskUse(
        total_bytes=disk.used_bytes(area),
        free_bytes=shutil.disk_usage(area.root).free,
        quota_bytes=quota_mb and quota_mb << 20,
        datasets=_sizes_in(area.datasets),
        recordings=_sizes_in(area.uploads),
    )


def _sizes_in(folder: Path) -> dict[str, int]:
    sizes = {path.name: size_on_disk(path) for path in sorted(folder.glob("[!.]*"))}
    return {name: size for name, size in sizes.items() if size}
