"""Finding, storing and deleting recordings, never outside the folders a user may use."""

import re
from pathlib import Path
from typing import TypeVar

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from groundqa.errors import InputError, blaming
from groundqa.sources.locate import (
    FILE_SUFFIXES,
    RECORDING_SUFFIXES,
    list_recordings,
    locate_file,
    locate_recording,
    with_files_located,
)
from groundqa.sources.options import SourceOptions
from groundqa.sources.zipped import unpack_recording
from groundqa_api.recordings import storage
from groundqa_common.db.tables import User
from groundqa_common.errors import NotFound
from groundqa_common.web import uploads
from groundqa_common.web.areas import UserArea, entry
from groundqa_common.web.dependencies import Resources
from groundqa_common.web.disk import Room, scratch_folder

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
        for path in filter(area.may_read, list_recordings([folder])):
            found.setdefault(str(path.relative_to(folder)), path)
    return found


async def store_upload(
    server: Resources, user: User, name: str, request: Request, *, replace: bool
) -> Path:
    """Store a file, or the folder in a zip under the zip's stem.

    It appears whole or not at all, and what it replaces stays until then.
    """
    path = entry(UserArea(server.settings, user).uploads, name)
    if path.suffix.lower() not in UPLOAD_SUFFIXES:
        raise InputError(f"the name of an upload must end in one of {', '.join(UPLOAD_SUFFIXES)}")
    if is_zip := path.suffix.lower() == ".zip":
        path = entry(path.parent, path.stem)
    await run_in_threadpool(_check_may_write, server, path, replace)
    async with uploads.received(server, user, request) as body:
        finished = await run_in_threadpool(_unpacked, server, user, body) if is_zip else body
        await run_in_threadpool(_keep, server, user, finished, path, body.parent, replace)
    return path


def delete_upload(server: Resources, area: UserArea, name: str) -> None:
    with area.locked():
        storage.recover(area)
        names = name, _as_unpacked(name)
        path = next((path for path in area.uploads.glob("[!.]*") if path.name in names), None)
        if path is None:
            raise NotFound(f"you have no upload named {name[:80]!r}")
        with server.database.read() as session:
            storage.check_unread(session, path)
        with scratch_folder(area) as scratch:  # so that no run can find half of a folder
            path.rename(scratch / "deleted")


def _check_may_write(server: Resources, target: Path, replace: bool) -> None:
    with server.database.read() as session:
        storage.check_may_write(session, target, replace=replace)


def _keep(
    server: Resources, user: User, finished: Path, target: Path, scratch: Path, replace: bool
) -> None:
    with (area := UserArea(server.settings, user)).locked():
        storage.recover(area)
        _check_may_write(server, target, replace)
        Room(server.settings, user).check_quota()  # other uploads may have arrived meanwhile
        storage.put_in_place(finished, target, scratch)


def _as_unpacked(name: str) -> str:
    return re.sub(r"(?i)(?<=.)\.zip$", "", name)


def _unpacked(server: Resources, user: User, body: Path) -> Path:
    return unpack_recording(body, body.with_name("unpacked"), Room(server.settings, user).take)


def _readable(area: UserArea, name: str, path: Path) -> Path:
    if not area.may_read(path):
        raise InputError(f"no recording {name!r} in the server's recording folders; copy it there")
    return path
