"""Unpacking compressed data in steps, because the size that it states cannot be trusted."""

import bz2
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import lz4.frame

from groundqa.errors import FrameError
from groundqa.sources.streams.messages import MAX_MESSAGE_BYTES

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_STEP_BYTES = 1 << 20


def unpack_stream(source: BinaryIO, codec: str) -> Iterator[bytes]:
    if codec == "zstd":
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd  # part of the `ros` extra, and only bags use it
        stream: io.BufferedIOBase = zstd.ZstdFile(source)
    elif codec in ("lz4", "bz2"):
        stream = lz4.frame.LZ4FrameFile(source) if codec == "lz4" else bz2.BZ2File(source)
    else:
        raise FrameError(f"its compression {codec[:20]!r} is not one of lz4, zstd and bz2")
    try:
        while part := stream.read1(_STEP_BYTES):
            yield part
    except Exception as error:  # each library has several of its own
        raise FrameError(f"its {codec} data is damaged or cut short") from error


def unpack(content: bytes, codec: str) -> bytes:
    unpacked = io.BytesIO()
    for part in unpack_stream(io.BytesIO(content), codec):
        if unpacked.tell() + len(part) > MAX_MESSAGE_BYTES:
            raise FrameError(f"it unpacks to more than the limit of {MAX_MESSAGE_BYTES:,} bytes")
        unpacked.write(part)
    return unpacked.getvalue()


def unpack_start(content: bytes, codec: str) -> bytes:
    """As much as comes out of data that was cut short."""
    unpacked = io.BytesIO()
    with suppress(FrameError):
        for part in unpack_stream(io.BytesIO(content), codec):
            if unpacked.write(part) + unpacked.tell() > MAX_MESSAGE_BYTES:
                break
    return unpacked.getvalue()
