"""The limits on every file of a dataset that someone uploads, checked before any is unpacked.

Parsing costs time and memory by the value, and decoding by the pixel. Both pack a thousand to one,
so a small zip says nothing of what it would take to open.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import IO, NamedTuple
from zipfile import ZipFile

from groundqa import steps
from groundqa.dataset import layout, reviews
from groundqa.errors import FrameError, InputError
from groundqa.files.images import picture_size
from groundqa.files.text import MAX_LINE_VALUES
from groundqa.files.zips import Member

MAX_SPLITS = 1000
MAX_LINE_BYTES = 1 << 20
# Over all files: this much for any zip, and so much more for each of its bytes.
FREE_BYTES, BYTES_PER_ZIP_BYTE = 64 << 20, 200
FREE_VALUES, VALUES_PER_ZIP_BYTE = 2_000_000, 10

_CHUNK_BYTES = 256 << 10
_VALUE_MARKS = b",[{"  # there is about one for each JSON value
_LINE_ENDS = b"\n\r"


class _Limit(NamedTuple):
    megabytes: int
    values: int | None = None  # None for a file that is never parsed
    is_list: bool = False  # whose lines are parsed one by one


_LIST = _Limit(reviews.MAX_BYTES >> 20, 100_000_000, is_list=True)
_RUN_RECORD, _MAP = _Limit(32, 750_000), _Limit(64, 2_000_000)
_FRAME_RECORD = _Limit(16, 500_000)
_MAPS = ("map.json", "map-before-review.json")
_SPLITS = "splits/*"
# The first pattern that fits a path applies.
_LIMITS = {
    **dict.fromkeys((*layout.LISTS, reviews.REVIEWS), _LIST),
    _SPLITS: _Limit(256, 5_000_000, is_list=True),
    layout.RUN_RECORD: _RUN_RECORD,
    **{f"{layout.AUDIT}/{name}": _MAP for name in _MAPS},
    layout.MERGE_RECORD: _Limit(4, 200_000),
    # A merge keeps each source's records in a folder of its own.
    f"{layout.AUDIT}/*/run.json": _RUN_RECORD,
    **{f"{layout.AUDIT}/*/{name}": _MAP for name in _MAPS},
    f"{layout.AUDIT}/*.json": _FRAME_RECORD,
    f"{layout.AUDIT}/*.jsonl": _FRAME_RECORD,
    "reviews/*.jsonl": _Limit(64, 5_000_000, is_list=True),
    "*": _Limit(128),
}


def check_limits(archive: ZipFile, members: Sequence[Member]) -> None:
    """Raise `InputError` for the first of a dataset's files that is over a limit.

    `members` are its files in the zip, each with its path in the dataset.
    """
    # Some file systems take `Audit/` for `audit/`.
    paths = ["/".join(parts).lower() for _, parts in members]
    limits = [next(_LIMITS[p] for p in _LIMITS if fnmatchcase(path, p)) for path in paths]
    for (member, parts), limit in zip(members, limits, strict=True):
        if member.file_size > limit.megabytes << 20:
            raise _refusal(parts, f"is over the limit of {limit.megabytes} MB")
    if sum(fnmatchcase(path, _SPLITS) for path in paths) > MAX_SPLITS:
        raise InputError(f"splits/ is over the limit of {MAX_SPLITS:,} files; remove some")
    # Where the list of members begins. Unlike the sizes that they declare, this cannot be forged.
    zip_bytes = archive.start_dir
    if sum(one.file_size for one, _ in members) > FREE_BYTES + BYTES_PER_ZIP_BYTE * zip_bytes:
        raise InputError(
            f"the zip unpacks to over {BYTES_PER_ZIP_BYTE} times its size, which is the limit; "
            "remove the files that repeat themselves"
        )
    values_left = FREE_VALUES + VALUES_PER_ZIP_BYTE * zip_bytes
    for (member, parts), limit in steps.counted(
        "Checking the files", list(zip(members, limits, strict=True))
    ):
        with archive.open(member) as file:
            if limit.values:
                values_left -= _count_values(file, parts, limit, values_left)
                continue
            try:
                picture_size(file)  # whatever its name, since a case may give any
            except FrameError as error:
                raise InputError(f"in the zip, {'/'.join(parts)!r:.120}: {error}") from None


def _count_values(file: IO[bytes], parts: list[str], limit: _Limit, values_left: int) -> int:
    values, unfinished, marks = 0, b"", _VALUE_MARKS + _LINE_ENDS * limit.is_list
    while chunk := file.read(_CHUNK_BYTES):
        if limit.values and (values := values + _values_in(chunk, marks)) > limit.values:
            raise _refusal(parts, f"is over the limit of {limit.values:,} values")
        if values > values_left:
            raise _refusal(
                parts, f"takes it over the limit of {VALUES_PER_ZIP_BYTE} values for each byte"
            )
        if limit.is_list:
            lines = (unfinished + chunk).splitlines(keepends=True)
            unfinished = b"" if lines[-1].endswith((b"\n", b"\r")) else lines[-1]
            for line in lines if max(map(len, lines)) > MAX_LINE_VALUES else ():
                if len(line) > MAX_LINE_BYTES or _values_in(line) > MAX_LINE_VALUES:
                    most = f"{MAX_LINE_BYTES >> 20} MB or {MAX_LINE_VALUES:,} values"
                    advice = "write one short record on each line"
                    raise _refusal(parts, f"has a line over the limit of {most}", advice)
    return values


def _values_in(text: bytes, marks: bytes = _VALUE_MARKS) -> int:
    return len(text) - len(text.translate(None, marks))


def _refusal(
    parts: list[str], fault: str, advice: str = "shorten it or leave it out"
) -> InputError:
    return InputError(f"in the zip, {'/'.join(parts)!r:.120} {fault}; {advice}")
