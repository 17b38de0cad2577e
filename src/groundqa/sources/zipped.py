"""Unpacking a recording that is a folder, which travels as a zip."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from groundqa import steps
from groundqa.errors import InputError
from groundqa.files.zips import entry_count, extract, files_of, open_zip
from groundqa.sources.registry import FORMATS, format_of

MAX_MEMBERS = 200_000
MAX_DEPTH = 8
MAX_EXPANSION = 50  # raw depth and images of a plain scene shrink about tenfold
ALWAYS_ALLOWED_BYTES = 1 << 30


def unpack_recording(zipped: Path, scratch: Path, take_room: Callable[[int], None]) -> Path:
    """Unpack into `scratch`, and give the one recording's folder. `take_room` may refuse a size."""
    too_many = InputError(
        f"the zip is over the limit of {MAX_MEMBERS:,} files; split the recording"
    )
    with zipped.open("rb") as file, open_zip(file, MAX_MEMBERS, too_many) as archive:
        members = list(files_of(archive, MAX_DEPTH))
        if entry_count(members) > MAX_MEMBERS:
            raise too_many
        size = sum(member.file_size for member, _ in members)
        if size > max(MAX_EXPANSION * zipped.stat().st_size, ALWAYS_ALLOWED_BYTES):
            raise InputError(
                f"the zip unpacks to over {MAX_EXPANSION} times its size; zip it with no "
                "compression, as `zip -0` does"
            )
        take_room(size)
        scratch.mkdir()
        for member, parts in steps.counted("Unpacking the files", members):
            extract(archive, member, path := scratch.joinpath(*parts))
            with path.open("rb+") as written:
                os.fsync(written.fileno())
    found = _recordings(scratch)
    if len(found) != 1:
        known = ", ".join(source.title for source in FORMATS if source.layouts)
        raise InputError(
            f"the zip holds {len(found)} recordings that are folders ({known}); zip one such "
            "folder, and upload a recording that is one file as it is"
        )
    return found[0]


def _recordings(folder: Path) -> list[Path]:
    with suppress(InputError):
        format_of(folder)
        return [folder]
    return [found for inner in sorted(folder.glob("*/")) for found in _recordings(inner)]
