"""The MCAP container (https://mcap.dev/spec), with or without chunks and indexes."""

import base64
import io
import os
import struct
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

from groundqa.errors import FrameError
from groundqa.sources.formats.ros import dimos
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

MCAP_MAGIC = b"\x89MCAP0\r\n"

_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX = 3, 4, 5, 6, 7
_MAX_DESCRIPTOR_BYTES = 1 << 20
_FOOTER = struct.Struct("<BQQQI8s")
_MESSAGE_HEAD = struct.Struct("<HIQQ")  # channel, sequence, log time, publish time


class _Chunk(NamedTuple):
    codec: str
    crc: int
    data_place: int
    data_size: int


class McapPart:
    def __init__(self, path: Path) -> None:
        self.was_closed = True
        self._file = path.open("rb")
        self._size = size_of(self._file)
        self._unpacked = lru_cache(CACHED_CHUNKS)(self._unpack)
        self._schemas: dict[int, tuple[str, str]] = {}  # each one's name and descriptors
        self._topics: dict[int, Topic] = {}

    def profile(self) -> str:
        self._file.seek(len(MCAP_MAGIC) + struct.calcsize("<BQ"))
        return _text(self._file)

    def listed_topics(self) -> list[Topic]:
        """Those that the summary lists. A file that was never closed has none."""
        for opcode, _, _ in _records(self._file, *self._summary_span()):
            if self._topics and opcode not in (_SCHEMA, _CHANNEL):  # like records lie together
                break
            self._define(opcode, self._file)
        return list(self._topics.values())

    def scan(self) -> Iterator[Found]:
        data_end, summary_end = self._summary_span()
        if not self.was_closed:
            return until_damage(self._scan_data(self._size, has_summary=False))
        for opcode, _, _ in _records(self._file, data_end, summary_end):
            self._define(opcode, self._file)
        topics = self._topics.values()
        is_described = self._schemas or any(map(dimos.is_dimos, topics))
        return self._scan_data(data_end, has_summary=bool(topics and is_described))

    def _summary_span(self) -> tuple[int, int]:
        footer_place = self._file.seek(max(self._size - _FOOTER.size, 0))
        *_, summary_place, _, _, magic = _FOOTER.unpack(self._file.read().rjust(_FOOTER.size))
        self.was_closed = magic == MCAP_MAGIC
        return (self.was_closed and summary_place) or footer_place, footer_place

    def _scan_data(self, data_end: int, *, has_summary: bool) -> Iterator[Found]:
        file = self._file
        chunk_place = 0
        for opcode, place, end in _records(file, len(MCAP_MAGIC), data_end):
            self._define(opcode, file)
            if opcode == _MESSAGE:
                yield self._found(file, place, 0)
            elif opcode == _MESSAGE_INDEX and has_summary:
                (channel,) = take_numbers(file, "<H")
                for log_time_ns, offset in struct.iter_unpack("<QQ", take_sized(file)):
                    yield Found(self._topics[channel], log_time_ns, chunk_place, offset)
            elif opcode == _CHUNK:
                chunk_place, chunk = place, _chunk(file)
                file.seek(min(end, data_end))
                if not (has_summary and file.read(1) == bytes([_MESSAGE_INDEX])):
                    yield from self._scan_inside(chunk, place)

    def read(self, place: int, offset: int) -> bytes:
        return self.read_published(place, offset)[1]

    def read_published(self, place: int, offset: int) -> tuple[float, bytes]:
        """A message's publish time in seconds, and its content."""
        source: BinaryIO = self._file
        source.seek(place)
        opcode, size = take_numbers(source, "<BQ")
        if opcode == _CHUNK:
            chunk = _chunk(source)
            if chunk.codec:
                source = io.BytesIO(self._unpacked(chunk))
            source.seek(offset, os.SEEK_CUR)
            opcode, size = take_numbers(source, "<BQ")
        if opcode != _MESSAGE:
            raise FrameError("the index does not lead to a message")
        *_, publish_time_ns = take_numbers(source, _MESSAGE_HEAD.format)
        return publish_time_ns / 10**9, take(source, size - _MESSAGE_HEAD.size)

    def close(self) -> None:
        self._file.close()
        self._unpacked.cache_clear()

    def _scan_inside(self, chunk: _Chunk, place: int) -> Iterator[Found]:
        content = self._unpack(chunk)
        source = io.BytesIO(content)
        for opcode, offset, _ in _records(source, 0, len(content)):
            self._define(opcode, source)
            if opcode == _MESSAGE:
                yield self._found(source, place, offset)

    def _found(self, source: BinaryIO, place: int, offset: int) -> Found:
        channel, _, log_time_ns, _ = take_numbers(source, _MESSAGE_HEAD.format)
        return Found(self._topics[channel], log_time_ns, place, offset)

    def _define(self, opcode: int, source: BinaryIO) -> None:
        if opcode == _SCHEMA:
            (schema,) = take_numbers(source, "<H")
            name, descriptors = _text(source), b""
            if name.startswith("foxglove.") and _text(source) == "protobuf":
                descriptors = take_sized(source)[:_MAX_DESCRIPTOR_BYTES]
            self._schemas[schema] = name, base64.b64encode(descriptors).decode()
        elif opcode == _CHANNEL:
            channel, schema = take_numbers(source, "<HH")
            name, serialization = _text(source), _text(source)
            message_type, encoded = self._schemas.get(schema, ("", ""))
            topic = Topic(name, message_type, serialization, encoded)
            if dimos.is_dimos(topic):
                topic = dimos.described(topic, _text_map(source))
            self._topics[channel] = topic

    def _unpack(self, chunk: _Chunk) -> bytes:
        self._file.seek(chunk.data_place)
        if chunk.data_place + chunk.data_size > self._size:  # a power cut came while it was written
            content = self._file.read(min(self._size, MAX_MESSAGE_BYTES))
            return unpack_start(content, chunk.codec) if chunk.codec else content
        content = take(self._file, chunk.data_size)
        content = unpack(content, chunk.codec) if chunk.codec else content
        if chunk.crc and zlib.crc32(content) != chunk.crc:
            raise FrameError("its chunk fails the checksum")
        return content


def _records(source: BinaryIO, place: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """Each record's opcode, start and end, with `source` at its first field."""
    while place < stop:
        source.seek(place)
        opcode, size = take_numbers(source, "<BQ")
        end = source.tell() + size
        if not opcode or (end > stop and opcode != _CHUNK):
            raise FrameError(f"the record at byte {place:,} is not valid")
        yield opcode, place, end
        place = end


def _chunk(source: BinaryIO) -> _Chunk:
    (crc,) = take_numbers(source, "<24xI")
    codec = _text(source)
    (data_size,) = take_numbers(source, "<Q")
    return _Chunk(codec, crc, source.tell(), data_size)


def _text_map(source: BinaryIO) -> dict[str, str]:
    content = take_sized(source)
    pairs, texts = io.BytesIO(content), {}
    while pairs.tell() < len(content):
        key = _text(pairs)
        texts[key] = _text(pairs)
    return texts


def _text(source: BinaryIO) -> str:
    return take_sized(source).decode(errors="replace")
