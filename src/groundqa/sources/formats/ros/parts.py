"""One file of a bag, and what the three container formats have in common.

`rosbags` decodes the messages. Its container readers are not used, because they walk from the
start of a bag to reach a message and keep an object in memory for every chunk or message. So does
the `mcap` library: see `benchmarks/mcap_library.py`.
"""

import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from groundqa.errors import FrameError
from groundqa.sources.streams.messages import MAX_MESSAGE_BYTES

CACHED_CHUNKS = 4  # an image, its cloud and the TF around them
MAX_TOPICS = 10_000
DAMAGE = (FrameError, KeyError, OverflowError, TypeError, ValueError, sqlite3.Error, struct.error)


class Topic(NamedTuple):
    name: str
    message_type: str
    serialization: str  # such as "ros1", "cdr", "protobuf" or "lz4+lcm"
    descriptors: str = ""  # of a protobuf type, in base64
    is_publish_timed: bool = False  # its messages were captured at their MCAP publish time


class Found(NamedTuple):
    topic: Topic
    log_time_ns: int
    place: int
    offset: int = 0


class Part(Protocol):
    was_closed: bool  # known once `scan` has begun

    def __init__(self, path: Path) -> None: ...

    def scan(self) -> Iterator[Found]:
        """Every message's whereabouts. Only a file with no index has its contents unpacked."""

    def read(self, place: int, offset: int) -> bytes:
        """One serialised message."""

    def close(self) -> None: ...


def until_damage(found: Iterator[Found]) -> Iterator[Found]:
    """For a file that was never closed, which ends in half a record, or in zeros."""
    with suppress(*DAMAGE):
        yield from found


def take(source: BinaryIO, size: int) -> bytes:
    if not 0 <= size <= MAX_MESSAGE_BYTES:
        raise FrameError(f"a record claims {size:,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    content = source.read(size)
    if len(content) < size:
        raise FrameError("a record is cut short")
    return content


def take_numbers(source: BinaryIO, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, take(source, struct.calcsize(layout)))


def take_sized(source: BinaryIO) -> bytes:
    """A field that its 32-bit length leads."""
    return take(source, take_numbers(source, "<I")[0])


def size_of(file: BinaryIO) -> int:
    return file.seek(0, os.SEEK_END)
