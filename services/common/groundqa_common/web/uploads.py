"""Receiving a file into a user's area, within the size limit, their quota and the free space."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool

from groundqa.errors import InputError
from groundqa.files import durable
from groundqa.settings import Settings
from groundqa_common.db.tables import Batch, User
from groundqa_common.web.areas import UserArea
from groundqa_common.web.bodies import limited_stream
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room, scratch_folder


@asynccontextmanager
async def received(server: Resources, user: User, request: Request) -> AsyncIterator[Path]:
    """The request's body as a file. Its folder is removed afterwards, with all that is in it."""
    room = await run_in_threadpool(Room, server.settings, user)
    room.check_quota(int(request.headers.get("content-length", 0)))
    scratch = scratch_folder(UserArea(server.settings, user))
    async with contextmanager_in_threadpool(scratch) as folder:
        with (path := folder / "body").open("xb") as file:

            def write(chunk: bytes) -> None:
                room.take(len(chunk))
                file.write(chunk)

            async for chunk in limited_stream(request, server.settings.max_upload_mb << 20):
                await run_in_threadpool(write, chunk)
            if not file.tell():
                raise InputError("the file is empty; choose another, and send it as the body")
            file.flush()
            await run_in_threadpool(os.fsync, file.fileno())
        yield path


def hand_over(area: UserArea, body: Path, task: Batch) -> None:
    """Keep a received body until its task has ended. Call it in the transaction that queues it."""
    area.received.mkdir(exist_ok=True)
    body.rename(area.received / task.id)
    durable.sync_folder(area.received)


def body_of(settings: Settings, task: Batch) -> Path:
    return UserArea(settings, task.user).received / task.id
