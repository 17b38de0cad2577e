"""A ROS bag of one file or many, as one recording."""

import hashlib
import json
import shutil
import sqlite3
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError, InputError
from groundqa.sources.cache import cached_folder, file_state, with_log
from groundqa.sources.formats.memory2 import lcm
from groundqa.sources.formats.ros.bag1 import BAG1_MAGIC, Bag1Part
from groundqa.sources.formats.ros.db3 import Db3Part
from groundqa.sources.formats.ros.decoding import (
    decode_message,
    is_second_choice,
    kind_of,
    with_usual_type,
)
from groundqa.sources.formats.ros.dimos import is_dimos
from groundqa.sources.formats.ros.mcap import MCAP_MAGIC, McapPart
from groundqa.sources.formats.ros.parts import DAMAGE, MAX_TOPICS, Part, Topic
from groundqa.sources.streams.compression import ZSTD_MAGIC, unpack_stream
from groundqa.sources.streams.index import Index, IndexWriter, map_index
from groundqa.sources.streams.messages import Kind, Message, Stream
from groundqa.sources.streams.sqlite_files import SQLITE_MAGIC
from groundqa.sources.streams.track import MAX_LATENCY_S

MAX_OPEN_PARTS = 3
MIN_FREE_DISK_BYTES = 1 << 30
FINGERPRINT_BLOCKS, FINGERPRINT_BLOCK_BYTES = 128, 32 << 10

_CONTAINERS: dict[bytes, tuple[str, type[Part]]] = {
    BAG1_MAGIC: ("ROS 1 bag", Bag1Part),
    MCAP_MAGIC: ("MCAP", McapPart),
    SQLITE_MAGIC: ("ROS 2 SQLite bag", Db3Part),
}


class BagLog:
    """The first process to open a bag writes its index to the cache; the rest only map it."""

    usual_names: Mapping[Kind, Sequence[str]] = {}
    logs_capture_time = False
    max_tf_gap_s = 1.5  # some publishers run at 1 Hz

    def __init__(self, path: Path, files: Sequence[Path]) -> None:
        self.path = path
        self._files = files
        self._open_parts: dict[int, Part] = {}
        self._state = file_state(with_log(files))
        folder = cached_folder(self._state, self._build_index)
        catalog = json.loads((folder / "catalog.json").read_bytes())
        self.format: str = catalog["format"]
        self.warnings: Sequence[str] = catalog["warnings"]
        self.streams = {}
        self._topics: dict[str, tuple[Topic, Index]] = {}
        for number, (*texts, count) in enumerate(catalog["topics"]):
            topic = Topic(*texts)
            if topic.name not in self._topics:
                kind = kind_of(topic)
                self.streams[topic.name] = Stream(
                    topic.name,
                    kind,
                    _shown_type(topic),
                    count,
                    is_second_choice=is_second_choice(topic),
                    mixes_static_tf=topic.serialization == "protobuf",
                )
                if is_dimos(topic):
                    self.usual_names = lcm.USUAL_NAMES
                if kind is not Kind.OTHER:
                    self._topics[topic.name] = topic, map_index(folder / f"{number}.index")

    def log_times(self, stream: str) -> NDArray[np.float64]:
        return np.asarray(self._topics[stream][1]["time"], np.float64)

    def read(self, stream: str, position: int) -> Message:
        topic, index = self._topics[stream]
        ts, number, place, offset = index[position].item()
        try:
            part = self._part(number)
            if topic.is_publish_timed and isinstance(part, McapPart):
                ts, content = part.read_published(place, offset)
            else:
                content = part.read(place, offset)
            return decode_message(content, topic, ts)
        except DAMAGE as error:
            raise FrameError(
                f"message {position} of {stream} is damaged: {_cause(error)}"
            ) from None

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        blocks = max(FINGERPRINT_BLOCKS // len(self._files), 2)
        for path in self._files:
            size = path.stat().st_size
            digest.update(f"{size} ".encode())
            with path.open("rb") as file:
                for place in np.linspace(0, max(size - FINGERPRINT_BLOCK_BYTES, 0), blocks):
                    file.seek(int(place))
                    digest.update(file.read(FINGERPRINT_BLOCK_BYTES))
        return digest.hexdigest()

    def _part(self, number: int) -> Part:
        part = self._open_parts.pop(number, None)
        if part is None:
            if len(self._open_parts) == MAX_OPEN_PARTS:
                self._open_parts.pop(next(iter(self._open_parts))).close()
            unpacked = cached_folder(self._state, self._build_index) / f"{number}.unpacked"
            _, part = _open_part(unpacked if unpacked.exists() else self._files[number])
        self._open_parts[number] = part
        return part

    def _build_index(self, folder: Path) -> None:
        counts: Counter[Topic] = Counter()
        writers: dict[Topic, IndexWriter | None] = {}
        format_name, warnings = "", []
        for number, path in enumerate(self._files):
            before = counts.total()
            try:
                format_name, part = _open_part(_plain(path, folder / f"{number}.unpacked"))
                with closing(part):
                    _index_part(part, number, folder, writers, counts)
                fault = None if part.was_closed else "was never closed, or is truncated"
            except DAMAGE as error:
                fault = f"is damaged: {_cause(error)}" if path.stat().st_size else "is empty"
                if number + 1 < len(self._files) or not before:  # a power cut spoils only the last
                    raise InputError(f"{path} {fault}; copy it again from its source") from None
            if fault and not counts:
                raise InputError(f"{path} {fault}, and holds no whole message; copy it again")
            if fault:
                kept = counts.total() - before
                rest = f"its {kept:,} whole messages are read" if kept else "it is left out"
                warnings.append(f"{path.name} {fault}; {rest}, so the recording may end early")
        warnings += [
            f"the recorder's clock goes back during {topic.name}, so frames from before and after "
            "may be paired with each other's clouds; record each run of a simulator on its own"
            for topic, writer in writers.items()
            if writer
            and writer.longest_step_back_s > MAX_LATENCY_S
            and kind_of(topic) is Kind.IMAGE
        ]
        for writer in filter(None, writers.values()):
            writer.finish()
        catalog = {
            "format": format_name,
            "warnings": warnings,
            "topics": [(*topic, counts[topic]) for topic in writers],
        }
        (folder / "catalog.json").write_text(json.dumps(catalog))


def _index_part(
    part: Part,
    number: int,
    folder: Path,
    writers: dict[Topic, IndexWriter | None],
    counts: Counter[Topic],
) -> None:
    @cache
    def usual(stated: Topic) -> Topic:
        """Two writers may order the descriptors of one type differently."""
        topic = with_usual_type(stated)
        alike = (known for known in writers if topic.descriptors and known[:3] == topic[:3])
        return next(alike, topic)

    for stated, log_time_ns, place, offset in part.scan():
        if (topic := usual(stated)) not in writers:
            if len(writers) == MAX_TOPICS:
                raise FrameError(f"it is over the limit of {MAX_TOPICS:,} topics")
            is_read = kind_of(topic) is not Kind.OTHER
            writers[topic] = IndexWriter(folder / f"{len(writers)}.index") if is_read else None
        counts[topic] += 1
        if writer := writers[topic]:
            writer.add((log_time_ns / 10**9, number, place, offset % 2**32))


def _shown_type(topic: Topic) -> str:
    """With its encoding, where that is why it is not read."""
    is_foreign = topic.serialization not in ("ros1", "cdr", "protobuf") and not is_dimos(topic)
    return f"{topic.message_type} as {topic.serialization}" if is_foreign else topic.message_type


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, FrameError | sqlite3.Error) else "a record is not valid"


def _open_part(path: Path) -> tuple[str, Part]:
    with path.open("rb") as file:
        head = file.read(16)
    for magic, (format_name, container) in _CONTAINERS.items():
        if head.startswith(magic):
            return format_name, container(path)
    raise FrameError("it does not begin as a bag of format 2.0, an MCAP or a SQLite file does")


def _plain(path: Path, unpacked: Path) -> Path:
    """A file that was compressed whole (`--compression-mode file`) cannot be read in place."""
    with path.open("rb") as file:
        if file.read(4) != ZSTD_MAGIC:
            return path
        file.seek(0)
        with unpacked.open("wb") as target:
            for part in unpack_stream(file, "zstd"):
                if shutil.disk_usage(unpacked.parent).free < MIN_FREE_DISK_BYTES:
                    raise InputError(
                        f"there is no room to unpack {path.name}; free some of the disk that "
                        "GROUNDQA_HOME is on, or move that"
                    )
                target.write(part)
    return unpacked
