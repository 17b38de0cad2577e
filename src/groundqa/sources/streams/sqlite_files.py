"""Opening someone else's SQLite file without changing it or the folder it is in."""

import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from groundqa.errors import FrameError, InputError
from groundqa.sources.cache import cached_folder, file_state, with_log
from groundqa.sources.streams.messages import MAX_MESSAGE_BYTES

SQLITE_MAGIC = b"SQLite format 3\0"


def connect_read_only(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    _, log = with_log([path])
    parameters = "immutable=1"
    # Plain `mode=ro` would read rows that are still in the log, but it writes the log's index file.
    if not (log.exists() and log.stat().st_size):
        _refuse_truncated(path)
    elif path.with_name(f"{path.name}-shm").exists():
        parameters = "mode=ro&readonly_shm=1"
    else:
        path = _merged_copy(path, log)
    connection = sqlite3.connect(f"{path.as_uri()}?{parameters}", uri=True, check_same_thread=False)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_MESSAGE_BYTES)
    connection.text_factory = lambda content: content.decode(errors="replace")
    return connection


def table_names(connection: sqlite3.Connection) -> set[str]:
    """Stored tables only: reading a view or a virtual table would run the file's own code."""
    rows = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
    return {name for (name,) in rows}


def read_data(connection: sqlite3.Connection, table: str, row_id: int) -> bytes:
    match connection.execute(f'SELECT data FROM "{table}" WHERE id = ?', (row_id,)).fetchone():
        case (bytes(content),):
            return content
    raise FrameError("its data is missing")


def _merged_copy(path: Path, log: Path) -> Path:
    def build(folder: Path) -> None:
        shutil.copyfile(path, folder / "merged")
        shutil.copyfile(log, folder / "merged-wal")
        with closing(sqlite3.connect(folder / "merged")) as copy:
            copy.execute("PRAGMA wal_checkpoint")

    return cached_folder(f"merged {file_state([path, log])}", build) / "merged"


def _refuse_truncated(path: Path) -> None:
    with path.open("rb") as file:
        header = file.read(32).ljust(32, b"\xff")
    if not header.startswith(SQLITE_MAGIC):
        raise InputError(f"{path} is not a SQLite database")
    page_size, page_count = struct.unpack_from(">H10xI", header, 16)
    size, whole_size = path.stat().st_size, (65536 if page_size == 1 else page_size) * page_count
    if size < whole_size:
        raise InputError(f"{path} is truncated: it ends after {size:,} bytes; copy it again")
