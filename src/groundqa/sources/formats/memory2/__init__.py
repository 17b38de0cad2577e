"""Memory2, the SQLite format that Unitree Go2 robots running dimos record."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from groundqa.errors import InputError
from groundqa.sources.formats.memory2 import go2
from groundqa.sources.formats.memory2.reader import Memory2Log
from groundqa.sources.formats.ros.db3 import is_db3
from groundqa.sources.formats.ros.folder import holds_bag
from groundqa.sources.streams.source import LogSource
from groundqa.sources.streams.sqlite_files import SQLITE_MAGIC, connect_read_only, table_names


class Memory2Source(LogSource):
    title = "Memory2"
    suffixes = (".db",)
    built_in_camera = go2.CAMERA

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        if not head:
            return _only_database(path) is not None
        return head.startswith(SQLITE_MAGIC) and not is_db3(path)

    @staticmethod
    def open_log(path: Path, *, confined: bool = False) -> Memory2Log:
        file = (path.is_dir() and _only_database(path)) or path
        if confined and not file.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path} links to files outside itself; copy them into it")
        return Memory2Log(file, confined=confined)

    def _robot_poses(self) -> go2.Go2Poses:
        return go2.Go2Poses(self.log, self.sensors, self.options.sync_tolerance_s)


def _only_database(folder: Path) -> Path | None:
    """The one recording in a folder, as a zip of it unpacks. Its blobs may lie beside it."""
    found = []
    for path in filter(Path.is_file, folder.glob("[!.]*.[dD][bB]")):
        with suppress(InputError, sqlite3.Error), closing(connect_read_only(path)) as database:
            found += [path] if "_streams" in table_names(database) else []
        if len(found) > 1:
            return None
    return found[0] if found and not holds_bag(folder) else None
