"""Turning whatever a caller hands over into strict JSON, losing as little as possible."""

import dataclasses
import datetime
import enum
import math
import os
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

MAX_DEPTH = 32
MAX_REPR_CHARS = 200


def to_plain(value: Any, complain: Callable[[str], None], _parents: tuple[int, ...] = ()) -> Any:
    """A copy made of JSON types. A part that has none is replaced, and `complain` is told."""
    if type(value) in (str, int, bool) or value is None:
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            return float(value)
        complain("NaN or infinity was written as null")
        return None
    if id(value) in _parents or len(_parents) > MAX_DEPTH:
        complain("a value that holds itself, or is nested too deeply, was cut short")
        return "..."
    parents = (*_parents, id(value))
    try:
        if isinstance(value, Mapping):
            return {str(key): to_plain(item, complain, parents) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset | deque):
            return [to_plain(item, complain, parents) for item in value]
        return to_plain(_simpler(value), complain, parents)
    except Exception:
        complain(f"a {type(value).__name__} has no JSON form and was written as text")
        return safe_repr(value)


def _simpler(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, str | os.PathLike):
        return str(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    for method in ("model_dump", "to_dict"):
        if hasattr(value, method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if type(value).__name__.endswith("Namespace"):
        return vars(value)
    raise TypeError


def safe_repr(value: Any) -> str:
    try:
        return repr(value)[:MAX_REPR_CHARS]
    except Exception:
        return f"<{type(value).__name__}>"
