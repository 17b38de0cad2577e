"""When each message of a stream was stored, and where.

An index is a file that is mapped rather than loaded, so its length costs neither time nor memory.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# `part` is a file of the recording; `place` and `offset` mean what its format wants them to.
ENTRY = np.dtype([("time", "<f8"), ("part", "<u4"), ("place", "<i8"), ("offset", "<u4")])
BATCH_ENTRIES = 4096

Entry = tuple[float, int, int, int]
Index = NDArray[np.void]


def in_time_order(entries: Index) -> Index:
    """Messages of one time stay in the order in which they were stored."""
    return entries[np.argsort(entries["time"], kind="stable")]


class IndexWriter:
    """Holds one batch at a time, unless the messages were stored out of order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._batch: list[Entry] = []
        self._latest_time = -np.inf
        self._is_in_order = True

    def add(self, entry: Entry) -> None:
        self._batch.append(entry)
        if len(self._batch) == BATCH_ENTRIES:
            self._flush()

    def extend(self, entries: Iterable[Entry]) -> None:
        self._batch.extend(entries)
        self._flush()

    def finish(self) -> None:
        self._flush()
        if not self._is_in_order:
            in_time_order(np.fromfile(self._path, ENTRY)).tofile(self._path)

    def _flush(self) -> None:
        if self._batch:
            entries = in_time_order(np.array(self._batch, ENTRY))
            self._is_in_order &= entries["time"][0] >= self._latest_time
            self._latest_time = entries["time"][-1]
            with self._path.open("ab") as file:
                file.write(entries.tobytes())
            self._batch.clear()


def map_index(path: Path) -> Index:
    return np.asarray(np.memmap(path, ENTRY, "r"))
