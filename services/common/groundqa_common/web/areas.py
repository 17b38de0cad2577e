"""Each user's own folders under GROUNDQA_HOME. No name or link leads out of them."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa import steps
from groundqa.errors import InputError, Outage
from groundqa.settings import Settings
from groundqa_common.db.tables import User

MAX_NAME_BYTES = 200
LOCK_PATIENCE_S = 60
_UNREMARKED_WAIT_S = 3


class UserArea:
    def __init__(self, settings: Settings, user: User) -> None:
        self._everyone = settings.home.resolve() / "users"
        self.root = self._everyone / user.name
        self.datasets = self.root / "datasets"
        self.uploads = self.root / "recordings"
        self.recording_folders = (self.uploads, *settings.recording_folders)

    def dataset(self, output: str) -> Path:
        """Only the last part of `output` counts, so a spec for one's own machine works here."""
        return entry(self.datasets, output.replace("\\", "/").rstrip("/").rpartition("/")[2])

    def locked(self) -> AbstractContextManager[object]:
        """One change to its datasets and uploads at a time, across every replica of the API."""
        return self._locked(".lock")

    def evaluations_locked(self) -> AbstractContextManager[object]:
        """The same for its evaluations. Planning one can take minutes, and only reads a dataset."""
        return self._locked(".evals.lock")

    def dataset_locked(self, dataset_id: str) -> AbstractContextManager[object]:
        """The same for one dataset. The lock lies outside it, so that a deletion can hold it."""
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        return self._locked(f".locks/{dataset_id}")

    def may_read(self, path: Path) -> bool:
        """False for other users' files, even if a recording folder happens to hold them."""
        real = path.resolve()
        return not real.is_relative_to(self._everyone) or real.is_relative_to(self.uploads)

    def _locked(self, name: str) -> AbstractContextManager[object]:
        self.root.mkdir(parents=True, exist_ok=True)
        return holding(self.root / name)


@contextmanager
def holding(lock_file: Path) -> Iterator[None]:
    """Wait for the request that has the lock, but not for ever."""
    lock = FileLock(lock_file)
    try:
        held = lock.acquire(timeout=_UNREMARKED_WAIT_S)
    except Timeout:
        steps.begin("Waiting for an earlier request")
        try:
            held = lock.acquire(timeout=LOCK_PATIENCE_S)
        except Timeout:
            raise Outage("an earlier request is still changing these files; try again") from None
    with held:
        steps.stop_if_abandoned()
        yield


def entry(folder: Path, name: str) -> Path:
    """The file or folder of this name, directly inside `folder`."""
    is_plain = name.isprintable() and name.strip() and not {"/", "\\"} & set(name)
    if not is_plain or name.startswith(".") or name == "~" or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(
            f"{name[:80]!r} cannot be used as a name; give up to {MAX_NAME_BYTES} bytes of "
            "printable text with no slash and no leading dot"
        )
    if (folder / name).is_symlink():
        raise InputError(f"{name} is a link, which could lead out of your area; use another name")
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
    """Remove the folder if the block makes it and then fails. Hold the area's lock meanwhile."""
    is_new, has_new_parent = not folder.exists(), not folder.parent.exists()
    try:
        yield
    except Exception:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        if has_new_parent:
            with suppress(OSError):
                folder.parent.rmdir()
        raise
