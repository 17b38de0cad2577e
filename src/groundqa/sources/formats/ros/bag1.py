"""The ROS 1 bag container, version 2.0: chunks of messages, each followed by its index."""

import io
import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from groundqa.errors import FrameError, InputError
from groundqa.sources.formats.ros.parts import (
    CACHED_CHUNKS,
    Found,
    Topic,
    size_of,
    take,
    take_numbers,
    take_sized,
    until_damage,
)
from groundqa.sources.streams.compression import unpack, unpack_start
from groundqa.sources.streams.messages import MAX_MESSAGE_BYTES

BAG1_MAGIC = b"#ROSBAG V2.0\n"

_MESSAGE, _INDEX, _CHUNK, _CONNECTION = b"\x02", b"\x04", b"\x05", b"\x07"
_MAX_FIELDS = 256


class Bag1Part:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.was_closed = True
        self._file = path.open("rb")
        self._unpacked = lru_cache(CACHED_CHUNKS)(self._unpack)

    def scan(self) -> Iterator[Found]:
        file, size = self._file, size_of(self._file)
        file.seek(len(BAG1_MAGIC))
        header = _fields(file)
        if header.get(b"encryptor", b"").removeprefix(b"rosbag/NoEncryptor"):
            raise InputError(f"{self._path} is encrypted; run `rosbag decrypt` on it")
        first_record = _skip_data(file)
        summary_place = _number(header[b"index_pos"])
        self.was_closed = 0 < summary_place < size or (
            summary_place == size and not _number(header[b"conn_count"])
        )
        if not self.was_closed:
            yield from until_damage(self._scan_chunks(first_record, size))
            return
        file.seek(summary_place)
        topics = dict(
            _connection(_fields(file), file) for _ in range(_number(header[b"conn_count"]))
        )
        chunk_place = file.seek(first_record)
        while (place := file.tell()) < summary_place:
            record = _fields(file)
            if record[b"op"] == _INDEX:
                topic = topics[_number(record[b"conn"])]
                for seconds, nanoseconds, offset in struct.iter_unpack("<3I", take_sized(file)):
                    yield Found(topic, seconds * 10**9 + nanoseconds, chunk_place, offset)
            else:
                chunk_place = place if record[b"op"] == _CHUNK else chunk_place
                _skip_data(file)

    def read(self, place: int, offset: int) -> bytes:
        source: BinaryIO = self._file
        source.seek(place)
        codec = _fields(source)[b"compression"].decode()
        if codec == "none":
            source.seek(4 + offset, os.SEEK_CUR)
        else:
            source = io.BytesIO(self._unpacked(source.tell(), codec))
            source.seek(offset)
        # A topic's first message may be indexed at the connection record that precedes it.
        while _fields(source)[b"op"] != _MESSAGE:
            _skip_data(source)
        return take_sized(source)

    def close(self) -> None:
        self._file.close()
        self._unpacked.cache_clear()

    def _scan_chunks(self, place: int, size: int) -> Iterator[Found]:
        """Look inside each chunk, since the topics are listed only at the end of a closed bag."""
        file = self._file
        topics: dict[int, Topic] = {}
        while place < size:
            file.seek(place)
            record = _fields(file)
            data_place = file.tell()
            end = _skip_data(file)
            if record[b"op"] == _CHUNK:
                if end == data_place + 4:  # its size is written last, so it runs to the file's end
                    end = size
                if (codec := record[b"compression"].decode()) == "none":
                    yield from _messages(file, data_place + 4, min(end, size), place, topics)
                else:
                    content = self._unpack(data_place, codec)
                    yield from _messages(io.BytesIO(content), 0, len(content), place, topics)
            place = end

    def _unpack(self, data_place: int, codec: str) -> bytes:
        left = size_of(self._file) - data_place - 4
        self._file.seek(data_place)
        if 0 < (size := take_numbers(self._file, "<I")[0]) <= left:
            return unpack(take(self._file, size), codec)
        return unpack_start(self._file.read(min(left, MAX_MESSAGE_BYTES)), codec)  # never closed


def _messages(
    source: BinaryIO, start: int, stop: int, chunk_place: int, topics: dict[int, Topic]
) -> Iterator[Found]:
    """The whole messages of one chunk. Its connection records are added to `topics`."""
    place = start
    while place < stop:
        source.seek(place)
        record, offset = _fields(source), place - start
        if record[b"op"] == _CONNECTION:
            topics.update([_connection(record, source)])
            place = source.tell()
        elif (place := _skip_data(source)) <= stop and record[b"op"] == _MESSAGE:
            seconds, nanoseconds = struct.unpack("<2I", record[b"time"])
            topic = topics[_number(record[b"conn"])]
            yield Found(topic, seconds * 10**9 + nanoseconds, chunk_place, offset)


def _fields(source: BinaryIO) -> dict[bytes, bytes]:
    """A record's header: a sized block of sized `name=value` pairs."""
    block = take_sized(source)
    fields: dict[bytes, bytes] = {}
    pairs = io.BytesIO(block)
    for _ in range(_MAX_FIELDS):
        if pairs.tell() == len(block):
            return fields
        name, _, fields[name] = take_sized(pairs).partition(b"=")
    raise FrameError("a record's header has no end")


def _connection(header: dict[bytes, bytes], file: BinaryIO) -> tuple[int, Topic]:
    details = _fields(file)
    name, message_type = (
        text.decode(errors="replace") for text in (header[b"topic"], details[b"type"])
    )
    return _number(header[b"conn"]), Topic(name, message_type, "ros1")


def _number(value: bytes) -> int:
    return int.from_bytes(value, "little")


def _skip_data(source: BinaryIO) -> int:
    return source.seek(take_numbers(source, "<I")[0], os.SEEK_CUR)
