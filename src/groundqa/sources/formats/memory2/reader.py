"""A read-only Memory2 recording."""

import hashlib
import json
import re
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import FrameError, InputError
from groundqa.geometry.transforms import Pose
from groundqa.sources.cache import cached_folder, file_state, with_log
from groundqa.sources.formats.memory2 import lcm
from groundqa.sources.formats.memory2.blobs import BlobReader, lz4_layers, open_blob_store
from groundqa.sources.streams.index import (
    BATCH_ENTRIES,
    ENTRY,
    Index,
    IndexWriter,
    in_time_order,
    map_index,
)
from groundqa.sources.streams.messages import Kind, Message, Stream
from groundqa.sources.streams.sqlite_files import connect_read_only, table_names

MAX_STREAMS = 1000
FINGERPRINT_ROWS = 64  # of each stream

_POSE_COLUMNS = "pose_x, pose_y, pose_z, pose_qx, pose_qy, pose_qz, pose_qw"
_HAS_TIME = "ts BETWEEN -1e18 AND 1e18"  # which no NULL, text or infinity is


class Memory2Log:
    format = "Memory2"
    usual_names = lcm.USUAL_NAMES
    warnings: Sequence[str] = ()
    logs_capture_time = True
    max_tf_gap_s = 0.5  # a Go2 publishes quickly, and has odometry to fall back on

    def __init__(self, path: Path, *, confined: bool = False) -> None:
        self.path = path
        self._confined = confined
        self._payloads: dict[str, tuple[BlobReader, int]] = {}
        self._indexes: dict[str, Index] = {}
        self._state = file_state(with_log([path]))
        try:
            self._connection = connect_read_only(path)
            self.streams = {stream.name: stream for stream in self._read_registry()}
        except (sqlite3.Error, UnicodeError) as error:
            raise self._damaged(error) from None

    def log_times(self, stream: str) -> NDArray[np.float64]:
        return np.asarray(self._index(stream)["time"], np.float64)

    def read(self, stream: str, position: int) -> Message:
        read_blob, layers = self._payloads[stream]
        row_ts, _, row_id, _ = self._index(stream)[position].item()
        try:
            return lcm.parse_message(read_blob(row_id), row_ts, layers)
        except (FrameError, sqlite3.Error) as error:
            raise FrameError(f"row {row_id} of {stream} is damaged: {error}") from None

    def row_pose(self, stream: str, position: int) -> Pose | None:
        """The pose that the recorder kept beside a message, if it is one."""
        _, _, row_id, _ = self._index(stream)[position].item()
        query = f'SELECT {_POSE_COLUMNS} FROM "{stream}" WHERE id = ?'
        with suppress(sqlite3.Error, TypeError):
            if (pose := Pose(*self._connection.execute(query, (row_id,)).fetchone())).is_valid:
                return pose
        return None

    def fingerprint(self) -> str:
        """Of rows, not of the file's bytes, which a checkpoint or a VACUUM rearranges."""
        digest = hashlib.sha256()
        for name, (read_blob, _) in sorted(self._payloads.items()):
            count = self.streams[name].message_count
            digest.update(f"{name} {count}".encode())
            query = f'SELECT id, ts, {_POSE_COLUMNS} FROM "{name}" WHERE id >= ? ORDER BY id'
            for row_id in np.linspace(1, count, min(count, FINGERPRINT_ROWS)).round().tolist():
                with suppress(FrameError, sqlite3.Error):
                    for row in self._connection.execute(f"{query} LIMIT 1", (row_id,)):
                        digest.update(repr((row, zlib.crc32(read_blob(row[0])))).encode())
        return digest.hexdigest()

    def _read_registry(self) -> list[Stream]:
        tables = table_names(self._connection)
        if "_streams" not in tables:
            raise InputError(
                f"{self.path} is a SQLite database, but neither a Memory2 recording nor a ROS 2 bag"
            )
        query = "SELECT name, config FROM _streams ORDER BY name LIMIT ?"
        rows = self._connection.execute(query, (MAX_STREAMS + 1,)).fetchall()
        if len(rows) > MAX_STREAMS:
            raise InputError(f"{self.path} is over the limit of {MAX_STREAMS:,} streams")
        return [
            self._open_stream(name, config, name in tables)
            for name, config in rows
            if isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)
        ]

    def _open_stream(self, name: str, config_json: str, has_table: bool) -> Stream:
        config = {}
        with suppress(ValueError, TypeError, RecursionError):
            config = dict(json.loads(config_json))
        message_type = str(config.get("payload_module", "")).rpartition(".")[2]
        kind = lcm.kind_of(name, message_type)
        if not has_table:
            return Stream(name, kind, message_type, 0, "its table is missing")
        (count,) = self._connection.execute(f'SELECT count(*) FROM "{name}"').fetchone()
        if kind is Kind.OTHER:
            return Stream(name, kind, message_type, count)
        try:
            layers = lz4_layers(str(config.get("codec_id")))
            if count:
                store = config.get("blob_store")
                blobs = open_blob_store(
                    self.path, self._connection, name, store, confined=self._confined
                )
                self._payloads[name] = blobs, layers
        except (InputError, OSError) as error:
            return Stream(name, kind, message_type, count, str(error))
        return Stream(name, kind, message_type, count)

    def _index(self, stream: str) -> Index:
        """Rows are not stored in time order, and newer files have no index on their time."""
        if stream not in self._indexes:
            try:
                index = self._build_index(stream)
            except (sqlite3.Error, ValueError, TypeError) as error:
                raise self._damaged(error) from None
            if len(index) != self.streams[stream].message_count:
                raise self._damaged(f"the rows of {stream} cannot be counted")
            self._indexes[stream] = index
        return self._indexes[stream]

    def _build_index(self, stream: str) -> Index:
        # A row whose time is damaged goes last, where no other stream matches it.
        query = f'SELECT iif({_HAS_TIME}, ts, 1e18), 0, id, 0 FROM "{stream}" ORDER BY id LIMIT ?'
        count = self.streams[stream].message_count  # a recorder may have added rows since
        rows = self._connection.execute(query, (count,))
        if count <= BATCH_ENTRIES:
            return in_time_order(np.array(rows.fetchall(), ENTRY))

        def build(folder: Path) -> None:
            writer = IndexWriter(folder / "rows.index")
            while batch := rows.fetchmany(BATCH_ENTRIES):
                writer.extend(batch)
            writer.finish()

        return map_index(cached_folder(f"{self._state} {stream} {count}", build) / "rows.index")

    def _damaged(self, error: object) -> InputError:
        return InputError(f"{self.path} is damaged ({error}); copy it again from its source")
