"""The folder of one session: claiming it, and writing into it within a size cap."""

import itertools
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from groundqa.files.durable import write_json
from groundqa.ticks.layout import CLOUDS_FOLDER, IMAGES_FOLDER, SESSION_FILE, TICKS_FILE

# The share of the cap at which each kind of file stops. The rest is kept for records.
_SHARE_OF_CAP = {CLOUDS_FOLDER: 0.8, IMAGES_FOLDER: 0.9}
# Records are what a log is for, so even a tiny cap leaves them this much.
MIN_RECORD_BYTES = 16 << 20


class CapReached(Exception):
    def __init__(self, max_bytes: int) -> None:
        super().__init__(f"the log is at its cap of {max_bytes:,} bytes; raise max_bytes")


class SessionStore:
    """Nothing is synced per tick: that can stall a loop for longer than a tick lasts."""

    def __init__(self, root: Path, max_bytes: int) -> None:
        self.started = datetime.now(UTC)
        self.folder = root / f"session_{self.started:%Y%m%d_%H%M%S}"
        self._claimed = False
        self._max_bytes = max_bytes
        self._used_bytes = 0
        self._latest: dict[str, tuple[bytes, Path]] = {}
        self._last_names: dict[str, tuple[Path, int]] = {}

    def claim(self) -> None:
        """Make a folder that no other logger has. After a failure, the next write tries again."""
        if self._claimed:
            return
        first = self.folder
        first.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            folder = _numbered(first, number)
            with suppress(FileExistsError):
                folder.mkdir()
                self.folder, self._claimed = folder, True
                return

    def describe(self, description: dict[str, Any]) -> None:
        self.claim()
        write_json(self.folder / SESSION_FILE, description)
        self._used_bytes += (self.folder / SESSION_FILE).stat().st_size

    def open_question(self, name: str) -> None:
        self.claim()
        for kind in (IMAGES_FOLDER, CLOUDS_FOLDER):
            (self.folder / name / kind).mkdir(parents=True, exist_ok=True)
        (self.folder / name / TICKS_FILE).touch()

    def save(self, question: str, kind: str, name: str, sensor: str, content: bytes) -> str:
        """Store a sensor's file, and return its path relative to the question's folder."""
        self.claim()
        wanted = self.folder.joinpath(question, kind, name)
        last_wanted, last_number = self._last_names.get(sensor, (None, 0))
        for number in itertools.count(last_number + 1 if wanted == last_wanted else 1):
            path = _numbered(wanted, number)
            # A tick id that comes twice must not overwrite the first tick's files.
            with suppress(FileExistsError):
                self._link_or_write(path, sensor, content)
                break
        self._last_names[sensor] = (wanted, number)
        return f"{kind}/{path.name}"

    def _link_or_write(self, path: Path, sensor: str, content: bytes) -> None:
        """Data that has not changed becomes a hard link: the usual name, at no cost in space."""
        if sensor in self._latest and self._latest[sensor][0] == content:
            with suppress(OSError):
                path.hardlink_to(self._latest[sensor][1])
                return
        if self._used_bytes + len(content) > self._max_bytes * _SHARE_OF_CAP[path.parent.name]:
            raise CapReached(self._max_bytes)
        file = path.open("xb")
        try:
            with file:
                file.write(content)
        except OSError:
            # On a full disk, the room that this frees is what lets the record be written.
            path.unlink(missing_ok=True)
            raise
        self._used_bytes += len(content)
        self._latest[sensor] = (content, path)

    def append(self, relative: str, line: str, *, capped: bool = True) -> None:
        """Add a whole line or none of it."""
        self.claim()
        content = line.encode(errors="backslashreplace") + b"\n"
        if capped and self._used_bytes + len(content) > max(self._max_bytes, MIN_RECORD_BYTES):
            raise CapReached(self._max_bytes)
        path = self.folder / relative
        file = path.open("ab")
        size_before = file.tell()
        try:
            with file:
                file.write(content)
        except OSError:
            os.truncate(path, size_before)
            raise
        self._used_bytes += len(content)


def _numbered(path: Path, number: int) -> Path:
    return path if number == 1 else path.with_stem(f"{path.stem}_{number}")
