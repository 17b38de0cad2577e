"""What is worked out once for a recording and shared by every process: its index, above all."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from groundqa import steps
from groundqa.files.durable import PARTIAL_SUFFIX, sync_folder
from groundqa.settings import Settings

FORMAT_VERSION = 4  # part of every entry's name, so releases never read each other's entries
MAX_ENTRIES = 256
MAX_BYTES = 20 << 30
IN_USE_S = 24 * 3600  # entries opened this recently are kept whatever the limits


def file_state(files: Sequence[Path]) -> str:
    """Text that changes when any of these files is written, replaced or removed."""
    states = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            states.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return repr((states, [str(file.absolute()) for file in files]))


def with_log(files: Sequence[Path]) -> list[Path]:
    """The files, each followed by its write-ahead log, where SQLite keeps the latest rows."""
    return [path for file in files for path in (file, file.with_name(f"{file.name}-wal"))]


def cached_folder(key: str, build: Callable[[Path], None]) -> Path:
    """A folder that `build` has filled, now or earlier. One process builds while others wait."""
    root = Settings.from_env().home / "cache" / "recordings"
    name = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()[:32]
    folder = root / f"v{FORMAT_VERSION}-{name}"
    if not folder.is_dir():
        steps.begin("Reading the recording")
        root.mkdir(parents=True, exist_ok=True)
        # A lock of its own, since one build may need another entry. Once the entry is whole,
        # nobody builds under the lock again, so its file can go.
        with FileLock(lock := root / f"{name}.lock"):
            if not folder.is_dir():
                _evict(root)
                _build_whole(folder, build)
        with suppress(OSError):
            lock.unlink()
    with suppress(OSError):
        os.utime(folder)
    return folder


def _build_whole(folder: Path, build: Callable[[Path], None]) -> None:
    draft = folder.with_suffix(PARTIAL_SUFFIX)
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        build(draft)
        for path in filter(Path.is_file, draft.iterdir()):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        sync_folder(draft)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _evict(root: Path) -> None:
    entries = []
    for folder in root.glob("v*"):
        with suppress(OSError):  # another process may be removing it
            size = sum(file.stat().st_size for file in folder.rglob("*"))
            entries.append((folder.stat().st_mtime, size, folder))
    total_bytes = 0
    for count, (used_at, size, folder) in enumerate(sorted(entries, reverse=True), 1):
        total_bytes += size
        if (count > MAX_ENTRIES or total_bytes > MAX_BYTES) and used_at < time.time() - IN_USE_S:
            # Renamed first, so that no reader can find half of an entry.
            with suppress(OSError):
                shutil.rmtree(folder.rename(folder.with_suffix(".evicted")))
