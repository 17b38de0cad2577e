"""Files that come in as forms, the slow work on them, and the pages that go out."""

import asyncio
import os
import re
import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from groundqa.errors import InputError
from groundqa.ticks.archive import ArchiveTooLarge
from groundqa_common.web.bodies import limited_stream
from groundqa_eval.tick_logs.shelf import Shelf

MAX_FILES = 500
MAX_NAME_CHARS = 200

# Apart from the server's own threads, so that large uploads cannot keep other routes waiting.
_workers = ThreadPoolExecutor(4, thread_name_prefix="uploads")

T = TypeVar("T")


async def in_turn(work: Callable[..., T], *arguments: Any) -> T:
    try:
        return await asyncio.wrap_future(_workers.submit(copy_context().run, work, *arguments))
    except ArchiveTooLarge as error:
        raise HTTPException(413, str(error)) from None


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def body_of(request: Request, shelf: Shelf, max_bytes: int) -> AsyncGenerator[bytes, None]:
    room = await run_in_threadpool(shelf.room)
    async for chunk in limited_stream(request, min(max_bytes, shelf.settings.max_upload_mb << 20)):
        room.take(len(chunk))
        yield chunk


@asynccontextmanager
async def form_of(request: Request, shelf: Shelf, max_bytes: int) -> AsyncIterator[FormData]:
    if not is_form(request):
        raise HTTPException(415, "send the files as a form, as `curl -F NAME=@FILE` does")
    body = body_of(request, shelf, max_bytes)
    try:
        form = await MultiPartParser(request.headers, body, max_files=MAX_FILES).parse()
    except MultiPartException as error:
        raise InputError(f"the form cannot be read: {error.message}") from None
    try:
        yield form
    finally:
        await form.close()


def files_in(form: FormData, field: str) -> list[UploadFile]:
    """A browser sends a file with no name and no content for an input that was left empty."""
    values = form.getlist(field)
    if any(isinstance(value, str) and value for value in values):
        raise InputError(f"{field} must be a file; with curl, write -F {field}=@FILE")
    return [v for v in values if isinstance(v, UploadFile) and (v.filename or v.size)]


def file_in(form: FormData, field: str) -> UploadFile | None:
    files = files_in(form, field)
    if len(files) > 1:
        raise InputError(f"the form has {len(files)} files named {field}; send one")
    return files[0] if files else None


def text_in(form: FormData, field: str) -> str:
    value = form.get(field)
    return value.strip()[:MAX_NAME_CHARS] if isinstance(value, str) else ""


def plain_name(upload: UploadFile) -> str:
    """The sender's name for a file, as far as it is safe in a path."""
    name = re.split(r"[/\\]", upload.filename or "")[-1]
    return re.sub(r"[^\w. -]", "_", name)[-60:].strip(". ") or "upload"


def name_of_several(names: Sequence[str]) -> str:
    return names[0] + (f" and {len(names) - 1:,} more" if names[1:] else "")


def save(upload: UploadFile, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        shutil.copyfileobj(upload.file, file)
    return path


def without_folders(message: str, *folders: Path) -> str:
    """Messages name files as their sender knows them, not by their place on the server."""
    for folder in folders:
        message = message.replace(f"{folder}{os.sep}", "")
    return message


@contextmanager
def errors_without_folders(*folders: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (without_folders(str(error), *folders),)
        raise


def report_page(html: str | bytes) -> HTMLResponse:
    """Sandboxed, so that a page made from an upload never shares an origin with the dashboard."""
    headers = {"Content-Security-Policy": "sandbox allow-scripts", "Cache-Control": "private"}
    return HTMLResponse(html, headers=headers)
