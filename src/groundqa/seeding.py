"""Choices that look random and are the same on every machine and in every run."""

import hashlib
from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def draw(*seed: object) -> float:
    """A number from 0 up to 1 that depends on the text of `seed` alone."""
    digest = hashlib.sha256("\0".join(map(str, seed)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def shuffled(items: Iterable[_Item], *seed: object) -> list[_Item]:
    """The items in an order that ignores the order they came in."""
    return sorted(items, key=lambda item: draw(*seed, item))
