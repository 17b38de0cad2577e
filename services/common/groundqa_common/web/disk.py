"""Room on the disk: what is free, each user's quota, and scratch folders that outlive no one."""

import math
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from groundqa.files import durable
from groundqa_common.db.tables import User
from groundqa_common.errors import NoRoom
from groundqa_common.settings import ClusterSettings
from groundqa_common.web.areas import UserArea, size_on_disk

DISK_IS_FULL = "the server's disk is full; delete a dataset or an upload, or tell its operator"
_SCRATCH = ".incoming"
_RESERVED = "reserved-"  # begins the name of an empty file in a scratch folder, before the bytes


def quota_mb(settings: ClusterSettings, user: User) -> int | None:
    return (settings.user_quota_mb if user.quota_mb is None else user.quota_mb) or None


def used_bytes(area: UserArea) -> int:
    """All that the user holds, and all that work under way has reserved. It visits every file."""
    remove_abandoned(area)
    # In this order, so that what a task writes meanwhile is counted twice and not missed.
    return sum(map(_still_to_write, area.root.glob(f"{_SCRATCH}/*/"))) + size_on_disk(area.root)


def has_free_space(settings: ClusterSettings, folder: Path, for_bytes: int = 0) -> bool:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    return shutil.disk_usage(existing).free - for_bytes >= settings.min_free_disk_mb << 20


class Room:
    """What one user may still write. Their use is measured once, when this is made."""

    def __init__(self, settings: ClusterSettings, user: User) -> None:
        self._settings, self._user = settings, user
        self._area = UserArea(settings, user)
        self._quota_mb = quota_mb(settings, user) or math.inf
        self._used_mb = used_bytes(self._area) / 2**20 if self._quota_mb < math.inf else 0

    def check_quota(self, more_bytes: int = 0) -> None:
        if (wanted_mb := self._used_mb + more_bytes / 2**20) > self._quota_mb:
            raise NoRoom(
                f"{math.ceil(wanted_mb):,} MB is over {self._user.name}'s disk quota of "
                f"{self._quota_mb:,} MB; delete a dataset or an upload, or ask for a larger quota"
            )

    def take(self, size_bytes: int) -> None:
        """Count bytes that are about to be written, or refuse them."""
        self.check_quota(size_bytes)
        if not has_free_space(self._settings, self._area.root, size_bytes):
            raise NoRoom(DISK_IS_FULL)
        self._used_mb += size_bytes / 2**20


@contextmanager
def scratch_folder(area: UserArea) -> Iterator[Path]:
    """An empty folder in the user's area. Its lock tells other processes that it is in use."""
    folder = area.root / _SCRATCH / secrets.token_hex(8)
    remove_abandoned(area)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _lock_of(folder):
        try:
            folder.mkdir()
            yield folder
        finally:
            _remove(folder)


def reserve(settings: ClusterSettings, user: User, scratch: Path, size_bytes: int) -> None:
    """Set room aside for what will be written to a scratch folder, for as long as it exists."""
    with UserArea(settings, user).locked():
        Room(settings, user).take(size_bytes)
        (scratch / f"{_RESERVED}{size_bytes}").touch()


def remove_abandoned(area: UserArea) -> None:
    """Remove the uploads and drafts that killed processes left unfinished."""
    durable.remove_partials(area.uploads)  # where earlier releases kept them
    for folder in (area.root / _SCRATCH).glob("*/"):
        with suppress(Timeout), _lock_of(folder).acquire(blocking=False):
            _remove(folder)


def _still_to_write(scratch: Path) -> int:
    reserved = sum(int(path.name[len(_RESERVED) :]) for path in scratch.glob(f"{_RESERVED}*"))
    return reserved and max(reserved - size_on_disk(scratch), 0)


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), thread_local=False)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)
