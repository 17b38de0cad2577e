"""When each message of a stream was stored, and where."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# `place` means what its format wants it to, and orders the messages of one time.
ENTRY = np.dtype([("time", np.float64), ("place", np.int64)])


class MessageIndex:
    def __init__(self, scan: Callable[[str], NDArray[np.void]], files: Sequence[Path]) -> None:
        self._scan = scan
        self._streams: dict[str, tuple[NDArray[np.float64], NDArray[np.int64]]] = {}

    def times(self, stream: str) -> NDArray[np.float64]:
        if stream not in self._streams:
            entries = self._scan(stream)
            order = np.lexsort((entries["place"], entries["time"]))
            self._streams[stream] = entries["time"][order], entries["place"][order]
        return self._streams[stream][0]

    def entry(self, stream: str, position: int) -> tuple[float, int]:
        return float(self.times(stream)[position]), int(self._streams[stream][1][position])
