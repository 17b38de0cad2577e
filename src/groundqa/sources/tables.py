"""Files of numbers or of timed names, as trackers, scripts and spreadsheets write them."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from groundqa.errors import InputError
from groundqa.files.text import read_lines

MAX_ROWS = 5_000_000

_MAX_HEADER_LINES = 20
_SEPARATOR = re.compile(r"[\s,;]+")
_DECIMAL_COMMA = re.compile(r"[0-9],[0-9]+([eE][-+]?[0-9]+)?[\s;]+[-+0-9]|[0-9];[-+]?[0-9]+,[0-9]")
_NUMBER_LIKE = re.compile(r"[-+(.]*\d[-+).\deE]*")
_UNIT = re.compile(r"(?<=\w) ?(\[[^][]{0,20}\]|\([^()]{0,20}\))")  # in a header: p_x [m]
_WINDOWS_NAN = re.compile(r"1\.#(INF|IND|QNAN)0*|nan\(ind\)", re.IGNORECASE)
_IMAGE_NAME = re.compile(
    r"^[^\s,;#]{0,200}?([0-9]{1,30}(?:\.[0-9]{1,30})?)[^\s,;0-9]{0,30}\.(?:png|jpe?g)\b", re.I
)
_AS_PLAIN = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys("[]\"'", " "))


class Row(NamedTuple):
    line: int
    values: list[float]


def number_rows(path: Path) -> tuple[list[list[str]], Iterator[Row]]:
    """The words of the lines before the numbers, which may name the columns, and the rows.

    An image's name at the start of a line stands for the number in it.
    """
    lines = ((number, _IMAGE_NAME.sub(r"\1", line)) for number, line in _lines(path))
    headers: deque[list[str]] = deque(maxlen=_MAX_HEADER_LINES)
    for count, (number, line) in enumerate(lines):
        cells = _cells(_without_comment(line))
        # A damaged row must not pass for a title, or every row after it would be another frame's.
        is_row = 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in cells) > len(cells)
        if is_row or numbers_in(line) or (cells and count >= _MAX_HEADER_LINES):
            return list(headers), _rows(path, chain([(number, line)], lines))
        headers.append(_cells(_UNIT.sub("", line).replace("#", " ")))
    return list(headers), iter(())


def numbers_in(line: str) -> list[float] | None:
    """A line's numbers, or None if it holds anything else."""
    try:
        return list(map(float, _cells(_without_comment(_WINDOWS_NAN.sub("nan", line)))))
    except ValueError:
        return None


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npy" and path.is_file()


def array_lines(path: Path) -> Iterator[str]:
    """An array that NumPy saved, as the text of its rows. Nothing is unpickled."""
    try:
        array = np.lib.format.open_memmap(path, "r")
        if array.dtype.kind not in "fiu" or not 0 < array.size <= MAX_ROWS:
            raise ValueError(f"it holds {array.dtype} in the shape {array.shape}")
    except (OSError, ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise InputError(f"{path} is no array of numbers: {error!s:.100}") from None
    rows = np.reshape(array, (len(array) if array.ndim > 1 else 1, -1))
    return (" ".join(map(str, row.tolist())) for row in rows)


def timed_names(path: Path) -> Iterator[tuple[float, str]]:
    """Each line's time in seconds, and the name of a file that follows it."""
    for number, line in _lines(path):
        if line := _without_comment(line):
            first, *rest = _SEPARATOR.split(line, maxsplit=1)
            # Ten digits of seconds last until 2286; more are another unit.
            is_time = re.fullmatch(r"[0-9]{1,10}(\.[0-9]*)?|[0-9](\.[0-9]+)?[eE][-+]0?[0-9]", first)
            if not (is_time and rest) or re.match(r"[0-9]+,[0-9]+[\s;]", line):
                raise InputError(
                    f"{path}:{number}: expected a time in seconds and a file's name, with a point "
                    "for decimals; begin any other line with #"
                )
            yield float(first), rest[0].strip("\"'").replace("\\", "/")


def in_seconds(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Times since 1970 may be in milli-, micro- or nanoseconds, which their size gives away."""
    largest = np.max(times, initial=0, where=np.isfinite(times))
    return times / next((unit for unit in (1e9, 1e6, 1e3) if largest > 1e8 * unit), 1)


def _rows(path: Path, lines: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        values = numbers_in(line)
        if values is None or (values and _DECIMAL_COMMA.search(_without_comment(line))):
            raise InputError(
                f"{path}:{number}: expected only numbers, with a point for decimals; begin any "
                "other line with #"
            )
        if values:
            yield Row(number, values)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if not path.is_file():  # opening a pipe would wait for ever
        raise InputError(f"{path} is not a file")
    for number, line in enumerate(array_lines(path), 1) if is_array(path) else read_lines(path):
        if number > MAX_ROWS:
            raise InputError(f"{path} is over the limit of {MAX_ROWS:,} lines")
        yield number, line


def _without_comment(line: str) -> str:
    return (re.sub(r"(^|\s)#.*", "", line) if "#" in line else line).strip(" \t,;")


def _cells(line: str) -> list[str]:
    return [cell for cell in _SEPARATOR.split(line.translate(_AS_PLAIN)) if cell]
