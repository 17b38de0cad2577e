"""A dataset or an export as a zip. It is made while it is sent, from one state of the folder."""

import asyncio
import io
import os
import re
import shutil
import time
import zipfile
from collections.abc import AsyncIterator, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from groundqa.dataset import layout, writers
from groundqa.dataset.exports.export import export_files
from groundqa.dataset.exports.selection import File, Selection
from groundqa.steps import Abandoned, Follower, following, stop_if_abandoned
from groundqa_common import datasets
from groundqa_common.db.tables import Dataset
from groundqa_common.web.areas import UserArea
from groundqa_common.web.dependencies import Resources

CHUNK_BYTES = 1 << 20
CLIENT_CHECKED_EVERY_S = 1.0
# What a run or a review rewrites. Every other file changes only when its frame is labelled again.
_LISTS = ("*.jsonl", "splits/*.txt", "reviews/*.jsonl", "audit/*.json")


class ZipResponse(StreamingResponse):
    """The first chunk is made at once, so that a request that cannot succeed gets its error."""

    def __init__(self, files: Generator[File, None, None], name: str) -> None:
        self._chunks = _zipped(files)
        super().__init__(
            chain([next(self._chunks)], self._chunks),
            media_type="application/zip",
            headers={"Content-Disposition": _attachment(f"{name}.zip")},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks), suppress(Abandoned):
            await super().__call__(scope, receive, send)


def _attachment(name: str) -> str:
    """A Content-Disposition header (RFC 6266). curl reads only the name in ASCII."""
    in_ascii = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    in_full = "" if in_ascii == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'attachment; filename="{in_ascii}"{in_full}'


async def stop_with_its_client(request: Request) -> AsyncIterator[None]:
    """A dependency that abandons a download's work once its client has left."""

    async def watch(follower: Follower) -> None:
        while not follower.has_left:
            await asyncio.sleep(CLIENT_CHECKED_EVERY_S)
            follower.has_left = await request.is_disconnected()

    with following() as follower:
        watching = asyncio.create_task(watch(follower))
        try:
            yield
        finally:
            watching.cancel()


def folder_files(server: Resources, dataset: Dataset) -> Generator[File, None, None]:
    with _snapshot(server, dataset) as (root, lists, entries):
        for path in chain.from_iterable(map(_files_at, entries)):
            name = path.relative_to(root)
            with (lists / name if (lists / name).exists() else path).open("rb") as file:
                yield name.as_posix(), iter(lambda: file.read(CHUNK_BYTES), b"")


def exported_files(
    server: Resources, dataset: Dataset, target: str, selection: Selection
) -> Generator[File, None, None]:
    with _snapshot(server, dataset) as (_, lists, _):
        selection = replace(selection, snapshot=lists)
        yield from export_files(selection, target)
        if (selection.left_out or selection.unassigned) and target != "hf":  # whose card says it
            name = "left-out.txt" if selection.left_out else "unassigned.txt"
            yield name, [f"{note}\n".encode() for note in selection.notes()]


@contextmanager
def _snapshot(server: Resources, dataset: Dataset) -> Iterator[tuple[Path, Path, list[Path]]]:
    """The folder, copies of its lists, and its entries two levels deep, where runs add theirs."""
    with TemporaryDirectory(prefix="groundqa-download-") as scratch:
        with UserArea(server.settings, dataset.user).locked():  # so no run starts meanwhile
            with server.database.read() as session:
                root = datasets.finished_folder(session, dataset)
            with writers.unchanged([root]):  # nor a command
                for path in chain.from_iterable(map(root.glob, _LISTS)):
                    if path.resolve().is_relative_to(root.resolve()):
                        (copy := scratch / path.relative_to(root)).parent.mkdir(exist_ok=True)
                        shutil.copyfile(path, copy)
                entries = [
                    entry
                    for child in _children(root)
                    for entry in (_children(child) if child.is_dir() else [child])
                ]
                markers = _markers(root, layout.complete_frames(root))
        yield root, Path(scratch), entries
    if (
        _markers(root, markers) != markers
    ):  # the zip is left without its end, so it cannot be opened
        raise writers.BeingWritten(f"{root.name} was relabelled while it was sent; try again")


def _markers(root: Path, frames: Iterable[int]) -> dict[int, object]:
    return {
        index: layout.size_and_time(root, layout.record_path(index, layout.FRAME_MARKER))
        for index in frames
    }


def _children(folder: Path) -> list[Path]:
    """Neither links, which could lead anywhere, nor the hidden files of work in progress."""
    with os.scandir(folder) as listing:
        names = [one.name for one in listing if one.name[0] != "." and not one.is_symlink()]
    return [folder / name for name in sorted(names)]


def _files_at(path: Path) -> Iterable[Path]:
    if path.is_dir():
        return chain.from_iterable(map(_files_at, _children(path)))
    return [path]


class _Outbox(io.RawIOBase):
    """A file that cannot seek, so that zipfile never goes back to what has been sent."""

    def __init__(self) -> None:
        self.unsent = bytearray()

    def write(self, content: Any) -> int:
        self.unsent += content
        return len(content)

    def take(self) -> bytes:
        content, self.unsent = bytes(self.unsent), bytearray()
        return content


def _zipped(files: Generator[File, None, None]) -> Generator[bytes, None, None]:
    outbox = _Outbox()
    with closing(files), zipfile.ZipFile(outbox, "w") as archive:
        for number, (name, content) in enumerate(files):
            member = zipfile.ZipInfo(name, time.localtime()[:6])
            member.external_attr = 0o100644 << 16
            is_picture = name.endswith((".jpg", ".png"))
            member.compress_type = zipfile.ZIP_STORED if is_picture else zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=not is_picture) as target:
                if number == 0:  # the answer begins, however long this file takes to make
                    yield outbox.take()
                for piece in content:
                    stop_if_abandoned()
                    target.write(piece)
                    if len(outbox.unsent) >= CHUNK_BYTES:
                        yield outbox.take()
    yield outbox.take()
