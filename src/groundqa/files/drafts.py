"""A folder to write a result in before it takes its place."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from groundqa.files.durable import PARTIAL_SUFFIX

_DRAFT, _LOCK = "draft", ".groundqa-draft"


@contextmanager
def draft_folder(inside: Path, name: str) -> Iterator[Path]:
    """Yield an empty folder under `inside`, and remove it afterwards unless it was moved.

    What a killed process leaves is in plain sight, and the next draft beside it removes it.
    """
    for lock in inside.glob(f"*{PARTIAL_SUFFIX}/{_LOCK}"):
        with suppress(OSError), FileLock(lock, blocking=False):  # unless it is in use
            _remove(lock.parent)
    holder = inside / f"{name[:40]}-{secrets.token_hex(4)}{PARTIAL_SUFFIX}"
    holder.mkdir(parents=True)
    with FileLock(holder / _LOCK):
        try:
            (holder / _DRAFT).mkdir(parents=True)
            yield holder / _DRAFT
        finally:
            _remove(holder)


def _remove(holder: Path) -> None:
    for folder in (holder / _DRAFT, holder):  # the lock goes last, since it marks what is ours
        shutil.rmtree(folder, ignore_errors=True)
