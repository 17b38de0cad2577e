"""Assembling and serving an application, from any service's routers."""

import time
from collections.abc import Callable, Sequence

import structlog
import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from groundqa import __version__
from groundqa_common.db.database import Database
from groundqa_common.settings import ClusterSettings
from groundqa_common.web import cluster, tasks
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.metrics import REQUEST_SECONDS
from groundqa_common.web.perception import PerceptionProbe
from groundqa_common.web.problems import PROBLEM_RESPONSES, answer_errors_with_problems

SHUTDOWN_PATIENCE_S = 10

log = structlog.get_logger()


def create_app(
    settings: ClusterSettings,
    database: Database,
    routers: Sequence[APIRouter],
    on_new_task: Callable[[], object] = lambda: None,
) -> FastAPI:
    """Whatever its routers, an application has health checks, metrics and problem documents."""
    app = FastAPIOffline(  # its /docs page needs no other host
        title="GroundQA",
        version=__version__,
        redoc_url=None,
        responses=PROBLEM_RESPONSES,
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.state.resources = Resources(settings, database, PerceptionProbe(settings), on_new_task)
    for router in (*routers, cluster.router, tasks.router):
        app.include_router(router)
    answer_errors_with_problems(app)
    app.add_middleware(_Observed)
    app.add_middleware(_Private)
    return app


def serve(app: FastAPI, host: str, port: int) -> None:
    """Answer until SIGTERM, then finish the requests in hand."""
    uvicorn.run(
        app,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=SHUTDOWN_PATIENCE_S,
    )


class _Private:
    """A shared cache takes an answer to a cookie for public, unless it is told otherwise."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")
                headers.setdefault("X-Content-Type-Options", "nosniff")
            await send(message)

        await self._app(scope, receive, with_headers)


class _Observed:
    """Times every request, and logs those that change something or fail. Polling is not logged."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            route, method = getattr(scope.get("route"), "path", None), scope["method"]
            # Labels come from our routes alone, so that no client can grow their number.
            labels = (method, route) if route and status != 405 else ("other", "other")
            REQUEST_SECONDS.labels(*labels, status).observe(time.perf_counter() - started)
            if (method != "GET" or status >= 400) and route != "/readyz":
                log.info("request", method=method, path=scope["path"], status=status)
