"""ROS 1 and ROS 2 bags, and Foxglove's MCAP files, read with no ROS installed."""

from pathlib import Path
from typing import ClassVar

from groundqa.errors import InputError
from groundqa.sources.formats.ros.bag1 import BAG1_MAGIC
from groundqa.sources.formats.ros.db3 import is_db3
from groundqa.sources.formats.ros.folder import METADATA, bag_parts, holds_bag
from groundqa.sources.formats.ros.mcap import MCAP_MAGIC
from groundqa.sources.streams.compression import ZSTD_MAGIC
from groundqa.sources.streams.messages import MessageLog
from groundqa.sources.streams.source import LogSource
from groundqa.sources.streams.sqlite_files import SQLITE_MAGIC


class BagSource(LogSource):
    title = "ROS bag"
    suffixes: ClassVar[tuple[str, ...]] = (".bag", ".mcap", ".db3", ".active")
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = ((METADATA,),)

    @classmethod
    def recognises(cls, path: Path, head: bytes) -> bool:
        if head.startswith(SQLITE_MAGIC):
            return is_db3(path)
        return head.startswith((BAG1_MAGIC, MCAP_MAGIC, ZSTD_MAGIC)) if head else holds_bag(path)

    @staticmethod
    def open_log(path: Path, *, confined: bool = False) -> MessageLog:
        parts = bag_parts(path) if path.is_dir() else [path]
        if confined and not all(part.resolve().is_relative_to(path.resolve()) for part in parts):
            raise InputError(f"{path} links to files outside itself; copy them into it")
        try:
            from groundqa.sources.formats.ros.reader import BagLog
        except ModuleNotFoundError:
            raise InputError(
                f"{path} is a bag or an MCAP, which needs the ros extra; run "
                "`pip install '.[ros]'` in the checkout"
            ) from None
        return BagLog(path, parts)
