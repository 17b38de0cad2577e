"""Where a stream's payloads are kept, and how they are packed."""

import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from groundqa.errors import FrameError, InputError
from groundqa.sources.streams.messages import MAX_MESSAGE_BYTES
from groundqa.sources.streams.sqlite_files import connect_read_only, read_data, table_names

BlobReader = Callable[[int], bytes]

_MAX_LZ4_LAYERS = 2


def lz4_layers(codec_id: str) -> int:
    """How often the payload was compressed. Raises InputError for a codec that is not read."""
    *wrappers, innermost = codec_id.split("+")
    if "pickle" in codec_id:
        raise InputError(
            "it is stored with pickle, which is never loaded because that can run code; "
            "record it with the lcm or jpeg codec"
        )
    if innermost not in ("lcm", "jpeg") or wrappers != ["lz4"] * len(wrappers[:_MAX_LZ4_LAYERS]):
        raise InputError(f"its codec {codec_id[:40]!r} is not one of lcm, jpeg and lz4+lcm")
    return len(wrappers)


def open_blob_store(
    recording: Path, connection: sqlite3.Connection, stream: str, store: Any, *, confined: bool
) -> BlobReader:
    """`store` is the registry's `blob_store` entry. Raises InputError if it cannot be used."""
    match store:
        case {"class": str(name), "config": {"root": str(root)}} if name.endswith("FileBlobStore"):
            folder = _find_beside(recording, root, confined=confined)
            return partial(_read_file, folder / stream, folder)
        case {"class": str(name)} if not name.endswith("SqliteBlobStore"):
            raise InputError(f"its blob store {name[-40:]!r} is of an unknown kind")
        case {"config": {"path": str(path)}}:
            connection = connect_read_only(_find_beside(recording, path, confined=confined))
    if f"{stream}_blob" not in table_names(connection):
        raise InputError(f"the table {stream}_blob, which holds its data, is missing")
    return partial(read_data, connection, f"{stream}_blob")


def _find_beside(recording: Path, stored: str, *, confined: bool) -> Path:
    """The path is the recorder's, so a recording that was moved has its store beside it."""
    folder = recording.resolve().parent
    stored = stored.replace("\0", "")
    for candidate in (folder / stored, folder / Path(stored).name, Path(stored)):
        path = candidate.resolve()
        if (not confined or path.is_relative_to(folder)) and (path.is_file() or path.is_dir()):
            return path
    raise InputError(f"its data is in {stored[:200]!r}; put that in the recording's folder")


def _read_file(folder: Path, within: Path, row_id: int) -> bytes:
    path = (folder / f"{row_id}.bin").resolve()
    if not (path.is_relative_to(within) and path.is_file()):
        raise FrameError(f"its data file {row_id}.bin is not in {folder}")
    if path.stat().st_size > MAX_MESSAGE_BYTES:
        raise FrameError(f"it is over the limit of {MAX_MESSAGE_BYTES:,} bytes")
    return path.read_bytes()
