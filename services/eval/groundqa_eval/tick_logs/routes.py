"""/tick-logs"""

from tempfile import TemporaryFile
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from groundqa.errors import InputError
from groundqa.ticks.archive import DEFAULT_LIMITS
from groundqa_common.web.bodies import FILE_SCHEMA, body_of_types, documented_as, json_body
from groundqa_common.web.concurrency import LIMIT_UPLOADS
from groundqa_common.web.dependencies import Page, Paging, Server
from groundqa_eval.replays.service import delete_log
from groundqa_eval.tick_logs import service, transfer
from groundqa_eval.tick_logs.schemas import JudgingRequest, TickLog, TickLogSummary
from groundqa_eval.tick_logs.shelf import Shelf
from groundqa_eval.tick_logs.transfer import MAX_NAME_CHARS, in_turn

router = APIRouter(prefix="/tick-logs", tags=["tick logs"])
Logs = Annotated[service.LogShelf, Depends()]


def _check_is_kept(shelf: Logs, id: str) -> None:
    shelf.folder(id)


OWN_LOG = Depends(_check_is_kept)  # so that another's log is not found, whatever the body

_FORM = {
    "type": "object",
    "required": ["log"],
    "properties": {"log": FILE_SCHEMA, "gt": FILE_SCHEMA},
}
_BODY = body_of_types({"multipart/form-data": _FORM, "application/octet-stream": FILE_SCHEMA})


@router.post("", status_code=201, dependencies=[LIMIT_UPLOADS], openapi_extra=_BODY)
async def upload_tick_log(
    shelf: Logs,
    request: Request,
    response: Response,
    name: Annotated[str, Query(max_length=MAX_NAME_CHARS)] = "",
) -> TickLog:
    """Keep a zipped question, session or folder of sessions.

    The body is the zip, or a form with the zip as `log` and, to have answers judged, challenge
    ground truth as `gt`. Limits: 4 GiB zipped, 8 GiB unpacked, 100,000 members, 5,000 questions.
    """
    receive = _from_form if transfer.is_form(request) else _from_body
    log = await receive(request, shelf, name.strip())
    response.headers["Location"] = f"/tick-logs/{log.id}"
    return log


@router.get("")
def list_tick_logs(shelf: Logs, paging: Paging) -> Page[TickLogSummary]:
    """Your logs, newest first."""
    return shelf.page(paging, TickLogSummary)


@router.get("/{id}")
def get_tick_log(shelf: Logs, id: str) -> TickLog:
    return service.show(shelf, id)


@router.delete("/{id}", status_code=204)
def delete_tick_log(server: Server, shelf: Logs, id: str) -> None:
    """Delete a log and its replays."""
    delete_log(server, shelf, id)


@router.get("/{id}/reports/{number}", response_class=HTMLResponse)
async def get_tick_report(shelf: Logs, id: str, number: int) -> HTMLResponse:
    """One question's self-contained page. The first request draws it, and later ones are quick."""
    return transfer.report_page(await in_turn(service.own_report, shelf, id, number))


@router.post(
    "/{id}/verdicts",
    dependencies=[OWN_LOG, LIMIT_UPLOADS],
    openapi_extra=documented_as(JudgingRequest),
)
async def judge_tick_log(
    server: Server,
    shelf: Logs,
    id: str,
    request: Annotated[JudgingRequest, Depends(json_body(JudgingRequest))],
) -> TickLog:
    """Say of each final answer, by a dataset's map, if it is right, wrong or cannot be told."""
    return await in_turn(service.judge_by_map, server, shelf, id, request.dataset_id)


@router.get("/{id}/maps/{number}", response_class=Response)
def get_judged_map(shelf: Logs, id: str, number: int) -> Response:
    """One question's verdict over the map, as an SVG."""
    headers = {"Content-Security-Policy": "sandbox", "Cache-Control": "private"}
    return Response(service.map_of(shelf, id, number), media_type="image/svg+xml", headers=headers)


async def _from_body(request: Request, shelf: Shelf, name: str) -> TickLog:
    with shelf.draft() as scratch, TemporaryFile(dir=scratch) as zipped:
        async for chunk in transfer.body_of(request, shelf, DEFAULT_LIMITS.zip_bytes):
            await run_in_threadpool(zipped.write, chunk)
        return await in_turn(service.store, shelf, name, zipped, None)


async def _from_form(request: Request, shelf: Shelf, name: str) -> TickLog:
    async with transfer.form_of(request, shelf, DEFAULT_LIMITS.zip_bytes) as form:
        # Upload tools have their own names for a lone file, most often "file".
        field = "log" if "log" in form else next((f for f in form if f not in ("gt", "name")), "")
        if (log := transfer.file_in(form, field)) is None:
            raise InputError("the form has no log; with curl, write -F log=@FILE.zip")
        name = name or transfer.text_in(form, "name")
        return await in_turn(service.store, shelf, name, log.file, transfer.file_in(form, "gt"))
