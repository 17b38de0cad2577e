"""Opening someone else's SQLite file without changing it or the folder it is in."""

import sqlite3
import struct
from pathlib import Path

from groundqa.errors import InputError
from groundqa.recording.messages import MAX_MESSAGE_BYTES

SQLITE_MAGIC = b"SQLite format 3\0"


def write_ahead_log(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def connect_read_only(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    log = write_ahead_log(path)
    if not (log.exists() and log.stat().st_size):
        _refuse_truncated(path)
        parameters = "immutable=1"
    # Rows are still in the log. Plain `mode=ro` would create or rewrite the log's index file.
    elif path.with_name(f"{path.name}-shm").exists():
        parameters = "mode=ro&readonly_shm=1"
    else:
        parameters = "mode=ro&vfs=unix-none"
    connection = sqlite3.connect(f"{path.as_uri()}?{parameters}", uri=True, check_same_thread=False)
    if "unix-none" in parameters:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps that index in memory
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_MESSAGE_BYTES)
    connection.text_factory = lambda content: content.decode(errors="replace")
    return connection


def table_names(connection: sqlite3.Connection) -> set[str]:
    """Stored tables only: reading a view or a virtual table would run the file's own code."""
    rows = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
    return {name for (name,) in rows}


def _refuse_truncated(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(32).ljust(32, b"\xff")
    if not header.startswith(SQLITE_MAGIC):
        raise InputError(f"{path} is not a SQLite database")
    page_size, page_count = struct.unpack_from(">H10xI", header, 16)
    size, whole_size = path.stat().st_size, (65536 if page_size == 1 else page_size) * page_count
    if size < whole_size:
        raise InputError(f"{path} is truncated: it ends after {size:,} bytes; copy it again")
