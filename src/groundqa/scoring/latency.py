"""Latency, from a sample of requests that each had the model to themselves.

A request that is sent beside others of ours may only be waiting for them, so its time is not kept.
"""

import hashlib
import heapq
import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path

from filelock import ReadWriteLock, Timeout

from groundqa.chat.catalog import DEFAULT_TIMEOUT_S
from groundqa.scoring.store import StoredReply

MIN_SAMPLE, MAX_SAMPLE = 5, 32
SAMPLED_SHARE = 0.1
_LEAST_PATIENCE_S = 30
_PATIENCE_IN_REQUESTS = 8
_DISTRUST_S = 3600  # how long a lock is ignored once its holder has proved to be frozen


def sample_cases(cases: Iterable[tuple[str, str]], case_count: int, chunk_cases: int) -> list[str]:
    """Choose the ids to time, from each case's id and image hash in the order of asking.

    Models cache an image, so a case is taken only from where its image is first shown.
    """
    chosen: dict[str, str] = {}
    runs = groupby(enumerate(cases), lambda numbered: (numbered[0] // chunk_cases, numbered[1][1]))
    for (_, image), run in runs:
        if image not in chosen:
            chosen[image] = min((case_id for _, (case_id, _) in run), key=_digest)
    size = min(max(MIN_SAMPLE, round(SAMPLED_SHARE * case_count)), MAX_SAMPLE)
    return [chosen[image] for image in heapq.nsmallest(size, chosen)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


class Turns:
    """Holds back our other requests to a model, in every process, while one is being timed."""

    def __init__(self, lock_file: Path) -> None:
        self._lock_file = lock_file
        self._slowest_s = 0.0
        self._ignored_until = 0.0

    @contextmanager
    def take(self, *, alone: bool) -> Iterator[bool]:
        """Wait for a turn, and say whether it is alone. A frozen process holds nobody for good."""
        self._lock_file.parent.mkdir(exist_ok=True)  # someone may have tidied it away
        with closing(ReadWriteLock(self._lock_file, is_singleton=False)) as lock:
            is_alone = time.monotonic() >= self._ignored_until and self._acquire(lock, alone)
            started = time.monotonic()
            yield is_alone
            self._slowest_s = max(self._slowest_s, time.monotonic() - started)

    def _acquire(self, lock: ReadWriteLock, alone: bool) -> bool:
        patience_s = max(_LEAST_PATIENCE_S, _PATIENCE_IN_REQUESTS * self._slowest_s)
        try:
            if alone:
                lock.acquire_write(patience_s)
            else:
                lock.acquire_read(max(DEFAULT_TIMEOUT_S, patience_s))
        except Timeout:
            if alone:
                return self._acquire(lock, alone=False)
            self._ignored_until = time.monotonic() + _DISTRUST_S
        return alone


@lru_cache(maxsize=64)
def turns_at(home: Path, queue: str) -> Turns:
    """The turns of all who share this home, at what `Answerer.queue` names."""
    lock_file = home / "turns" / f"{_digest(queue)[:32]}.lock"
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock_file.touch()
    return Turns(lock_file)


class LatencyTally:
    def __init__(self) -> None:
        self._timed: list[tuple[float, float]] = []  # when each came, and how long it took
        self._first_at = math.inf

    def add(self, reply: StoredReply) -> None:
        if reply.received_at is None or reply.error:
            return
        self._first_at = min(self._first_at, reply.received_at)
        if reply.timed_alone and reply.latency_s is not None:
            self._timed.append((reply.received_at, reply.latency_s))

    def latencies_s(self) -> list[float]:
        """Without the very first reply, if there are others: a server may load its model then."""
        warm = [latency_s for at, latency_s in self._timed if at > self._first_at]
        return warm or [latency_s for _, latency_s in self._timed]
