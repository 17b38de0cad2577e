"""Errors as RFC 9457 problem documents."""

import errno
import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from groundqa.dataset.writers import BeingWritten
from groundqa.errors import (
    GroundQAError,
    InputError,
    ModelMismatch,
    Outage,
    describe_findings,
    first_findings,
)
from groundqa.redaction import without_addresses
from groundqa.reports.rendering import render
from groundqa.steps import Abandoned
from groundqa_common.db.database import DatabaseDown
from groundqa_common.errors import Conflict, Forbidden, LimitReached, NoRoom, NotFound
from groundqa_common.web.disk import DISK_IS_FULL

MEDIA_TYPE = "application/problem+json"
DATABASE_IS_DOWN = "the database is unavailable or busy; try again, or tell the operator"
MAX_DETAIL_CHARS = 4000  # a message may quote the request
STATUSES: dict[type[GroundQAError], int] = {
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    BeingWritten: 409,
    LimitReached: 429,
    NoRoom: 507,
    InputError: 422,
    Outage: 503,
    ModelMismatch: 503,
    GroundQAError: 422,
}
_CODES = {status: kind.code for kind, status in reversed(STATUSES.items())} | {
    **dict.fromkeys((400, 405, 406, 415), InputError.code),
    401: "not_signed_in",
    413: "too_large",
}
_PAGE_TITLES = {403: "Private", 404: "Not found", 409: "Not ready", 422: "This link is not valid"}

log = structlog.get_logger()


PROBLEM_RESPONSES: dict[int | str, dict[str, Any]] = {
    "default": {
        "description": "A problem document (RFC 9457). `detail` names the cause and the fix.",
        "content": {
            MEDIA_TYPE: {"schema": {"type": "object", "required": ["status", "detail", "code"]}}
        },
    }
}


def problem(
    status: int,
    detail: object,
    errors: Sequence[dict[str, str]] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    title, text = HTTPStatus(status).phrase, str(detail)[:MAX_DETAIL_CHARS]
    document: dict[str, Any] = {
        "type": "about:blank",
        "title": title,
        "status": status,
        "detail": text,
    }
    if isinstance(detail, GroundQAError):
        document |= {"code": detail.code, "field": detail.field}
    else:
        document |= {"code": _CODES.get(status, GroundQAError.code), "field": None}
    # As ASCII, because the text may quote a request that held half a surrogate pair.
    return Response(json.dumps(document | {"errors": errors}), status, headers, MEDIA_TYPE)


def answer_errors_with_problems(app: FastAPI) -> None:
    @app.exception_handler(GroundQAError)
    async def _ours(request: Request, error: GroundQAError) -> Response:
        status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
        if status != 503:
            return _page_or_problem(request, status, error)
        log.warning("unavailable", cause=str(error))
        # A driver's message may also name the host, the user and the database in prose.
        detail = DATABASE_IS_DOWN if isinstance(error, DatabaseDown) else without_addresses(error)
        told = GroundQAError(detail, code=error.code, field=error.field)
        return _page_or_problem(request, status, told, {"Retry-After": "5"})

    @app.exception_handler(HTTPException)
    async def _http(request: Request, error: HTTPException) -> Response:
        if error.status_code == 401 and _is_from_a_link(request):
            return _sign_in_page(request, error.headers)
        return _page_or_problem(request, error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def _invalid(request: Request, error: RequestValidationError) -> Response:
        findings = [{**finding, "loc": finding["loc"][1:]} for finding in error.errors()]
        errors = first_findings(findings)
        refusal = InputError(describe_findings(findings), field=errors[0].field or None)
        if _is_from_a_link(request):
            return _page_or_problem(request, 422, refusal)
        return problem(422, refusal, [error._asdict() for error in errors])

    @app.exception_handler(ClientDisconnect)
    async def _gone(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "the request ended before its body did")

    @app.exception_handler(Abandoned)
    async def _left(_: Request, __: Abandoned) -> Response:
        return problem(400, "the client left, so the work was stopped")

    app.add_middleware(_AnswerCrashes)


def _is_from_a_link(request: Request) -> bool:
    wants_a_page = request.headers.get("accept", "").startswith("text/html,application/xhtml")
    return wants_a_page and request.method == "GET" and "authorization" not in request.headers


def _page_or_problem(
    request: Request, status: int, detail: object, headers: Mapping[str, str] | None = None
) -> Response:
    """Answer a person who followed a link with a page, and a program with a problem document."""
    if not _is_from_a_link(request):
        return problem(status, detail, headers=headers)
    title = _PAGE_TITLES.get(status, HTTPStatus(status).phrase)
    page = render("problem.html", title=title, detail=str(detail)[:MAX_DETAIL_CHARS])
    return HTMLResponse(page.encode(errors="replace"), status, headers)


def _sign_in_page(request: Request, headers: Mapping[str, str] | None) -> Response:
    """Lead a browser through the dashboard's sign-in, and back to what it asked for."""
    wanted = request.url.path + (f"?{request.url.query}" if request.url.query else "")
    address = f"/#/sign-in?next={quote(wanted, safe='')}"
    page = f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">'
    return HTMLResponse(f'{page}<a href="{address}">Sign in</a>', 401, headers)


class _AnswerCrashes:
    """Starlette's own handler raises the error again, and Uvicorn then drops the connection."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def noting_answer(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self._app(scope, receive, noting_answer)
        except Exception as error:
            if has_answered:  # only a dropped connection tells the client that the body is cut
                raise
            log.exception("crashed", path=scope["path"])
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                response = problem(507, DISK_IS_FULL)
            else:
                response = problem(500, "the server failed; its log has the details")
            await response(scope, receive, send)
