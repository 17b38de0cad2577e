"""/tick-logs/{id}/replays"""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse

from groundqa_common.db.tables import Batch
from groundqa_common.web.bodies import documented_as, json_body
from groundqa_common.web.dependencies import (
    CurrentUser,
    IdempotencyKey,
    Page,
    Paging,
    Resources,
    Server,
)
from groundqa_eval.replays import service
from groundqa_eval.replays.schemas import Replay, ReplayRequest, replay_view
from groundqa_eval.tick_logs.routes import OWN_LOG, Logs
from groundqa_eval.tick_logs.transfer import in_turn, report_page

router = APIRouter(prefix="/tick-logs/{id}/replays", tags=["tick logs"])


@router.post(
    "", status_code=202, dependencies=[OWN_LOG], openapi_extra=documented_as(ReplayRequest)
)
def submit_replay(
    server: Server,
    shelf: Logs,
    id: str,
    request: Annotated[ReplayRequest, Depends(json_body(ReplayRequest))],
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Replay:
    """Send each tick's prompts and image to a listed model. The path stays the logged one."""
    batch = service.submit(server, shelf, id, request, idempotency_key)
    response.headers["Location"] = f"/tick-logs/{id}/replays/{batch.id}"
    return _view(server, batch)


@router.get("", dependencies=[OWN_LOG])
def list_replays(server: Server, shelf: Logs, id: str, paging: Paging) -> Page[Replay]:
    """This log's replays, newest first."""
    with server.database.read() as session:
        page, total = service.page(session, shelf.user, id, paging)
        return Page(items=[replay_view(session, batch) for batch in page], total=total)


@router.get("/{replay_id}")
def get_replay(server: Server, user: CurrentUser, id: str, replay_id: str) -> Replay:
    with server.database.read() as session:
        return replay_view(session, service.get(session, user, id, replay_id))


@router.post("/{replay_id}/cancel")
def cancel_replay(server: Server, user: CurrentUser, id: str, replay_id: str) -> Replay:
    """Stop asking. The replies so far are kept."""
    return _view(server, service.cancel(server, user, id, replay_id))


@router.post("/{replay_id}/retry")
def retry_replay(server: Server, user: CurrentUser, id: str, replay_id: str) -> Replay:
    """Ask the ticks that failed or were not asked."""
    return _view(server, service.retry(server, user, id, replay_id))


@router.delete("/{replay_id}", status_code=204)
def delete_replay(server: Server, shelf: Logs, id: str, replay_id: str) -> None:
    """Delete a replay that has ended, and its replies unless another one uses them."""
    service.delete(server, shelf, id, replay_id)


@router.get("/{replay_id}/reports/{number}", response_class=HTMLResponse)
async def get_replay_report(
    server: Server, shelf: Logs, id: str, replay_id: str, number: int
) -> HTMLResponse:
    """One question's player, with both models' outputs."""
    return report_page(await in_turn(service.report, server, shelf, id, replay_id, number))


def _view(server: Resources, batch: Batch) -> Replay:
    with server.database.read() as session:
        return replay_view(session, batch)
