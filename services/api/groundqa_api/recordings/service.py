"""Finding, storing and deleting recordings, never outside the folders a user may use."""

import re
from pathlib import Path
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from groundqa.errors import InputError, blaming
from groundqa.sources.locate import (
    FILE_SUFFIXES,
    list_recordings,
    list_uploads,
    locate_file,
    locate_recording,
    with_files_located,
)
from groundqa.sources.options import SourceOptions
from groundqa.sources.recognition import RECORDING_SUFFIXES
from groundqa_api.recordings import storage
from groundqa_api.recordings.storage import RecordingUpload
from groundqa_common import deletions
from groundqa_common.db.tables import Batch, User
from groundqa_common.errors import NotFound
from groundqa_common.queue import tasks
from groundqa_common.web import uploads
from groundqa_common.web.areas import UserArea, entry
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room

UPLOAD_SUFFIXES = (*RECORDING_SUFFIXES, ".zip", *FILE_SUFFIXES)

_Options = TypeVar("_Options", bound=SourceOptions)


def find_recording(area: UserArea, name: str) -> Path:
    name = _as_unpacked(name)
    with blaming("recording"):
        return _readable(area, name, locate_recording(name, area.recording_folders, confined=True))


def find_file(area: UserArea, name: str) -> Path:
    return _readable(area, name, locate_file(name, area.recording_folders, confined=True))


def with_files_found(area: UserArea, options: _Options) -> _Options:
    return with_files_located(options, lambda name: find_file(area, name))


def names_and_paths(area: UserArea) -> dict[str, Path]:
    """Each recording under the name that a spec finds it by. An upload hides its namesake."""
    if storage.interrupted_replacements(area):
        with area.locked():
            storage.recover(area)
    found: dict[str, Path] = {}
    for folder in area.recording_folders:
        listed = list_uploads(folder) if folder == area.uploads else list_recordings([folder])
        for path in filter(area.may_read, listed):
            found.setdefault(str(path.relative_to(folder)), path)
    return found


async def store_upload(
    server: Resources, user: User, name: str, request: Request, *, replace: bool
) -> tuple[Path, Batch | None]:
    """Store a file, or queue the task that unpacks a zip under its stem. Return where, and that.

    It appears whole or not at all, and what it replaces stays until then.
    """
    area = UserArea(server.settings, user)
    target = entry(area.uploads, name)
    if target.suffix.lower() not in UPLOAD_SUFFIXES:
        raise InputError(f"the name of an upload must end in one of {', '.join(UPLOAD_SUFFIXES)}")
    if is_zip := target.suffix.lower() == ".zip":
        target = entry(target.parent, target.stem)

    def check() -> None:
        with server.database.read() as session:
            storage.check_may_write(session, target, replace=replace)

    def keep(body: Path) -> Batch | None:
        with area.locked():
            storage.recover(area)
            check()
            Room(server.settings, user).check_quota()  # other uploads may have arrived meanwhile
            if not is_zip:
                storage.put_in_place(body, target, body.parent)
                return None
            with server.database.write() as session:
                tasks.check_may_build(session, user)
                task = tasks.submit(session, user, RecordingUpload(replace=replace), output=target)
                uploads.hand_over(area, body, task)
            return task

    await run_in_threadpool(check)
    async with uploads.received(server, user, request) as body:
        return target, await run_in_threadpool(keep, body)


def delete_upload(server: Resources, user: User, name: str) -> Batch:
    with (area := UserArea(server.settings, user)).locked():
        storage.recover(area)
        names = name, _as_unpacked(name)
        path = next((path for path in area.uploads.glob("[!.]*") if path.name in names), None)
        if path is None:
            raise NotFound(f"you have no upload named {name[:80]!r}")
        with server.database.write() as session:
            storage.check_may_write(session, path, replace=True)
            task = deletions.queue(session, user, path)
        deletions.move_aside(server.settings, server.database, task)
    return task


def _as_unpacked(name: str) -> str:
    return re.sub(r"(?i)(?<=.)\.zip$", "", name)


def _readable(area: UserArea, name: str, path: Path) -> Path:
    if not area.may_read(path):
        raise InputError(f"no recording {name!r} in the server's recording folders; copy it there")
    return path
