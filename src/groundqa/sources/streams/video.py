"""Reaching one picture of an H.264 or H.265 stream, from the keyframe before it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from groundqa.errors import FrameError, InputError
from groundqa.sources.pixels import MAX_PIXELS, StoredImage
from groundqa.sources.streams.h264 import FrameCounter
from groundqa.sources.streams.messages import ImageMessage
from groundqa.sources.streams.track import Track

MAX_KEYFRAME_GAP = 2000  # in packets: over a minute at 30 Hz

_MAX_REORDERED = 32  # a decoder holds at most 16 pictures back
_OPENING_PACKETS = 64  # where parameter sets that are sent only once are looked for
_START_CODE = re.compile(b"\x00\x00\x01")
_REPUBLISH = "republish it as sensor_msgs/CompressedImage"


class _Codec(NamedTuple):
    name: str
    shift: int  # where a NAL unit's first byte holds its type
    mask: int
    keyframes: range
    parameter_sets: range


_H264 = _Codec("h264", 0, 0x1F, range(5, 6), range(7, 9))
_H265 = _Codec("hevc", 1, 0x3F, range(16, 22), range(32, 35))


def codec_of(encoding: str) -> _Codec | None:
    """From a codec's or an encoder's name, such as h265, libx264 or hevc_nvenc;yuv420p."""
    if re.search(r"[hx]\.?265|hevc", encoding, re.IGNORECASE):
        return _H265
    return _H264 if re.search(r"[hx]\.?264|\bavc", encoding, re.IGNORECASE) else None


class VideoDecoder:
    """Keeps its place, so that frames taken in order are each decoded once."""

    def __init__(self, track: Track[ImageMessage]) -> None:
        try:
            import av
        except ModuleNotFoundError:
            raise InputError(
                f"{track.name} is video, which needs the video extra; run "
                "`pip install '.[video]'` in the checkout"
            ) from None
        self._av, self._track = av, track
        self._stream: Iterator[Any] = iter(())
        self._fed = range(0)  # the packets that the stream has taken
        self._waiting: dict[int, Any] = {}  # pictures that came out before they were wanted

    def picture(self, position: int) -> StoredImage:
        encoding = self._track.read(position).encoding
        if (codec := codec_of(encoding)) is None:
            raise FrameError(
                f"{self._track.name} is {encoding[:40]!r} video, not H.264 or H.265; {_REPUBLISH}"
            )
        picture = None
        # A picture that follows a keyframe may still lean on those before it: an open group.
        for start in islice(self._keyframes(position, codec), 2):
            if (picture := self._decode(start, position, codec)) is not None:
                break
        if picture is None or picture.is_corrupt:
            raise FrameError(
                f"the video on {self._track.name} cannot be decoded here: a packet is damaged or "
                f"lost, or no keyframe came before it; if every frame fails, {_REPUBLISH}"
            )
        pixels = picture.to_ndarray(format="rgb24")
        return StoredImage(
            "rgb8", memoryview(pixels.tobytes()), False, picture.width, picture.height
        )

    def _keyframes(self, position: int, codec: _Codec) -> Iterator[int]:
        earlier = position
        while earlier >= max(position - MAX_KEYFRAME_GAP, 0):
            if earlier in self._fed:
                earlier = self._fed.start  # those in between are decoded already
                yield earlier
            elif any(kind in codec.keyframes for kind, _ in self._units(earlier, codec)):
                yield earlier
            earlier -= 1

    def _decode(self, start: int, position: int, codec: _Codec) -> Any:
        is_ahead = position in self._waiting or position >= self._fed.stop
        if not (self._fed and self._fed.start == start and is_ahead):
            self._stream, self._waiting = self._pictures(start, codec), {}
            self._fed = range(start, start)
        self._waiting = {at: each for at, each in self._waiting.items() if at >= position}
        with suppress(StopIteration, FrameError, self._av.FFmpegError):
            while position not in self._waiting and self._fed.stop <= position + _MAX_REORDERED:
                picture = next(self._stream)
                if picture.pts is not None and picture.pts >= position:
                    self._waiting[picture.pts] = picture
        if position not in self._waiting:
            self._fed = range(0)
        return self._waiting.get(position)

    def _pictures(self, start: int, codec: _Codec) -> Iterator[Any]:
        """In the order shown, each with the position of its packet as its `pts`."""
        context: Any = self._av.CodecContext.create(codec.name, "r")
        context.options = {"max_pixels": str(MAX_PIXELS), "err_detect": "explode"}
        context.thread_count = 1
        counter = FrameCounter()
        for position in range(start, len(self._track)):
            self._fed = range(start, position + 1)
            try:
                data = bytes(self._track.read(position).data)
                if position == start:
                    data = self._parameter_sets(start, codec) + data
                if codec is _H264 and counter.has_gap(_units_of(data, codec)):
                    break
                packet = self._av.Packet(data)
                packet.pts = position
                yield from context.decode(packet) if data else ()
            except (FrameError, self._av.FFmpegError):
                break  # what is whole before it still comes out
        yield from context.decode(None)

    def _parameter_sets(self, start: int, codec: _Codec) -> bytes:
        """The latest that a decoder needs, since some encoders send them apart, or only once."""
        nearby = range(start, max(start - 4, -1), -1)
        found: dict[int, bytes] = {}
        for position in (*nearby, *range(min(start, _OPENING_PACKETS))):
            for kind, unit in self._units(position, codec):
                if kind in codec.parameter_sets:
                    found.setdefault(kind, b"\x00\x00\x00\x01" + unit)
            if len(found) == len(codec.parameter_sets):
                break
        return b"".join(found[kind] for kind in sorted(found))

    def _units(self, position: int, codec: _Codec) -> list[tuple[int, bytes]]:
        with suppress(FrameError):
            return _units_of(bytes(self._track.read(position).data), codec)
        return []


def _units_of(packet: bytes, codec: _Codec) -> list[tuple[int, bytes]]:
    """A packet's first NAL units with their types. Those that matter come first."""
    units = _START_CODE.split(packet, maxsplit=32)[1:]
    return [(unit[0] >> codec.shift & codec.mask, unit) for unit in units if unit]
