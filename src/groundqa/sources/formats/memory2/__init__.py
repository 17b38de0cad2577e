"""Memory2, the SQLite format that Unitree Go2 robots running dimos record."""

from pathlib import Path

from groundqa.sources.formats.memory2 import go2
from groundqa.sources.formats.memory2.reader import Memory2Log
from groundqa.sources.formats.ros.db3 import is_db3
from groundqa.sources.streams.source import LogSource
from groundqa.sources.streams.sqlite_files import SQLITE_MAGIC


class Memory2Source(LogSource):
    title = "Memory2"
    suffixes = (".db",)
    built_in_camera = go2.CAMERA

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        return head.startswith(SQLITE_MAGIC) and not is_db3(path)

    @staticmethod
    def open_log(path: Path, *, confined: bool = False) -> Memory2Log:
        return Memory2Log(path, confined=confined)

    def _robot_poses(self) -> go2.Go2Poses:
        return go2.Go2Poses(self.log, self.sensors, self.options.sync_tolerance_s)
