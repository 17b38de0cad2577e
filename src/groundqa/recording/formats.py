"""Telling recording formats apart by their content."""

from pathlib import Path

from groundqa.errors import InputError
from groundqa.recording.memory2.reader import Memory2Recording
from groundqa.recording.protocol import Recording
from groundqa.recording.sqlite_files import SQLITE_MAGIC, write_ahead_log


def file_state(path: Path) -> object:
    files = [path, write_ahead_log(path)]
    return tuple(
        (s.st_ino, s.st_size, s.st_mtime_ns) for f in files if f.exists() and (s := f.stat())
    )


def open_recording(path: Path, *, confined: bool = False) -> Recording:
    try:
        with path.open("rb") as file:
            head = file.read(16)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if head == SQLITE_MAGIC:
        return Memory2Recording(path, confined=confined)
    raise InputError(f"{path} is not a recording")
