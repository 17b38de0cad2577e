"""When each message of a stream was stored, and where.

An index is a file that is mapped rather than loaded, so its length costs neither time nor memory.
"""

import os
from bisect import bisect_right
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# `part` is a file of the recording; `place` and `offset` mean what its format wants them to.
ENTRY = np.dtype([("time", "<f8"), ("part", "<u4"), ("place", "<i8"), ("offset", "<u4")])
BATCH_ENTRIES = 4096
MAX_MERGED_ENTRIES = 8 * BATCH_ENTRIES

Entry = tuple[float, int, int, int]
Index = NDArray[np.void]


def in_time_order(entries: Index) -> Index:
    """Messages of one time stay in the order in which they were stored."""
    return entries[np.argsort(entries["time"], kind="stable")]


class IndexWriter:
    """Holds one batch at a time, unless the messages were stored far out of order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._batch: list[Entry] = []
        self._latest_time = -np.inf
        self._is_in_order = True
        self._previous_time = -np.inf
        self.longest_step_back_s = 0.0

    def add(self, entry: Entry) -> None:
        self.longest_step_back_s = max(self.longest_step_back_s, self._previous_time - entry[0])
        self._previous_time = entry[0]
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
            if self._is_in_order and entries["time"][0] < self._latest_time:
                entries = self._merged_with_later(entries)
            self._latest_time = entries["time"][-1]
            with self._path.open("ab") as file:
                file.write(entries.tobytes())
            self._batch.clear()

    def _merged_with_later(self, entries: Index) -> Index:
        """Takes back what was written too soon. Publishers of one topic overlap a little."""
        count = self._path.stat().st_size // ENTRY.itemsize
        start = max(count - MAX_MERGED_ENTRIES, 0)
        tail = np.fromfile(self._path, ENTRY, offset=start * ENTRY.itemsize)
        kept = bisect_right(tail["time"], entries["time"][0])
        if start and not kept:
            self._is_in_order = False
            return entries
        os.truncate(self._path, (start + kept) * ENTRY.itemsize)
        return in_time_order(np.concatenate([tail[kept:], entries]))


def map_index(path: Path) -> Index:
    return np.asarray(np.memmap(path, ENTRY, "r"))
