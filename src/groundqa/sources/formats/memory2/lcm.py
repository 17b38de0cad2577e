"""The LCM messages of a Memory2 recording: big-endian, with array lengths ahead of the header."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from groundqa.errors import FrameError
from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.streams.compression import unpack
from groundqa.sources.streams.messages import (
    COMPRESSED_ENCODINGS,
    CameraInfoMessage,
    CloudMessage,
    ImageMessage,
    Kind,
    Message,
    PointField,
    Transform,
    TransformMessage,
    plain_frame_id,
)

IMAGE = bytes.fromhex("535cface1f4f5717")
POINT_CLOUD = bytes.fromhex("f5eb3da1c2853175")
CAMERA_INFO = bytes.fromhex("afb501b00707a02a")
TF = bytes.fromhex("c2b8a1c33a8923ec")
POSE_STAMPED = bytes.fromhex("6a82696458c279a0")
ODOMETRY = bytes.fromhex("94e17f94648cf0e4")

MAX_ITEMS = 10_000  # of fields, coefficients or transforms in one message
MAX_TEXT_BYTES = 4096

USUAL_NAMES: Mapping[Kind, Sequence[str]] = {
    Kind.IMAGE: ("color_image",),
    Kind.CLOUD: ("pointlio_lidar", "lidar"),
    Kind.CAMERA_INFO: ("camera_info",),
}
_KIND_OF_CLASS = {
    "Image": Kind.IMAGE,
    "PointCloud2": Kind.CLOUD,
    "CameraInfo": Kind.CAMERA_INFO,
    "TFMessage": Kind.TF,
    "PoseStamped": Kind.ODOMETRY,
    "Odometry": Kind.ODOMETRY,
}
_KIND_OF_NAME = {
    "color_image": Kind.IMAGE,
    "lidar": Kind.CLOUD,
    "pointlio_lidar": Kind.CLOUD,
    "camera_info": Kind.CAMERA_INFO,
    "tf": Kind.TF,
    "tf_static": Kind.STATIC_TF,
    "odom": Kind.ODOMETRY,
}


class _Cursor:
    """Reads fields in order. Every length is checked before anything of that size is made."""

    def __init__(self, content: bytes) -> None:
        self._content = memoryview(content)
        self._offset = 0

    def take(self, size: int) -> memoryview:
        start, left = self._offset, len(self._content) - self._offset
        if not 0 <= size <= left:
            raise FrameError(f"a field claims {size:,} bytes where {left:,} are left")
        self._offset += size
        return self._content[start : self._offset]

    def numbers(self, layout: str) -> tuple[Any, ...]:
        try:
            numbers = struct.unpack_from(layout, self._content, self._offset)
        except struct.error:
            raise FrameError(f"it ends early, after {len(self._content):,} bytes") from None
        self._offset += struct.calcsize(layout)
        return numbers

    def length(self, limit: int = MAX_ITEMS) -> int:
        length: int = self.numbers(">I")[0]
        if length > limit:
            raise FrameError(f"a field claims a length of {length:,}; the limit is {limit:,}")
        return length

    def text(self) -> str:
        return str(self.take(self.length(MAX_TEXT_BYTES))[:-1], "utf-8", "replace")

    def header(self) -> tuple[float, str]:
        _, seconds, nanoseconds = self.numbers(">3i")
        return seconds + nanoseconds / 1e9, plain_frame_id(self.text())

    def pose(self) -> Pose:
        return Pose(*self.numbers(">7d"))


def _image(cursor: _Cursor, row_ts: float) -> ImageMessage:
    (size,) = cursor.numbers(">i")
    _, frame_id = cursor.header()
    height, width = cursor.numbers(">2i")
    encoding = cursor.text()
    is_bigendian, step = cursor.numbers(">?i")
    is_compressed = encoding.lower() in COMPRESSED_ENCODINGS
    data = cursor.take(size)
    return ImageMessage(
        row_ts, frame_id, encoding, data, is_compressed, width, height, step, is_bigendian
    )


def _point_cloud(cursor: _Cursor, row_ts: float) -> CloudMessage:
    field_count = cursor.length()
    (size,) = cursor.numbers(">i")
    _, frame_id = cursor.header()
    height, width = cursor.numbers(">2i")
    fields = tuple(PointField(cursor.text(), *cursor.numbers(">iB4x")) for _ in range(field_count))
    is_bigendian, point_step, row_step = cursor.numbers(">?2i")
    data = cursor.take(size)
    return CloudMessage(
        row_ts, frame_id, data, fields, width, height, point_step, row_step, is_bigendian
    )


def _camera_info(cursor: _Cursor, row_ts: float) -> CameraInfoMessage:
    coefficient_count = cursor.length()
    _, frame_id = cursor.header()
    height, width = cursor.numbers(">2i")
    model = cursor.text()
    d, k, r, p = (cursor.numbers(f">{count}d") for count in (coefficient_count, 9, 9, 12))
    return CameraInfoMessage(row_ts, frame_id, Lens(width, height, k, model, d, r, p))


def _tf(cursor: _Cursor, _row_ts: float) -> TransformMessage:
    return TransformMessage(
        tuple(
            Transform(*cursor.header(), plain_frame_id(cursor.text()), cursor.pose())
            for _ in range(cursor.length())
        )
    )


def _pose_stamped(cursor: _Cursor, row_ts: float) -> TransformMessage:
    _, parent = cursor.header()
    return TransformMessage((Transform(row_ts, parent, "", cursor.pose()),))


def _odometry(cursor: _Cursor, row_ts: float) -> TransformMessage:
    _, parent = cursor.header()
    return TransformMessage(
        (Transform(row_ts, parent, plain_frame_id(cursor.text()), cursor.pose()),)
    )


# Chosen by fingerprint, because one class name, Odometry, is used for two layouts.
_PARSERS: dict[bytes, Callable[[_Cursor, float], Message]] = {
    IMAGE: _image,
    POINT_CLOUD: _point_cloud,
    CAMERA_INFO: _camera_info,
    TF: _tf,
    POSE_STAMPED: _pose_stamped,
    ODOMETRY: _odometry,
}


def kind_of(stream: str, class_name: str) -> Kind:
    return _KIND_OF_NAME.get(stream) or _KIND_OF_CLASS.get(class_name, Kind.OTHER)


def parse_message(content: bytes, row_ts: float, lz4_layers: int = 0) -> Message:
    """Only TF keeps its own stamps: other headers may be stale, so the row's time replaces them."""
    for _ in range(lz4_layers):
        content = unpack(content, "lz4")
    cursor = _Cursor(content)
    fingerprint = bytes(cursor.take(8))
    if fingerprint not in _PARSERS:
        raise FrameError(
            f"its type fingerprint {fingerprint.hex()} is not that of a sensor message"
        )
    return _PARSERS[fingerprint](cursor, row_ts)
