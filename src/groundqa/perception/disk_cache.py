"""Answers kept on disk one by one, so that a rerun asks the models only what is new."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from groundqa.perception.backend import Backend
from groundqa.perception.messages import ROLE_OF, EngineIdentity, Output, Request

_log = logging.getLogger(__name__)

# The format's version is in the name, so releases that share a home leave each other alone.
FILE_NAME = "perception-v1.sqlite"
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS answers (key BLOB NOT NULL UNIQUE, answer TEXT NOT NULL);
"""
_DROP_OLDEST_TENTH = """
DELETE FROM answers
WHERE rowid <= (SELECT min(rowid) FROM answers)
    + ((SELECT max(rowid) FROM answers) - (SELECT min(rowid) FROM answers)) / 10
"""


class DiskCache(Backend):
    """Any number of threads and processes may share the folder. The oldest answers go first.

    A cache only saves time: when it is full, locked, read-only or damaged, the models answer.
    """

    def __init__(self, backend: Backend, folder: Path, limit_bytes: int) -> None:
        self._backend = backend
        self._path = folder / FILE_NAME
        self._limit_bytes = limit_bytes
        self._has_warned = False

    def identity(self) -> EngineIdentity:
        return self._backend.identity()

    def answer(self, jpeg: bytes, request: Request) -> list[Output]:
        keys = self._keys(jpeg, request)
        known: dict[bytes, Output] = {}
        with self._unless_unusable():
            known = self._read(keys)
        missing = {
            key: item for key, item in zip(keys, request.items, strict=True) if key not in known
        }
        if missing:
            rest = request.model_copy(update={"items": list(missing.values())})
            fresh = dict(zip(missing, self._backend.answer(jpeg, rest), strict=True))
            with self._unless_unusable():
                self._write(fresh)
            known |= fresh
        return [known[key] for key in keys]

    def _keys(self, jpeg: bytes, request: Request) -> list[bytes]:
        """Only the model that answers is in the key: a new verifier keeps the old detections."""
        identity, role = self.identity(), ROLE_OF[request.operation]
        context = [
            hashlib.sha256(jpeg).hexdigest(),
            getattr(identity.models, role),
            identity.precision,
            identity.recipes[role],
            request.operation,
            request.region,
        ]
        return [
            hashlib.sha256(json.dumps([*context, item]).encode()).digest() for item in request.items
        ]

    def _read(self, keys: list[bytes]) -> dict[bytes, Output]:
        marks = ",".join("?" * len(keys))
        with self._connected() as database:
            rows = database.execute(f"SELECT key, answer FROM answers WHERE key IN ({marks})", keys)
            return {key: json.loads(answer) for key, answer in rows}

    def _write(self, answers: dict[bytes, Output]) -> None:
        rows = [(key, json.dumps(answer)) for key, answer in answers.items()]
        with self._connected() as database, database:
            database.executemany("INSERT OR REPLACE INTO answers VALUES (?, ?)", rows)
            while _used_bytes(database) > self._limit_bytes:
                if not database.execute(_DROP_OLDEST_TENTH).rowcount:
                    break

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        """A connection lasts one call, so none crosses a thread or a fork. No WAL: NFS lacks it."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path, timeout=10)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master").fetchall():
                database.executescript(_SCHEMA)
            yield database

    @contextmanager
    def _unless_unusable(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            if not self._has_warned:
                _log.warning("going on without the perception cache %s: %s", self._path, error)
                self._has_warned = True
            if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                with suppress(OSError):
                    self._path.unlink()


def _used_bytes(database: sqlite3.Connection) -> int:
    pages, free_pages, page_size = (
        int(database.execute(f"PRAGMA {name}").fetchone()[0])
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free_pages) * page_size
