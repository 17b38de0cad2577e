"""Long work says which step it is at, so that whoever waits for it can follow it or stop it.

Where nobody is following, these calls do nothing. Each of them may raise `Abandoned`, so none
belongs between two changes that must both be made.
"""

from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Abandoned(Exception):
    """Nobody wants the result any more."""


class Step(NamedTuple):
    step: str  # as a user should read it
    done: int | None = None
    total: int | None = None


@dataclass
class Follower:
    """Another thread may read `latest`, and set `has_left`."""

    latest: Step | None = None
    has_left: bool = False


_follower: ContextVar[Follower | None] = ContextVar("follower", default=None)


@contextmanager
def following() -> Iterator[Follower]:
    """Follow the work in the block, and in the threads that are given its context."""
    token = _follower.set(follower := Follower())
    try:
        yield follower
    finally:
        _follower.reset(token)


def stop_if_abandoned() -> None:
    if (follower := _follower.get()) and follower.has_left:
        raise Abandoned


def begin(step: str, done: int | None = None, total: int | None = None) -> None:
    if follower := _follower.get():
        stop_if_abandoned()
        follower.latest = Step(step, done, total)


def counted(step: str, items: Iterable[T], total: int | None = None) -> Iterator[T]:
    """Yield the items, each as a part of the step."""
    total = len(items) if isinstance(items, Sized) else total
    for done, item in enumerate(items):
        begin(step, done, total)
        yield item
