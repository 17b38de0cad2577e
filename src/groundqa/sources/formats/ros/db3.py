"""The SQLite container of ROS 2 bags."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from groundqa.errors import FrameError
from groundqa.sources.formats.ros.parts import Found, Topic
from groundqa.sources.streams.sqlite_files import connect_read_only, read_data, table_names

_TABLES = {"topics", "messages"}


def is_db3(path: Path) -> bool:
    with suppress(sqlite3.Error, UnicodeError), closing(connect_read_only(path)) as connection:
        return table_names(connection) >= _TABLES
    return False


class Db3Part:
    was_closed = True  # or else SQLite's log holds the rest

    def __init__(self, path: Path) -> None:
        self._connection = connect_read_only(path)

    def scan(self) -> Iterator[Found]:
        if not table_names(self._connection) >= _TABLES:
            raise FrameError("it has no tables of topics and messages")
        rows = self._connection.execute("SELECT id, name, type, serialization_format FROM topics")
        topics = {
            topic_id: Topic(str(name), str(kind), str(form)) for topic_id, name, kind, form in rows
        }
        rows = self._connection.execute("SELECT topic_id, timestamp, id FROM messages ORDER BY id")
        for topic_id, log_time_ns, row_id in rows:
            yield Found(topics[topic_id], int(log_time_ns), row_id)

    def read(self, place: int, offset: int) -> bytes:
        return read_data(self._connection, "messages", place)

    def close(self) -> None:
        self._connection.close()
