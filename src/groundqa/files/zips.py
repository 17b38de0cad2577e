"""Unpacking a zip that someone else made."""

import io
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from groundqa.errors import InputError

_CHUNK_BYTES = 1 << 20
_DIRECTORY_BYTES_PER_MEMBER = 400
_MAX_NAME_BYTES = 255

Member = tuple[zipfile.ZipInfo, list[str]]  # with the parts of its path


@contextmanager
def open_zip(stream: BinaryIO, max_members: int, too_many: InputError) -> Iterator[zipfile.ZipFile]:
    """Damage that is met while it is open becomes an InputError."""
    try:
        with _opened(_BoundedReads(stream, max_members, too_many)) as archive:
            if len(archive.infolist()) > max_members:
                raise too_many
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"the zip is damaged or is no zip ({error!s:.100}); zip the folder again"
        ) from None


def files_of(archive: zipfile.ZipFile, max_depth: int) -> Iterator[Member]:
    """The files that are not hidden. `zipfile` stops at the size that each declares."""
    for member in archive.infolist():
        parts = _safe_parts(member, max_depth)
        if parts and not (member.is_dir() or any(p[0] == "." or p == "__MACOSX" for p in parts)):
            yield member, parts


def entry_count(members: list[Member]) -> int:
    """How many files and folders unpacking makes."""
    return len({tuple(parts[: depth + 1]) for _, parts in members for depth in range(len(parts))})


class _BoundedReads:
    """`zipfile` loads the whole list of members in one read, before they can be counted."""

    def __init__(self, stream: BinaryIO, max_members: int, too_many: InputError) -> None:
        self._stream, self._too_many = stream, too_many
        self._max_read_bytes = max(max_members * _DIRECTORY_BYTES_PER_MEMBER, _CHUNK_BYTES)
        self._size = stream.seek(0, io.SEEK_END)
        self.tell, self.seekable = stream.tell, stream.seekable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_SET and not 0 <= offset <= self._size:
            raise zipfile.BadZipFile("a member lies outside the file")
        return self._stream.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        if size > self._max_read_bytes:
            raise self._too_many
        return self._stream.read(size)


def _opened(stream: _BoundedReads) -> zipfile.ZipFile:
    """Info-ZIP and macOS write UTF-8 names without saying so. Old Windows tools write cp437."""
    try:
        return zipfile.ZipFile(stream, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(stream)


def _safe_parts(member: zipfile.ZipInfo, max_depth: int) -> list[str]:
    # Some Windows tools write backslashes.
    name = member.filename.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts or name[1:2] == ":":
        fault = "points outside it; zip the folder by its relative path"
    elif stat.S_ISLNK(member.external_attr >> 16):
        fault = "is a link; zip the file itself"
    elif len(parts) > max_depth or any(len(p.encode()) > _MAX_NAME_BYTES for p in parts):
        fault = "has too deep or too long a path; zip the folder itself"
    elif member.flag_bits & 1:
        fault = "is encrypted; zip it without a password"
    elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # `zipfile` cannot bound how far the other methods expand in memory.
        fault = "uses an unsupported compression method; use deflate, which is zip's default"
    else:
        return parts
    raise InputError(f"in the zip, {name!r:.120} {fault}")


def extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as content, path.open("xb") as file:
            shutil.copyfileobj(content, file, _CHUNK_BYTES)
    except (FileExistsError, NotADirectoryError):
        raise InputError(
            f"in the zip, {member.filename!r:.120} clashes with another member; zip it again"
        ) from None
