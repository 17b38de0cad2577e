"""Each user's own folders under GROUNDQA_HOME. No name or link leads out of them."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa.errors import InputError, Outage
from groundqa.settings import Settings
from groundqa_common.db.database import DatabaseDown
from groundqa_common.db.tables import User

MAX_NAME_BYTES = 200
LOCK_PATIENCE_S = 60


class UserArea:
    def __init__(self, settings: Settings, user: User) -> None:
        self._everyone = settings.home.resolve() / "users"
        self.root = self._everyone / user.name
        self.datasets = self.root / "datasets"
        self.uploads = self.root / "recordings"
        self.received = self.root / ".received"  # zips, each named after the task that unpacks it
        self.trash = self.root / ".deleted"  # likewise, what tasks are removing
        self.recording_folders = (self.uploads, *settings.recording_folders)

    def dataset(self, output: str) -> Path:
        """Only the last part of `output` counts, so a spec for one's own machine works here."""
        return entry(self.datasets, output.replace("\\", "/").rstrip("/").rpartition("/")[2])

    def locked(self) -> AbstractContextManager[object]:
        """One change to its folders at a time, across every replica of the API."""
        return self._locked(".lock")

    def dataset_locked(self, dataset_id: str) -> AbstractContextManager[object]:
        """The same for one dataset. The lock lies outside it, so that a deletion can hold it."""
        return self._locked(f".locks/{dataset_id}")

    def relabelling_locked(self, dataset_id: str) -> AbstractContextManager[object]:
        """One relabelling of a dataset at a time. Take it before any other lock."""
        return self._locked(f".locks/{dataset_id}-relabelling")

    def evaluation_locked(self, folder: Path) -> AbstractContextManager[object]:
        """The same for planning into one folder, which can take minutes."""
        return self._locked(f".locks/{folder.parent.name}-{folder.name}")

    def may_read(self, path: Path) -> bool:
        """False for other users' files, even if a recording folder happens to hold them."""
        real = path.resolve()
        return not real.is_relative_to(self._everyone) or real.is_relative_to(self.uploads)

    def _locked(self, name: str) -> AbstractContextManager[object]:
        (lock_file := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return holding(lock_file)


@contextmanager
def holding(lock_file: Path) -> Iterator[None]:
    """Wait for the request that has the lock, but not for ever."""
    try:
        held = FileLock(lock_file).acquire(timeout=LOCK_PATIENCE_S)
    except Timeout:
        raise Outage("an earlier request is still changing these files; try again") from None
    with held:
        yield


def entry(folder: Path, name: str, field: str | None = None) -> Path:
    """The file or folder of this name, directly inside `folder`."""
    is_plain = name.isprintable() and name.strip() and not {"/", "\\"} & set(name)
    if not is_plain or name.startswith(".") or name == "~" or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(
            f"{name[:80]!r} cannot be used as a name; give up to {MAX_NAME_BYTES} bytes of "
            "printable text with no slash and no leading dot",
            field=field,
        )
    if (folder / name).is_symlink():
        raise InputError(
            f"{name} is a link, which could lead out of your area; use another name", field=field
        )
    return folder / name


def size_on_disk(path: Path | str) -> int:
    """Bytes in a file or under a folder. Files may come and go meanwhile."""
    try:
        if not stat.S_ISDIR((status := os.lstat(path)).st_mode):
            return status.st_size
        with os.scandir(path) as children:
            return sum(size_on_disk(child.path) for child in children)
    except FileNotFoundError:
        return 0


@contextmanager
def leaving_no_folder(folder: Path) -> Iterator[None]:
    """Remove the folder if the block makes it and then fails. Hold its lock meanwhile."""
    is_new, has_new_parent = not folder.exists(), not folder.parent.exists()
    try:
        yield
    except DatabaseDown:  # the block may have committed, and then a batch needs the folder
        raise
    except Exception:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        if has_new_parent:
            with suppress(OSError):
                folder.parent.rmdir()
        raise
