"""Unpacking a zipped log that someone else made."""

import io
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

from groundqa.errors import InputError
from groundqa.files.text import MAX_LINE_CHARS, MAX_LINE_VALUES
from groundqa.files.zips import Member, entry_count, extract, files_of, open_zip
from groundqa.ticks import layout
from groundqa.ticks.discovery import MAX_DEPTH

_ANSWER_FILES = (layout.SESSION_FILE, layout.PREDICTIONS_FILE)
_SENSOR_SUFFIXES = (".jpg", ".jpeg", ".png", ".npy")
_CHUNK_BYTES = 1 << 20
_VALUES_PER_LINE = 20  # what even an empty line costs to read


@dataclass(frozen=True)
class ArchiveLimits:
    """A ten-minute question with four clouds is about 6,000 members and 2 GB."""

    zip_bytes: int = 4 << 30
    expanded_bytes: int = 8 << 30
    members: int = 100_000
    values: int = 20_000_000  # in all of its records


DEFAULT_LIMITS = ArchiveLimits()


class ArchiveTooLarge(InputError):
    def __init__(self, limit: str) -> None:
        super().__init__(f"the zip is over the limit of {limit}; send fewer questions at a time")


def unpack_log(
    stream: BinaryIO,
    destination: Path,
    limits: ArchiveLimits = DEFAULT_LIMITS,
    *,
    answers_only: bool = False,
    check_room: Callable[[int], None] = lambda size_bytes: None,
) -> None:
    """Create `destination` with the zip's log in it, or raise InputError and leave nothing.

    Only records, images and clouds are unpacked, so an uploaded page can never be served.
    With `answers_only`, just what scoring reads. `check_room` may refuse the unpacked size.
    """
    if stream.seek(0, io.SEEK_END) > limits.zip_bytes:
        raise ArchiveTooLarge(f"{limits.zip_bytes:,} bytes")
    destination.parent.mkdir(parents=True, exist_ok=True)
    too_many = ArchiveTooLarge(f"{limits.members:,} members")
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        with open_zip(stream, limits.members, too_many) as archive:
            members = _log_members(archive, limits, answers_only)
            check_room(sum(member.file_size for member, _ in members))
            _refuse_costly_records(archive, [member for member, _ in members], limits)
            for member, parts in members:
                extract(archive, member, Path(scratch, "log", *parts))
        Path(scratch, "log").rename(destination)


def _log_members(
    archive: zipfile.ZipFile, limits: ArchiveLimits, answers_only: bool
) -> list[Member]:
    members = []
    for member, parts in files_of(archive, MAX_DEPTH + 2):
        is_tick = parts[-1] == layout.TICKS_FILE or parts[-1].lower().endswith(_SENSOR_SUFFIXES)
        if parts[-1] in _ANSWER_FILES or (is_tick and not answers_only):
            members.append((member, parts))
    if entry_count(members) > limits.members:
        raise ArchiveTooLarge(f"{limits.members:,} members")
    if sum(member.file_size for member, _ in members) > limits.expanded_bytes:
        raise ArchiveTooLarge(f"{limits.expanded_bytes:,} bytes when unpacked")
    needed = layout.PREDICTIONS_FILE if answers_only else layout.TICKS_FILE
    if not any(parts[-1] == needed for _, parts in members):
        raise InputError(f"the zip holds no {needed}; zip a session's folder")
    return members


def _refuse_costly_records(
    archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], limits: ArchiveLimits
) -> None:
    """Count values without parsing them: millions of `{}` zip to nothing and parse to gigabytes."""
    total = 0
    for member in (member for member in members if member.filename.endswith(".jsonl")):
        with io.BufferedReader(archive.open(member), _CHUNK_BYTES) as file:  # type: ignore[type-var]
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), b""), 1):
                values = sum(map(line.count, (b",", b"[", b"{")))
                if values > MAX_LINE_VALUES:
                    raise InputError(
                        f"in the zip, line {number:,} of {member.filename!r:.120} is over the "
                        f"limit of {MAX_LINE_VALUES:,} values; log less in each tick"
                    )
                total += values + _VALUES_PER_LINE
                if total > limits.values:
                    raise ArchiveTooLarge(f"{limits.values:,} values in its records")
