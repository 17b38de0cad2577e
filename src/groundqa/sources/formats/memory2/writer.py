"""Writing the small Memory2 recordings that the sample and the tests are made of."""

import json
import sqlite3
import struct
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.geometry.rectification import Lens
from groundqa.geometry.transforms import Pose
from groundqa.sources.formats.memory2 import lcm
from groundqa.sources.streams.messages import Transform

_CLASSES = {
    lcm.IMAGE: "sensor_msgs.Image.Image",
    lcm.POINT_CLOUD: "sensor_msgs.PointCloud2.PointCloud2",
    lcm.CAMERA_INFO: "sensor_msgs.CameraInfo.CameraInfo",
    lcm.TF: "tf2_msgs.TFMessage.TFMessage",
    lcm.POSE_STAMPED: "geometry_msgs.PoseStamped.PoseStamped",
}


class Row(NamedTuple):
    stream: str
    ts: float
    payload: bytes
    pose: Pose | None = None


def text_bytes(text: str) -> bytes:
    encoded = text.encode() + b"\0"
    return struct.pack(">I", len(encoded)) + encoded


def header_bytes(ts: float, frame_id: str) -> bytes:
    return struct.pack(">3i", 0, int(ts), round(ts % 1 * 1e9)) + text_bytes(frame_id)


def jpeg_message(ts: float, frame_id: str, jpeg: bytes, width: int, height: int) -> bytes:
    head = lcm.IMAGE + struct.pack(">i", len(jpeg)) + header_bytes(ts, frame_id)
    return head + struct.pack(">2i", height, width) + text_bytes("jpeg") + bytes(5) + jpeg


def cloud_message(ts: float, frame_id: str, points_xyz: NDArray[np.floating[Any]]) -> bytes:
    data = points_xyz.astype("<f4").tobytes()
    parts = [lcm.POINT_CLOUD, struct.pack(">2i", 3, len(data)), header_bytes(ts, frame_id)]
    parts.append(struct.pack(">2i", 1, len(points_xyz)))
    parts += [text_bytes(name) + struct.pack(">iBi", 4 * i, 7, 1) for i, name in enumerate("xyz")]
    return b"".join([*parts, struct.pack(">?2i", False, 12, len(data)), data, b"\1"])


def camera_info_message(ts: float, frame_id: str, lens: Lens) -> bytes:
    numbers = (*lens.d, *lens.k, *lens.r, *lens.p)
    head = lcm.CAMERA_INFO + struct.pack(">i", len(lens.d)) + header_bytes(ts, frame_id)
    size = struct.pack(">2i", lens.height, lens.width)
    return head + size + text_bytes(lens.model) + struct.pack(f">{len(numbers)}d25x", *numbers)


def tf_message(transforms: Sequence[Transform]) -> bytes:
    parts = (
        header_bytes(stamp, parent) + text_bytes(child) + struct.pack(">7d", *pose)
        for stamp, parent, child, pose in transforms
    )
    return lcm.TF + struct.pack(">i", len(transforms)) + b"".join(parts)


def write_memory2(path: Path, rows: Iterable[Row]) -> None:
    """Write a new file at `path`. It is not durable: the caller moves it into place."""
    streams: set[str] = set()
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE _streams (name TEXT PRIMARY KEY, config TEXT NOT NULL)")
        for stream, ts, payload, pose in rows:
            if stream not in streams:
                streams.add(stream)
                _create_stream(database, stream, payload[:8])
            insert = f'INSERT INTO "{stream}" VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)'
            row_id = database.execute(insert, (ts, *(pose or [None] * 7))).lastrowid
            database.execute(f'INSERT INTO "{stream}_blob" VALUES (?, ?)', (row_id, payload))


def _create_stream(database: sqlite3.Connection, stream: str, fingerprint: bytes) -> None:
    config = {
        "payload_module": f"dimos.msgs.{_CLASSES[fingerprint]}",
        "codec_id": "jpeg" if fingerprint == lcm.IMAGE else "lcm",
    }
    database.execute("INSERT INTO _streams VALUES (?, ?)", (stream, json.dumps(config)))
    poses = ", ".join(f"pose_{part} REAL" for part in Pose._fields)
    database.execute(f'CREATE TABLE "{stream}" (id INTEGER PRIMARY KEY, ts REAL NOT NULL, {poses})')
    database.execute(f'CREATE TABLE "{stream}_blob" (id INTEGER PRIMARY KEY, data BLOB NOT NULL)')
