"""/tasks, and waiting a while for a task so that small work is answered as finished."""

import asyncio
import re
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from groundqa_common.db.tables import ACTIVE, CLOSING, Batch, Job, JobState, Pool, Status
from groundqa_common.queue import tasks
from groundqa_common.queue.presence import why_nothing_runs
from groundqa_common.queue.tasks import TaskKind
from groundqa_common.web.dependencies import CurrentUser, Resources, Server
from groundqa_common.web.problems import STATUSES
from groundqa_common.web.uploads import body_of

DEFAULT_WAIT_S = 30  # within the minute after which proxies commonly give up
LONGEST_WAIT_S = 3600
_SHORTEST_PAUSE_S, _LONGEST_PAUSE_S = 0.01, 0.25

router = APIRouter(prefix="/tasks", tags=["tasks"])


class TaskState(BaseModel):
    id: str
    kind: TaskKind
    status: Status
    step: str | None = Field(default=None, description="What it is doing now.")
    done: int | None = Field(default=None, description="Of this step.")
    total: int | None = Field(default=None, description="Of this step, where that is known.")
    waiting: str | None = Field(description="Why it is not advancing.")
    error: str | None = Field(description="Why it failed.")
    code: str | None = Field(default=None, description="Of the error, as in a problem document.")
    field: str | None = Field(default=None, description="The same.")

    def __str__(self) -> str:
        amount = f", {self.done:,} of {self.total:,}" if self.total else ""
        step = self.step and self.step[0].lower() + self.step[1:] + amount
        return self.waiting or step or "it has just begun"


def task_view(session: Session, task: Batch) -> TaskState:
    job = session.get(Job, (task.id, CLOSING))
    running = job if job and job.state == JobState.running else None
    needs_worker = task.is_active and task.pool == Pool.compute
    no_worker = why_nothing_runs(session, task.pool) if needs_worker else None
    return TaskState.model_validate(
        {
            **(task.result or {}),
            **((running and running.step) or {}),
            "id": task.id,
            "kind": task.kind,
            "status": task.status,
            "waiting": (no_worker or task.waiting or "its turn is coming")
            if task.is_active and not running
            else None,
            "error": task.error,
        }
    )


def planning_view(session: Session, batch: Batch) -> TaskState | None:
    task = tasks.planning_of(session, batch)
    return task_view(session, task) if task else None


def why_unplanned(planning: TaskState | None) -> str | None:
    return f"it is being planned: {planning}" if planning and planning.status in ACTIVE else None


@router.get("/{id}")
def get_task(server: Server, user: CurrentUser, id: str) -> TaskState:
    """How far one of your merges, uploads, deletions or plannings has come."""
    with server.database.read() as session:
        return task_view(session, tasks.get_own(session, user, id))


async def asked_patience_s(
    prefer: Annotated[
        str, Header(description=f"`wait=SECONDS` for the work to end; {DEFAULT_WAIT_S} by default.")
    ] = "",
) -> float:
    asked = re.search(r'(?i)\bwait\s*=\s*"?([0-9]{1,9})', prefer)  # RFC 7240
    return min(int(asked[1]), LONGEST_WAIT_S) if asked else DEFAULT_WAIT_S


Patience = Annotated[float, Depends(asked_patience_s)]


async def wait_for(server: Resources, task: Batch, patience_s: float) -> Batch:
    """Return the task once it has ended or the time is up. It goes on if the client leaves."""

    def reloaded() -> Batch:
        with server.database.read() as session:
            return session.get_one(Batch, task.id)

    await run_in_threadpool(server.on_new_task)
    started = time.monotonic()
    while task.is_active and (waited_s := time.monotonic() - started) < patience_s:
        await asyncio.sleep(min(max(waited_s / 8, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S))
        task = await run_in_threadpool(reloaded)
    if not task.is_active:  # or its zip would count against the quota until the next sweep
        await run_in_threadpool(body_of(server.settings, task).unlink, missing_ok=True)
    return task


async def unfinished(server: Resources, task: Batch, patience_s: float) -> TaskState | None:
    """Wait for a task, and return its state if it has not ended. Raise its error if it fails."""

    def view() -> TaskState:
        with server.database.read() as session:
            return task_view(session, task)

    task = await wait_for(server, task, patience_s)
    if task.status == Status.failed:
        raise error_of(task)
    return await run_in_threadpool(view) if task.is_active else None


async def once_planned(
    server: Resources, batch: Batch, patience_s: float, withdraw: Callable[[Resources, Batch], None]
) -> Batch:
    """Return a run or an evaluation once it is planned or the time is up, or raise its refusal."""

    def planning() -> Batch | None:
        with server.database.read() as session:
            return tasks.planning_of(session, batch)

    def reloaded() -> Batch:
        with server.database.read() as session:
            return session.get(Batch, batch.id) or batch

    if task := await run_in_threadpool(planning):
        # A task that needs a worker can wait for hours, and a repeated request must not with it.
        task = await wait_for(server, task, patience_s if task.pool == Pool.remote else 0)
        if task.status == Status.failed:
            await run_in_threadpool(withdraw, server, batch)
            raise error_of(task)
    return await run_in_threadpool(reloaded)


def error_of(task: Batch) -> Exception:
    """Return what a failed task raised, as the request would have raised it."""
    result = task.result or {}
    for kind in STATUSES:
        if kind.__name__ in result.get("errors", ()):
            return kind(str(task.error), code=result["code"], field=result["field"])
    return HTTPException(500, task.error)
