"""/runs"""

from typing import Annotated

import structlog
from fastapi import APIRouter, Depends, Response
from fastapi.concurrency import run_in_threadpool

from groundqa.spec import MAX_SPEC_CHARS, RunSpec
from groundqa_api.runs import service
from groundqa_api.runs.schemas import FRAME_STATUS, Frame, FrameStatus, Run, frame_view, run_view
from groundqa_common import datasets
from groundqa_common.db.tables import Batch, Status, User
from groundqa_common.queue import batches, progress
from groundqa_common.queue.runs import RUN
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import (
    CurrentUser,
    IdempotencyKey,
    Page,
    Paging,
    Resources,
    Server,
)
from groundqa_common.web.tasks import Patience, once_planned, wait_for

router = APIRouter(prefix="/runs", tags=["runs"])
log = structlog.get_logger()


@router.post("", status_code=202, openapi_extra=documented_as(RunSpec))
async def submit_run(
    server: Server,
    user: CurrentUser,
    spec: Annotated[RunSpec, Depends(json_body(RunSpec, MAX_SPEC_CHARS))],
    response: Response,
    patience_s: Patience,
    idempotency_key: IdempotencyKey = None,
) -> Run:
    """Queue a spec. Frames that its output already holds are not made again."""
    run = await run_in_threadpool(service.submit, server, user, spec, idempotency_key)
    run = await once_planned(server, run, patience_s, service.withdraw)
    log.info("submitted", run_id=run.id, user=user.name, frames=run.total)
    response.headers["Location"] = f"/runs/{run.id}"
    return await run_in_threadpool(_view, server, run)


@router.get("")
def list_runs(
    server: Server, user: CurrentUser, paging: Paging, status: Status | None = None
) -> Page[Run]:
    """Your runs and those shared with the lab, newest first. An admin sees all."""
    with server.database.read() as session:
        runs, total = batches.list_visible(
            session, user, RUN, status=status, offset=paging.offset, limit=paging.limit
        )
        return Page(items=[run_view(session, run, with_summary=False) for run in runs], total=total)


@router.get("/{id}")
def get_run(server: Server, user: CurrentUser, id: str) -> Run:
    with server.database.read() as session:
        return run_view(session, batches.get_visible(session, user, RUN, id))


@router.get("/{id}/frames")
def list_frames(
    server: Server, user: CurrentUser, id: str, paging: Paging, status: FrameStatus | None = None
) -> Page[Frame]:
    kinds = [kind for kind, shown in FRAME_STATUS.items() if shown == status] if status else None
    with server.database.read() as session:
        run = batches.get_visible(session, user, RUN, id)
        jobs, total = progress.list_jobs(session, run, kinds, paging.offset, paging.limit)
        return Page(items=[frame_view(run, job) for job in jobs], total=total)


@router.post("/{id}/cancel")
def cancel_run(server: Server, user: CurrentUser, id: str) -> Run:
    """Stop the models. The status becomes `cancelled` once the observed frames are written out."""
    return _view(server, service.cancel(server, user, id))


@router.post("/{id}/retry")
def retry_run(server: Server, user: CurrentUser, id: str) -> Run:
    """Queue the frames that failed or were cancelled."""
    return _view(server, service.retry(server, user, id))


@router.put("/{id}/share")
def share_run(server: Server, user: CurrentUser, id: str) -> Run:
    """Share the run's dataset, as `PUT /datasets/{id}/share` does."""
    return _set_shared(server, user, id, shared=True)


@router.delete("/{id}/share")
def unshare_run(server: Server, user: CurrentUser, id: str) -> Run:
    return _set_shared(server, user, id, shared=False)


@router.delete("/{id}", status_code=204)
async def delete_run(server: Server, user: CurrentUser, id: str, patience_s: Patience) -> None:
    """Delete a run that has ended, and the dataset that it created unless that holds other work."""
    if deletion := await run_in_threadpool(service.delete, server, user, id):
        await wait_for(server, deletion, patience_s)


def _set_shared(server: Resources, user: User, run_id: str, *, shared: bool) -> Run:
    with server.database.write() as session:
        run = batches.get_controlled(session, user, RUN, run_id)
        datasets.set_shared(session, datasets.get_controlled(session, user, run_id), shared=shared)
    return _view(server, run)


def _view(server: Resources, run: Batch) -> Run:
    with server.database.read() as session:
        return run_view(session, run)
